package tenantclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A CrossTenantReader lists from the caches of all tenants of one export.
type CrossTenantReader struct {
	// Endpoints are the export's endpoints that have tenants.
	Endpoints []*endpoint.Endpoint
	Table     *tenant.Table
	Filter    tenant.Filter
	Scheme    *runtime.Scheme
	Indexes   *cache.FieldIndexes
}

// List fills list, and returns the tenant of each item. It fails if any endpoint's informer is failing,
// because a partial list would look complete.
func (r CrossTenantReader) List(ctx context.Context, list client.ObjectList, opts []client.ListOption) ([]*tenant.Tenant, error) {
	kind, err := cache.KindOf(list, r.Scheme)
	if err != nil {
		return nil, err
	}
	q, err := newQuery(kind, r.Indexes, opts)
	if err != nil {
		return nil, err
	}
	tenantOf := map[client.Object]*tenant.Tenant{}
	for _, e := range r.Endpoints {
		if err := r.find(ctx, q, e, tenantOf); err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", e.URL, err)
		}
	}

	objects, err := q.fillList(list, slices.Collect(maps.Keys(tenantOf)))
	if err != nil {
		return nil, err
	}
	tenants := make([]*tenant.Tenant, len(objects))
	for i, obj := range objects {
		tenants[i] = tenantOf[obj]
	}
	return tenants, nil
}

// Each calls visit for each cached object of an export's tenants, one tenant after the other. It fails as List does.
func (r CrossTenantReader) Each(ctx context.Context, export string, kind cache.Kind, visit func(*tenant.Tenant, client.Object)) error {
	informers := map[*endpoint.Endpoint]*cache.Informer{}
	for _, e := range r.Endpoints {
		informer, err := healthyInformerFor(ctx, e, kind)
		if err != nil {
			return fmt.Errorf("endpoint %s: %w", e.URL, err)
		}
		informers[e] = informer
	}
	for _, t := range r.Table.List(export) {
		informer := informers[t.Endpoint]
		if informer == nil || r.tenantIfVisible(t.Endpoint, informer, t.Cluster) == nil {
			continue
		}
		for _, item := range informer.Select(cache.Query{Cluster: t.Cluster}) {
			visit(t, item.Object)
		}
	}
	return nil
}

// find adds each object behind an endpoint that matches the query to tenantOf, with its tenant.
func (r CrossTenantReader) find(ctx context.Context, q query, e *endpoint.Endpoint, tenantOf map[client.Object]*tenant.Tenant) error {
	informer, err := healthyInformerFor(ctx, e, q.kind)
	if err != nil {
		return err
	}
	cached, incomplete := q.findCached(informer, allClusters)
	for _, obj := range cached {
		cluster := cache.KeyOf(obj).Cluster
		if t := r.tenantIfVisible(e, informer, cluster); t != nil && !incomplete.Has(cluster) {
			tenantOf[obj] = t
		}
	}

	for cluster := range incomplete {
		t := r.tenantIfVisible(e, informer, cluster)
		if t == nil {
			continue
		}
		live, err := q.findLive(ctx, t)
		if err != nil {
			return fmt.Errorf("workspace %s, which is over the cache limit: %w", t.Path, err)
		}
		for _, obj := range live {
			tenantOf[obj] = t
		}
	}
	return nil
}

// tenantIfVisible returns the tenant in a cluster, or nil if its objects must be left out. A cache
// can still hold the objects of a workspace that has unbound, moved to another shard or rejected the claim.
func (r CrossTenantReader) tenantIfVisible(e *endpoint.Endpoint, informer *cache.Informer, cluster logicalcluster.Name) *tenant.Tenant {
	t := r.Table.Get(tenant.NameOf(e.Export, cluster))
	if t == nil || !t.MatchesFilter(r.Filter) || t.Endpoint != e {
		return nil
	}
	if t.Grants().CheckClaim(informer.Resource()) != nil {
		return nil
	}
	return t
}

// healthyInformerFor returns the informer for a kind, or an error if its content may be out of date.
func healthyInformerFor(ctx context.Context, e *endpoint.Endpoint, kind cache.Kind) (*cache.Informer, error) {
	if e.CacheRule(kind).Never {
		return nil, fmt.Errorf("%s is not cached; give it a CacheRule, or read it tenant by tenant", kind)
	}
	informer, err := e.Informers.GetOrStart(kind)
	if err != nil {
		return nil, err
	}
	if err := informer.WaitUntilReadable(ctx); err != nil {
		return nil, err
	}

	health := informer.Err()
	watchIsOpening := errors.Is(health, listwatch.ErrPending)
	if watchIsOpening || informer.IsUnboundForeignKind() {
		return informer, nil
	}
	return informer, health
}
