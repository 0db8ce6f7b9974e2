package tenantclient

import (
	"context"
	"errors"
	"fmt"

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
}

// List fills list, and returns the tenant of each item. It fails if any endpoint's informer is failing,
// because a partial list would look complete.
func (r CrossTenantReader) List(ctx context.Context, list client.ObjectList, opts []client.ListOption) ([]*tenant.Tenant, error) {
	q, err := newQuery(opts)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	tenantOf := map[client.Object]*tenant.Tenant{}
	for _, e := range r.Endpoints {
		informer, err := healthyInformerFor(ctx, e, list)
		if err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", e.URL, err)
		}
		found, err := q.find(informer, e.Indexes, allClusters)
		if err != nil {
			return nil, err
		}
		for _, obj := range found {
			if t := r.tenantIfVisible(e, informer, obj); t != nil {
				objects = append(objects, obj)
				tenantOf[obj] = t
			}
		}
	}

	objects, err = q.fillList(list, objects)
	if err != nil {
		return nil, err
	}
	tenants := make([]*tenant.Tenant, len(objects))
	for i, obj := range objects {
		tenants[i] = tenantOf[obj]
	}
	return tenants, nil
}

// tenantIfVisible returns the tenant of a cached object, or nil if the object must be left out. A cache
// can still hold the objects of a workspace that has unbound, moved to another shard or rejected the claim.
func (r CrossTenantReader) tenantIfVisible(e *endpoint.Endpoint, informer *cache.Informer, obj client.Object) *tenant.Tenant {
	t := r.Table.Get(tenant.NameOf(e.Export, cache.KeyOf(obj).Cluster))
	if t == nil || !t.MatchesFilter(r.Filter) || t.Endpoint != e {
		return nil
	}
	if t.Grants().CheckClaim(informer.Resource()) != nil {
		return nil
	}
	return t
}

// healthyInformerFor returns the informer for a list's kind, or an error if its content may be out of date.
func healthyInformerFor(ctx context.Context, e *endpoint.Endpoint, list client.ObjectList) (*cache.Informer, error) {
	kind, err := cache.KindOf(list, e.Scheme)
	if err != nil {
		return nil, err
	}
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
