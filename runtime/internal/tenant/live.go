package tenant

import (
	"context"
	"errors"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// newBindingReflector returns a Reflector, without a Sink, for the APIBindings in one cluster or in all.
func newBindingReflector(c *rest.RESTClient, cluster logicalcluster.Path) *listwatch.Reflector[*kcpapi.Binding] {
	path := kcpapi.ResourcePath(cluster, apisv1alpha1.SchemeGroupVersion.WithResource("apibindings"), "")
	return &listwatch.Reflector[*kcpapi.Binding]{
		Client: c,
		New:    listwatch.NewStruct[kcpapi.Binding],
		Locate: listwatch.Fixed(listwatch.Collection{Path: path}),
	}
}

// ListBound returns the clusters that bind an export now, from a live list at one virtual workspace.
// Callers take a cluster's absence as proof that it has left, so a doubtful binding counts as bound.
func ListBound(ctx context.Context, c *rest.RESTClient, export kcpapi.ExportID) (sets.Set[logicalcluster.Name], error) {
	clusters := sets.New[logicalcluster.Name]()
	err := newBindingReflector(c, logicalcluster.Wildcard).ListLive(ctx, func(item listwatch.Item[*kcpapi.Binding]) {
		if item.Undecodable != nil || item.Object.MayBind(export) {
			cluster, _ := locationOf(item)
			clusters.Insert(cluster)
		}
	})
	if err != nil {
		return nil, err
	}
	return clusters, nil
}

// ErrClaimNarrowed means that a tenant shows the provider only some of its objects of a claimed resource.
var ErrClaimNarrowed = errors.New("the tenant has narrowed the permission claim with a label selector")

// CheckClaimLive is like Grants.CheckClaim, but reads the tenant's bindings from the server. The Grants
// in the Table can lag behind a claim that has just been rejected. It also returns ErrClaimNarrowed, so a nil
// result means that a list shows all of the tenant's objects.
func CheckClaimLive(ctx context.Context, t *Tenant, resource schema.GroupResource) error {
	if !t.Grants().IsClaimed(resource) {
		return nil
	}
	var items []listwatch.Item[*kcpapi.Binding]
	collect := func(item listwatch.Item[*kcpapi.Binding]) { items = append(items, item) }
	err := newBindingReflector(t.Endpoint.Pool.REST, t.Cluster.Path()).ListLive(ctx, collect)
	if err != nil {
		return err
	}
	var cause error = ClaimError{Resource: resource}
	for _, item := range items {
		if item.Undecodable != nil || !item.Object.Binds(t.Endpoint.ExportID()) {
			continue
		}
		if !slices.Contains(item.Object.ClaimsInForce(), resource) {
			continue
		}
		if item.Object.ShowsAll(resource) {
			return nil
		}
		cause = ErrClaimNarrowed
	}
	return cause
}
