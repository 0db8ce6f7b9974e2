package tenantclient

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	crcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

type tenantCache struct{ tenant *tenant.Tenant }

func (c tenantCache) informer(obj runtime.Object) (*cache.Informer, error) {
	kind, err := cache.KindOf(obj, c.tenant.Endpoint.Scheme)
	if err != nil {
		return nil, err
	}
	return c.tenant.Endpoint.Informers.GetOrStart(kind)
}

func (c tenantCache) readable(ctx context.Context, obj runtime.Object) (*cache.Informer, error) {
	if err := c.tenant.Err(); err != nil {
		return nil, err
	}
	i, err := c.informer(obj)
	if err != nil {
		return nil, err
	}
	// An attempt to list is not worth waiting for if the answer may not be given.
	if err := c.tenant.Grants().Check(i.Resource()); err != nil && i.IsUnboundForeignKind() {
		return nil, err
	}
	if err := i.WaitUntilReadable(ctx); err != nil {
		return nil, err
	}
	// kcp hides the objects of a claim that is not in force, which must not read as their absence.
	return i, c.tenant.Grants().Check(i.Resource())
}

func (c tenantCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	i, err := c.readable(ctx, obj)
	if err != nil {
		return err
	}
	if !i.Namespaced() {
		key.Namespace = ""
	}
	return ReadCached(i, cache.Key{Cluster: c.tenant.Cluster, ObjectKey: key}, obj)
}

// Read copies a cached object into obj.
func ReadCached(i *cache.Informer, key cache.Key, obj client.Object) error {
	stored, unfit := i.GetLatest(key)
	if unfit != nil {
		return fmt.Errorf("%s %s does not fit its Go type: %w", i.Kind.Kind, key.ObjectKey, unfit)
	}
	if stored == nil {
		return apierrors.NewNotFound(i.Resource(), key.Name)
	}
	from, into := reflect.ValueOf(stored.DeepCopyObject()), reflect.ValueOf(obj)
	if from.Type() != into.Type() {
		return fmt.Errorf("the cache holds %s as %T, not as %T", i.Kind, stored, obj)
	}
	into.Elem().Set(from.Elem())
	return nil
}

func (c tenantCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	i, err := c.readable(ctx, list)
	if err != nil {
		return err
	}
	query, err := newQuery(opts)
	if err != nil {
		return err
	}
	objects, err := query.run(c.tenant.Endpoint, i, c.tenant.Cluster)
	if err != nil {
		return err
	}
	_, err = query.fill(list, objects)
	return err
}

func (c tenantCache) GetInformer(_ context.Context, obj client.Object, _ ...crcache.InformerGetOption) (crcache.Informer, error) {
	i, err := c.informer(obj)
	if err != nil {
		return nil, err
	}
	return tenantInformer{c.tenant, i}, nil
}

func (c tenantCache) GetInformerForKind(_ context.Context, gvk schema.GroupVersionKind, _ ...crcache.InformerGetOption) (crcache.Informer, error) {
	i, err := c.tenant.Endpoint.Informers.GetOrStart(cache.Kind{GroupVersionKind: gvk})
	if err != nil {
		return nil, err
	}
	return tenantInformer{c.tenant, i}, nil
}

func (tenantCache) RemoveInformer(context.Context, client.Object) error {
	return errors.New("one tenant cannot remove an informer that all tenants share")
}

func (tenantCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync does not wait. multicluster-runtime calls it while it holds
// a controller's lock, so one slow shard or denied kind would hold up every
// tenant. Each read waits for its own kind instead.
func (tenantCache) WaitForCacheSync(context.Context) bool { return true }

func (c tenantCache) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	kind, err := cache.KindOf(obj, c.tenant.Endpoint.Scheme)
	if err == nil {
		c.tenant.Endpoint.Indexes.Add(c.tenant.Endpoint.Log, kind, field, extract)
	}
	return err
}
