// Package tenantclient presents one tenant's share of an endpoint as a client, a
// cache and a cluster. Each is a single pointer to the tenant, so making one costs nothing.
package tenantclient

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Client returns a client that reads from the cache and writes to the tenant's workspace.
func New(t *tenant.Tenant) client.Client { return cachedClient{liveClient{t}} }

// APIReader returns a reader that asks the server.
func APIReader(t *tenant.Tenant) client.Reader { return liveClient{t} }

// LiveClient returns a client without a cache.
func NewLive(t *tenant.Tenant) client.Client { return liveClient{t} }

type cachedClient struct{ liveClient }

func (c cachedClient) caching(obj runtime.Object) cache.Rule {
	kind, _ := cache.KindOf(obj, c.Scheme()) // The read that follows reports a wrong type.
	return c.tenant.Endpoint.CacheRule(kind)
}

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if limit := c.caching(obj); !limit.Never && limit.Covers(key.Namespace) {
		// What a cache that is limited by label lacks may still exist.
		if err := (tenantCache{c.tenant}).Get(ctx, key, obj, opts...); limit.Labels == "" || !apierrors.IsNotFound(err) {
			return err
		}
	}
	return c.liveClient.Get(ctx, key, obj, opts...)
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if limit := c.caching(list); limit.Never || !limit.Covers(new(client.ListOptions).ApplyOptions(opts).Namespace) {
		return c.liveClient.List(ctx, list, opts...)
	}
	return tenantCache{c.tenant}.List(ctx, list, opts...)
}

var errClusterScoped = errors.New("this client is confined to a namespace, and the kind is cluster-scoped")

type liveClient struct{ tenant *tenant.Tenant }

// read refuses once the tenant is released: older servers still serve a workspace that has unbound.
func (c liveClient) read(ctx context.Context, obj runtime.Object, do func(context.Context, client.Client) error) error {
	if err := c.tenant.Err(); err != nil {
		return err
	}
	if err := c.permit(ctx, obj); err != nil {
		return err
	}
	return do(endpoint.WithCluster(ctx, c.tenant.Cluster), c.tenant.Endpoint.Client)
}

// write also refuses, or is cut off, once another replica may have the tenant.
func (c liveClient) write(ctx context.Context, obj runtime.Object, do func(context.Context, client.Client) error) error {
	if c.tenant.Fence == nil {
		return c.read(ctx, obj, do)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	visit := c.tenant.Fence.BeginWrite(cancel)
	if visit == nil {
		return c.tenant.NotLeaderError()
	}
	defer visit.Release()
	return c.read(ctx, obj, do)
}

// permit refuses a kind whose claim is not in force, for which kcp would answer "not found".
func (c liveClient) permit(ctx context.Context, obj runtime.Object) error {
	kind, err := cache.KindOf(obj, c.Scheme())
	if err != nil {
		return err
	}
	mapping, err := c.tenant.Endpoint.RESTMapping(ctx, kind.GroupVersionKind)
	if err != nil {
		return err
	}
	if c.tenant.NamespacedOnly && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return errClusterScoped
	}
	return c.tenant.Grants().Check(mapping.Resource.GroupResource())
}

func (c liveClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.read(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Get(ctx, key, obj, opts...) })
}

func (c liveClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.read(ctx, list, func(ctx context.Context, to client.Client) error { return to.List(ctx, list, opts...) })
}

func (c liveClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.write(ctx, kindIn(obj), func(ctx context.Context, to client.Client) error { return to.Apply(ctx, obj, opts...) })
}

func (c liveClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.write(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Create(ctx, obj, opts...) })
}

func (c liveClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if patch := c.inPlaceOfUpdate(obj); patch != nil {
		return c.Patch(ctx, obj, patch, patchOptions(new(client.UpdateOptions).ApplyOptions(opts)))
	}
	return c.write(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Update(ctx, obj, opts...) })
}

func (c liveClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.write(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Patch(ctx, obj, patch, opts...) })
}

func (c liveClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.write(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Delete(ctx, obj, opts...) })
}

func (c liveClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	return c.write(ctx, obj, func(ctx context.Context, to client.Client) error { return to.DeleteAllOf(ctx, obj, opts...) })
}

func (c liveClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c liveClient) SubResource(name string) client.SubResourceClient { return subResource{c, name} }

func (c liveClient) Scheme() *runtime.Scheme { return c.tenant.Endpoint.Scheme }

func (c liveClient) RESTMapper() meta.RESTMapper { return c.tenant.Endpoint.Client.RESTMapper() }

func (c liveClient) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return c.tenant.Endpoint.Client.GroupVersionKindFor(obj)
}

func (c liveClient) IsObjectNamespaced(obj runtime.Object) (bool, error) {
	return c.tenant.Endpoint.Client.IsObjectNamespaced(obj)
}

// kindIn returns an empty object of the kind that a configuration applies.
func kindIn(config runtime.ApplyConfiguration) runtime.Object {
	obj := &metav1.PartialObjectMetadata{}
	if text, err := json.Marshal(config); err == nil {
		_ = json.Unmarshal(text, &obj.TypeMeta) // Without a kind, the call is refused.
	}
	return obj
}
