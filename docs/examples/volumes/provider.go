// Package volumes is an example of a provider for an external system. For each Volume, it keeps a disk in a cloud
// that chooses the disks' IDs.
package volumes

import (
	"context"
	"time"

	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/docs/examples/volumes/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Disk is the cloud's resource.
type Disk struct {
	ID string
	// Owner is a tag that names the disk's Volume.
	Owner   string
	SizeGiB int32
}

// A Cloud is the client of the external system. Get and Find return nil if there is no such disk.
type Cloud interface {
	// Create returns the ID of a new disk.
	Create(ctx context.Context, disk Disk) (id string, err error)
	Get(ctx context.Context, id string) (*Disk, error)
	// Find searches by the tag. As in many clouds, it can miss a disk that has just been created.
	Find(ctx context.Context, owner string) (*Disk, error)
	Delete(ctx context.Context, id string) error
}

// Provider describes the service.
func Provider(cloud Cloud) provider.Provider {
	r := reconciler{cloud: cloud}
	setup := func(_ context.Context, m *runtime.Manager) error {
		_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Volume]{
			Name:      "volumes",
			Export:    "volumes",
			Reconcile: r.reconcile,
			Finalize:  r.finalize,
			// The cloud is slower than kcp, and has no watch.
			Backoff:      time.Second,
			ResyncPeriod: 10 * time.Minute,
		})
		return err
	}

	return provider.Provider{
		Name:        "volumes",
		Exports:     []publish.Export{{Name: "volumes", CRDs: publish.MustReadCRDs(v1alpha1.CRDs)}},
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		Setup:       setup,
	}
}
