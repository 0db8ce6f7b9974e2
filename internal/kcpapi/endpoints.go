package kcpapi

import (
	"errors"
	"fmt"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	// ErrNoSlice means that nothing tells where the export's virtual workspaces are.
	ErrNoSlice = errors.New("no APIExportEndpointSlice in the workspace refers to it")
	// ErrSliceNotFilled means that kcp has not written the status of a new slice yet.
	ErrSliceNotFilled = errors.New("kcp has not filled it in yet")
)

// A Scope selects some of an export's endpoints. The zero value selects all.
type Scope struct {
	// Host, if set, is the "host:port" of the one shard whose endpoint is wanted.
	Host string
	// Partition, if set, is the Partition that a slice must name.
	Partition string
}

// Endpoints is what an export's APIExportEndpointSlices say about its virtual workspaces.
type Endpoints struct {
	// URLs are sorted, and there is one for each shard. An empty list is no fault: kcp v0.32 lists a
	// shard only while a workspace on it binds the export.
	URLs []string
	// Partitions holds the partition of each slice, and "" for a slice without one.
	Partitions sets.Set[string]
	// Err is nil if at least one slice is valid and filled in. Otherwise URLs may be incomplete, and
	// the absence of a tenant proves nothing.
	Err error
}

// EndpointsOf returns the endpoints of an export within scope, given the slices of its workspace.
func EndpointsOf(export *apisv1alpha1.APIExport, slices []*apisv1alpha1.APIExportEndpointSlice, scope Scope) Endpoints {
	urls := sets.New[string]()
	endpoints := Endpoints{Partitions: sets.New[string](), Err: scope.noSliceError()}

	for _, slice := range slices {
		if !RefersTo(slice.Spec.APIExport, export) || !scope.hasPartition(slice.Spec.Partition) {
			continue
		}
		endpoints.Partitions.Insert(slice.Spec.Partition)
		for _, endpoint := range slice.Status.APIExportEndpoints {
			if scope.hasURL(endpoint.URL) {
				urls.Insert(endpoint.URL)
			}
		}
		// One usable slice is enough, so a later one that is unusable does not bring the error back.
		if endpoints.Err != nil {
			endpoints.Err = checkSlice(slice)
		}
	}

	endpoints.URLs = sets.List(urls)
	return endpoints
}

func (s Scope) hasPartition(partition string) bool {
	return s.Partition == "" || s.Partition == partition
}

func (s Scope) hasURL(url string) bool {
	return s.Host == "" || s.Host == HostOf(url)
}

func (s Scope) noSliceError() error {
	if s.Partition != "" {
		return fmt.Errorf("%w and to the partition %q; create one", ErrNoSlice, s.Partition)
	}
	return fmt.Errorf("%w; create one, as \"bindery publish\" does", ErrNoSlice)
}

// checkSlice returns why the URLs in a slice cannot be relied on, or nil if they can.
func checkSlice(slice *apisv1alpha1.APIExportEndpointSlice) error {
	status := slice.Status
	for _, condition := range status.Conditions {
		aboutValidity := condition.Type == apisv1alpha1.APIExportValid || condition.Type == apisv1alpha1.PartitionValid
		if aboutValidity && condition.Status == corev1.ConditionFalse {
			return fmt.Errorf("its endpoint slice %q is not valid: %s", slice.Name, condition.Message)
		}
	}
	if len(status.Conditions) == 0 && len(status.APIExportEndpoints) == 0 {
		return fmt.Errorf("its endpoint slice %q has no URL: %w", slice.Name, ErrSliceNotFilled)
	}
	return nil
}
