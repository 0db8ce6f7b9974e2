package tenantclient

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	rule := c.cacheRule(obj)
	if rule.Never || !rule.Covers(key.Namespace) {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	err := tenantCache{tenant: c.tenant}.Get(ctx, key, obj, opts...)
	if mayExistWithOtherLabels := rule.Labels != "" && apierrors.IsNotFound(err); mayExistWithOtherLabels {
		return c.liveClient.Get(ctx, key, obj, opts...)
	}
	return err
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	rule := c.cacheRule(list)
	namespace := new(client.ListOptions).ApplyOptions(opts).Namespace
	if rule.Never || !rule.Covers(namespace) {
		return c.liveClient.List(ctx, list, opts...)
	}
	return tenantCache{tenant: c.tenant}.List(ctx, list, opts...)
}

func (c cachedClient) cacheRule(obj runtime.Object) cache.Rule {
	kind, _ := cache.KindOf(obj, c.Scheme()) // If the type is unknown, the read that follows reports it.
	return c.tenant.Endpoint.CacheRule(kind)
}
