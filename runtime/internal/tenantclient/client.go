package tenantclient

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// New returns a client that reads from the cache, as far as the cache rules allow, and writes to the server.
func New(t *tenant.Tenant) client.Client { return cachedClient{liveClient{tenant: t}} }

// NewLive returns a client that sends every request to the server.
func NewLive(t *tenant.Tenant) client.Client { return liveClient{tenant: t} }

// APIReader returns a reader that sends every request to the server.
func APIReader(t *tenant.Tenant) client.Reader { return liveClient{tenant: t} }

// A cachedClient is a liveClient that reads from the cache when it can.
type cachedClient struct{ liveClient }

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	rule, isSuspect := c.cacheRule(obj)
	if rule.Never || !rule.Covers(key.Namespace) || isSuspect {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	err := tenantCache{tenant: c.tenant}.Get(ctx, key, obj, opts...)
	if mayExistWithOtherLabels := rule.Labels != "" && apierrors.IsNotFound(err); mayExistWithOtherLabels {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	return err
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	rule, isSuspect := c.cacheRule(list)
	options := new(client.ListOptions).ApplyOptions(opts)
	if rule.Never || !rule.Covers(options.Namespace) {
		return c.liveClient.List(ctx, list, opts...)
	}
	if err := (tenantCache{tenant: c.tenant}).List(ctx, list, opts...); err != nil || !isSuspect {
		return err
	}
	return c.refreshItems(ctx, list, options.Namespace)
}

// refreshItems replaces the items of a cached list with the server's copies, and drops those that the server
// no longer has. The cache still selects the items, because the server does not know its field indexes.
func (c cachedClient) refreshItems(ctx context.Context, list client.ObjectList, namespace string) error {
	cached, err := meta.ExtractListWithAlloc(list)
	if err != nil || len(cached) == 0 {
		return err
	}
	kind, err := cache.KindOf(list, c.Scheme())
	if err != nil {
		return err
	}
	// The live list is unstructured, so that an object which does not fit its Go type cannot fail it.
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.liveClient.List(ctx, live, client.InNamespace(namespace)); err != nil {
		return err
	}
	liveByKey := map[client.ObjectKey]map[string]any{}
	for _, item := range live.Items {
		liveByKey[client.ObjectKeyFromObject(&item)] = item.Object
	}

	var refreshed []runtime.Object
	for _, item := range cached {
		obj, _ := item.(client.Object)
		content := liveByKey[client.ObjectKeyFromObject(obj)]
		if content == nil {
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj); err != nil {
			return err
		}
		refreshed = append(refreshed, obj)
	}
	return meta.SetList(list, refreshed)
}

// cacheRule returns the rule for obj's kind, and whether its cached objects may have an outdated schema.
func (c cachedClient) cacheRule(obj runtime.Object) (rule cache.Rule, isSuspect bool) {
	kind, _ := cache.KindOf(obj, c.Scheme()) // If the type is unknown, the read that follows reports it.
	informer := c.tenant.Endpoint.Informers.Get(kind)
	return c.tenant.Endpoint.CacheRule(kind), informer != nil && informer.MayHaveWrongSchema()
}
