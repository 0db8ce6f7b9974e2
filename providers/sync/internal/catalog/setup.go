// Package catalog turns the SyncedResources in the provider workspace into running services. It has two parts.
//
// The reconciler runs on the leader. It reads each source's CRD from its backend, publishes the tenants' schema, and
// records in status.served what is in service. The loader runs on every replica. It starts a controller of package
// copier for each status.served.
package catalog

import (
	"context"
	"errors"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// Setup adds the reconciler and the loader to a manager.
func Setup(m *runtime.Manager) error {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(crdKind)
	watches := []runtime.Watch{
		{Object: &apisv1alpha1.APIExport{}, Map: offersOfExport},
		{Object: crd, Backend: runtime.AnyBackend, Map: offersOfCRD},
	}
	r := reconciler{manager: m}
	_, registerErr := runtime.Register(m, runtime.Controller[*v1alpha1.SyncedResource]{
		Name:              "syncedresources",
		ProviderWorkspace: true,
		Reconcile:         r.reconcile,
		Finalize:          r.finalize,
		Watches:           watches,
		// SyncedResources that share an export read each other's status for its claims, so they are published one at a time.
		Workers: 1,
		Timeout: 5 * time.Minute,
	})

	l := &loader{manager: m, running: map[string]*running{}}
	reloader := &offering.Reloader{
		Kind:    "SyncedResource",
		Watches: []client.Object{&v1alpha1.SyncedResource{}, &apisv1alpha1.APIExport{}},
		Load:    l.load,
	}
	return errors.Join(registerErr, reloader.AddTo(m, "syncedresources"))
}

func offersOfExport(ctx context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	return offersWhere(ctx, req.ProviderClient, func(spec v1alpha1.SyncedResourceSpec) bool { return spec.Export == req.Object.GetName() })
}

// offersOfCRD goes by the group in a CRD's name, since the metadata does not have the kind.
func offersOfCRD(ctx context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	_, group, _ := strings.Cut(req.Object.GetName(), ".")
	return offersWhere(ctx, req.ProviderClient, func(spec v1alpha1.SyncedResourceSpec) bool { return spec.Source.Group == group })
}

func offersWhere(ctx context.Context, reader client.Reader, matches func(v1alpha1.SyncedResourceSpec) bool) ([]runtime.Target, error) {
	var offers v1alpha1.SyncedResourceList
	err := reader.List(ctx, &offers)
	var targets []runtime.Target
	for _, offer := range offers.Items {
		if matches(offer.Spec) {
			targets = append(targets, runtime.Target{Name: offer.Name})
		}
	}
	return targets, err
}
