package tenantclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// moreItems marks a list that Limit cut short, in the way of controller-runtime's cache.
const moreItems = "continue-not-supported"

// A query is a list from the cache.
type query struct{ *client.ListOptions }

func newQuery(opts []client.ListOption) (query, error) {
	q := query{new(client.ListOptions).ApplyOptions(opts)}
	if q.Continue != "" {
		return q, errors.New("the cache cannot continue a list; use APIReader to read in pages")
	}
	return q, nil
}

// run returns the matching objects of a cluster, or of all clusters if that is empty.
func (q query) run(e *endpoint.Endpoint, i *cache.Informer, cluster logicalcluster.Name) ([]client.Object, error) {
	objects, err := q.byFields(e, i, cluster)
	return slices.DeleteFunc(objects, func(obj client.Object) bool {
		return q.Namespace != "" && i.Namespaced() && obj.GetNamespace() != q.Namespace ||
			q.LabelSelector != nil && !q.LabelSelector.Matches(labels.Set(obj.GetLabels()))
	}), err
}

func (q query) byFields(e *endpoint.Endpoint, i *cache.Informer, cluster logicalcluster.Name) (objects []client.Object, _ error) {
	if q.FieldSelector == nil || q.FieldSelector.Empty() {
		if cluster == "" {
			return i.ListAll(), nil
		}
		return i.List(cluster), nil
	}
	for n, want := range q.FieldSelector.Requirements() {
		if want.Operator == selection.NotEquals {
			return nil, fmt.Errorf("the cache can only match fields with =, and %q has !=", q.FieldSelector)
		}
		extract, err := e.Indexes.Get(i.Kind, want.Field)
		switch {
		case err != nil:
			return nil, err
		case n > 0:
			objects = slices.DeleteFunc(objects, func(obj client.Object) bool { return !slices.Contains(extract(obj), want.Value) })
		case cluster == "":
			objects = i.ByIndexInAllClusters(want.Field, want.Value, extract)
		default:
			objects = i.ByIndex(cluster, want.Field, want.Value, extract)
		}
	}
	return objects, nil
}

// fill puts objects into list, and returns them as they are there: in order, and within the limit.
func (q query) fill(list client.ObjectList, objects []client.Object) ([]client.Object, error) {
	slices.SortFunc(objects, func(a, b client.Object) int {
		x, y := cache.KeyOf(a), cache.KeyOf(b)
		return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	list.SetContinue("")
	if q.Limit > 0 && int64(len(objects)) > q.Limit {
		objects = objects[:q.Limit]
		list.SetContinue(moreItems)
	}
	items := make([]runtime.Object, len(objects))
	for n, obj := range objects {
		if items[n] = obj; q.UnsafeDisableDeepCopy == nil || !*q.UnsafeDisableDeepCopy {
			items[n] = obj.DeepCopyObject()
		}
	}
	return objects, meta.SetList(list, items)
}

// A Fleet is the tenants of one export.
type CrossTenantReader struct {
	// Endpoints are those that have a tenant.
	Endpoints []*endpoint.Endpoint
	// Tenant returns nil for a cluster that is not served. Caches can still hold objects of one that has unbound.
	Tenant func(logicalcluster.Name) *tenant.Tenant
}

// List fills list from the caches of all endpoints, and returns whose each item is.
func (f CrossTenantReader) List(ctx context.Context, list client.ObjectList, opts []client.ListOption) ([]*tenant.Tenant, error) {
	q, err := newQuery(opts)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	owners := map[client.Object]*tenant.Tenant{}
	for _, e := range f.Endpoints {
		i, err := current(ctx, e, list)
		if err != nil {
			return nil, fmt.Errorf("endpoint %s: %w", e.URL, err)
		}
		found, err := q.run(e, i, "")
		if err != nil {
			return nil, err
		}
		for _, obj := range found {
			if t := f.Tenant(cache.KeyOf(obj).Cluster); t != nil && t.Endpoint == e && t.Grants().Check(i.Resource()) == nil {
				objects, owners[obj] = append(objects, obj), t
			}
		}
	}
	objects, err = q.fill(list, objects)
	tenants := make([]*tenant.Tenant, len(objects))
	for n, obj := range objects {
		tenants[n] = owners[obj]
	}
	return tenants, err
}

// current returns an informer that is following the server.
func current(ctx context.Context, e *endpoint.Endpoint, list client.ObjectList) (*cache.Informer, error) {
	kind, err := cache.KindOf(list, e.Scheme)
	if err != nil {
		return nil, err
	}
	if e.CacheRule(kind).Never {
		return nil, fmt.Errorf("%s is not cached; give it a CacheRule, or read it tenant by tenant", kind)
	}
	i, err := e.Informers.GetOrStart(kind)
	if err == nil {
		err = i.WaitUntilReadable(ctx)
	}
	if err == nil && !errors.Is(i.Err(), listwatch.ErrPending) && !i.IsUnboundForeignKind() {
		err = i.Err()
	}
	return i, err
}
