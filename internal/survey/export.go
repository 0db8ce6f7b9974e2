package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// sliceFillDelay is how long ConfirmTenants gives kcp to write the URLs of a slice that it has marked as valid.
const sliceFillDelay = 3 * time.Second

// An Export is an APIExport with its endpoints and their tenants, as they were when it was read.
type Export struct {
	*apisv1alpha1.APIExport
	// Endpoints are sorted by URL.
	Endpoints []*Endpoint
	// Partitions holds the partition of each of its endpoint slices.
	Partitions sets.Set[string]
	// SliceErr is set if Endpoints may be incomplete: the endpoint slices cannot be listed, or none of the
	// export's slices is valid and filled in.
	SliceErr error

	// allShardsErr is like SliceErr, but considers only the slices that have no partition.
	allShardsErr error
	workspace    *Workspace
}

// readEndpoints finds the export's endpoints, and lists the tenants of all of them at once.
func (e *Export) readEndpoints(ctx context.Context) {
	e.findEndpoints(ctx)
	var listing sync.WaitGroup
	for _, endpoint := range e.Endpoints {
		if endpoint.Err == nil {
			listing.Go(func() { endpoint.Err = endpoint.readTenants(ctx, e.APIExport) })
		}
	}
	listing.Wait()
}

func (e *Export) findEndpoints(ctx context.Context) {
	endpointSlices, err := e.listSlices(ctx)
	if err != nil {
		e.SliceErr = apierror.Explain(err)
		return
	}
	found := kcpapi.EndpointsOf(e.APIExport, endpointSlices, kcpapi.Scope{})
	e.Partitions = found.Partitions
	e.SliceErr = found.Err

	hasPartition := func(slice *apisv1alpha1.APIExportEndpointSlice) bool { return slice.Spec.Partition != "" }
	forAllShards := slices.DeleteFunc(endpointSlices, hasPartition)
	e.allShardsErr = kcpapi.EndpointsOf(e.APIExport, forAllShards, kcpapi.Scope{}).Err

	for _, url := range found.URLs {
		endpoint := &Endpoint{URL: url}
		endpoint.REST, endpoint.Err = newRESTClient(e.workspace.Config, url)
		e.Endpoints = append(e.Endpoints, endpoint)
	}
}

func (e *Export) listSlices(ctx context.Context) ([]*apisv1alpha1.APIExportEndpointSlice, error) {
	var list apisv1alpha1.APIExportEndpointSliceList
	err := e.workspace.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		// An RBAC rule with resourceNames allows only a list that selects such a name.
		err = e.workspace.List(ctx, &list, client.MatchingFields{"metadata.name": e.Name})
	}
	if err != nil {
		return nil, err
	}

	var items []*apisv1alpha1.APIExportEndpointSlice
	for i := range list.Items {
		items = append(items, &list.Items[i])
	}
	return items, nil
}

// Err returns the first reason for which Tenants may be incomplete, or nil if it is complete.
func (e *Export) Err() error {
	if e.SliceErr != nil {
		return apierror.Explain(e.SliceErr)
	}
	for _, endpoint := range e.Endpoints {
		if endpoint.Err != nil {
			return apierror.Explain(fmt.Errorf("endpoint %s: %w", endpoint.URL, endpoint.Err))
		}
	}
	return nil
}

// ConfirmTenants is Err for a caller that acts on the absence of tenants or objects. It also requires a slice
// that covers all shards. kcp marks a new slice as valid a moment before it writes the URLs, so if there are
// none, ConfirmTenants waits and reads the endpoints again.
func (e *Export) ConfirmTenants(ctx context.Context) error {
	if e.Err() == nil && len(e.Endpoints) == 0 {
		if err := kcpclient.Sleep(ctx, sliceFillDelay); err != nil {
			return err
		}
		e.readEndpoints(ctx)
	}
	if err := e.Err(); err != nil {
		return err
	}
	if e.allShardsErr != nil {
		return fmt.Errorf("its endpoints are known only for some partitions: %w", e.allShardsErr)
	}
	return nil
}

// Tenants returns the tenants of all endpoints, sorted by path.
func (e *Export) Tenants() []*Tenant {
	var tenants []*Tenant
	for _, endpoint := range e.Endpoints {
		tenants = slices.AppendSeq(tenants, maps.Values(endpoint.Tenants))
	}
	slices.SortFunc(tenants, func(a, b *Tenant) int { return strings.Compare(a.String(), b.String()) })
	return tenants
}

// TenantsWhere returns those of Tenants for which keep is true.
func (e *Export) TenantsWhere(keep func(*Tenant) bool) []*Tenant {
	return slices.DeleteFunc(e.Tenants(), func(t *Tenant) bool { return !keep(t) })
}

// IsNotServed reports whether a resource is missing from the discovery of an endpoint that has tenants.
func (e *Export) IsNotServed(ctx context.Context, resource schema.GroupResource) bool {
	for _, endpoint := range e.Endpoints {
		if len(endpoint.Tenants) == 0 {
			continue
		}
		if _, err := endpoint.ServedVersions(ctx, resource); IsNotServed(err) {
			return true
		}
	}
	return false
}
