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

// A tenantCache is controller-runtime's cache.Cache for one tenant's part of the endpoint's informers. It reads from
// the server what the informers have only in part, or have left to another replica.
type tenantCache struct {
	tenant *tenant.Tenant
	// labels, if set, makes it use the informers that are restricted to this label selector.
	labels string
}

// errPartial means that an object is cached without its content.
var errPartial = errors.New("the cache has only the object's metadata")

func (c tenantCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	live := liveClient{tenant: c.tenant}
	if !c.tenant.IsCachedHere() {
		return live.Get(ctx, key, obj, opts...)
	}
	informer, err := c.readableInformerFor(ctx, obj)
	if err != nil {
		return err
	}
	if !informer.Namespaced() {
		key.Namespace = ""
	}
	err = ReadCached(informer, cache.Key{Cluster: c.tenant.Cluster, ObjectKey: key}, obj)
	if !errors.Is(err, errPartial) {
		return err
	}
	whole, err := GetWhole(ctx, c.tenant, informer, key)
	if err != nil {
		return err
	}
	return assign(obj, whole, informer.Kind)
}

// GetWhole reads an object of an informer's kind from the server, and returns it as the informer would have cached it.
func GetWhole(ctx context.Context, t *tenant.Tenant, informer *cache.Informer, key client.ObjectKey) (client.Object, error) {
	obj := informer.NewObject()
	if err := APIReader(t).Get(ctx, key, obj); err != nil {
		return nil, err
	}
	obj.GetObjectKind().SetGroupVersionKind(informer.Kind.GroupVersionKind)
	obj.SetManagedFields(nil)
	return obj, nil
}

// ReadCached copies an object from an informer into obj.
func ReadCached(informer *cache.Informer, key cache.Key, obj client.Object) error {
	cached, decodeErr := informer.GetLatest(key)
	switch {
	case decodeErr != nil:
		return fmt.Errorf("%s %s does not fit its Go type: %w", informer.Kind.Kind, key.ObjectKey, decodeErr)
	case cached.Object == nil:
		return apierrors.NewNotFound(informer.Resource(), key.Name)
	case cached.IsPartial:
		return errPartial
	default:
		return assign(obj, cached.Object.DeepCopyObject(), informer.Kind)
	}
}

func assign(obj client.Object, content runtime.Object, kind cache.Kind) error {
	from := reflect.ValueOf(content)
	into := reflect.ValueOf(obj)
	if from.Type() != into.Type() {
		return fmt.Errorf("the cache holds %s as %T, not as %T", kind, content, obj)
	}
	into.Elem().Set(from.Elem())
	return nil
}

func (c tenantCache) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if !c.tenant.IsCachedHere() {
		return c.listLive(ctx, list, opts)
	}
	informer, err := c.readableInformerFor(ctx, list)
	if err != nil {
		return err
	}
	q, err := newQuery(informer.Kind, c.tenant.Endpoint.Indexes, opts)
	if err != nil {
		return err
	}
	objects, incomplete := q.findCached(informer, c.tenant.Cluster)
	if len(incomplete) > 0 {
		return c.listLive(ctx, list, opts)
	}
	_, err = q.fillList(list, objects)
	return err
}

func (c tenantCache) kindOf(obj runtime.Object) (cache.Kind, error) {
	kind, err := cache.KindOf(obj, c.tenant.Endpoint.Scheme)
	kind.Labels = c.labels
	return kind, err
}

func (c tenantCache) informerFor(obj runtime.Object) (*cache.Informer, error) {
	kind, err := c.kindOf(obj)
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
