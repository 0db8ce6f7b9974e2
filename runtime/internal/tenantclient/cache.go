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

// A tenantCache is controller-runtime's cache.Cache for one tenant's part of the endpoint's informers.
type tenantCache struct{ tenant *tenant.Tenant }

func (c tenantCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	informer, err := c.readableInformerFor(ctx, obj)
	if err != nil {
		return err
	}
	if !informer.Namespaced() {
		key.Namespace = ""
	}
	return ReadCached(informer, cache.Key{Cluster: c.tenant.Cluster, ObjectKey: key}, obj)
}

// ReadCached copies an object from an informer into obj.
func ReadCached(informer *cache.Informer, key cache.Key, obj client.Object) error {
	cached, decodeErr := informer.GetLatest(key)
	if decodeErr != nil {
		return fmt.Errorf("%s %s does not fit its Go type: %w", informer.Kind.Kind, key.ObjectKey, decodeErr)
	}
	if cached == nil {
		return apierrors.NewNotFound(informer.Resource(), key.Name)
	}
	from := reflect.ValueOf(cached.DeepCopyObject())
	into := reflect.ValueOf(obj)
	if from.Type() != into.Type() {
		return fmt.Errorf("the cache holds %s as %T, not as %T", informer.Kind, cached, obj)
	}
	into.Elem().Set(from.Elem())
	return nil
}

func (c tenantCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	informer, err := c.readableInformerFor(ctx, list)
	if err != nil {
		return err
	}
	q, err := newQuery(opts)
	if err != nil {
		return err
	}
	objects, err := q.find(informer, c.tenant.Endpoint.Indexes, c.tenant.Cluster)
	if err != nil {
		return err
	}
	_, err = q.fillList(list, objects)
	return err
}

func (c tenantCache) informerFor(obj runtime.Object) (*cache.Informer, error) {
	kind, err := cache.KindOf(obj, c.tenant.Endpoint.Scheme)
	if err != nil {
		return nil, err
	}
	return c.tenant.Endpoint.Informers.GetOrStart(kind)
}

// readableInformerFor returns the informer for obj's kind, once it can answer a read for this tenant.
func (c tenantCache) readableInformerFor(ctx context.Context, obj runtime.Object) (*cache.Informer, error) {
	if err := c.tenant.Err(); err != nil {
		return nil, err
	}
	informer, err := c.informerFor(obj)
	if err != nil {
		return nil, err
	}
	// Each read of an unbound foreign kind waits for a new attempt to list it. That wait is skipped if the
	// read would be refused afterwards anyway.
	claimErr := c.tenant.Grants().CheckClaim(informer.Resource())
	if claimErr != nil && informer.IsUnboundForeignKind() {
		return nil, claimErr
	}
	if err := informer.WaitUntilReadable(ctx); err != nil {
		return nil, explainMissingKind(ctx, c.tenant, informer.Kind, err)
	}
	// kcp hides the objects of a claim that is not in force, and that must not read as their absence.
	// The check comes last because the informer may not have known its resource before.
	return informer, c.tenant.Grants().CheckClaim(informer.Resource())
}

func (c tenantCache) GetInformer(_ context.Context, obj client.Object, _ ...crcache.InformerGetOption) (crcache.Informer, error) {
	informer, err := c.informerFor(obj)
	if err != nil {
		return nil, err
	}
	informer.Pin() // The caller may add a handler at any later time.
	return tenantInformer{tenant: c.tenant, shared: informer}, nil
}

func (c tenantCache) GetInformerForKind(
	_ context.Context, gvk schema.GroupVersionKind, _ ...crcache.InformerGetOption,
) (crcache.Informer, error) {
	informer, err := c.tenant.Endpoint.Informers.GetOrStart(cache.Kind{GroupVersionKind: gvk})
	if err != nil {
		return nil, err
	}
	informer.Pin() // The caller may add a handler at any later time.
	return tenantInformer{tenant: c.tenant, shared: informer}, nil
}

func (tenantCache) RemoveInformer(context.Context, client.Object) error {
	return errors.New("one tenant cannot remove an informer that all tenants share")
}

// Start only blocks until ctx ends, since the endpoint runs the informers.
func (tenantCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync returns at once, and each read waits for its own kind instead. multicluster-runtime calls
// this while it holds a controller's lock, so waiting for one slow shard or denied kind would block all tenants.
func (tenantCache) WaitForCacheSync(context.Context) bool { return true }

func (c tenantCache) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	e := c.tenant.Endpoint
	kind, err := cache.KindOf(obj, e.Scheme)
	if err != nil {
		return err
	}
	e.Indexes.Add(e.Log, kind, field, extract)
	return nil
}
