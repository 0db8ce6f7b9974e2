// Package scoped presents one tenant's share of an endpoint as a client, a
// cache and a cluster. Each is a single pointer to the tenant, so making one costs nothing.
package scoped

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Client returns a client that reads from the cache and writes to the tenant's workspace.
func Client(t *tenant.Tenant) client.Client { return cachedClient{liveClient{t}} }

// APIReader returns a reader that asks the server.
func APIReader(t *tenant.Tenant) client.Reader { return liveClient{t} }

type cachedClient struct{ liveClient }

func (c cachedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return cache{c.tenant}.Get(ctx, key, obj, opts...)
}

func (c cachedClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return cache{c.tenant}.List(ctx, list, opts...)
}

type liveClient struct{ tenant *tenant.Tenant }

// call refuses once the tenant is released: older servers still accept writes to a workspace that has unbound.
func (c liveClient) call(ctx context.Context, obj runtime.Object, do func(context.Context, client.Client) error) error {
	if err := cmp.Or(c.tenant.Err(), c.permit(obj)); err != nil {
		return err
	}
	return do(endpoint.In(ctx, c.tenant.Cluster), c.tenant.Endpoint.Client)
}

// permit refuses a kind whose claim is not in force, for which kcp would answer "not found".
func (c liveClient) permit(obj runtime.Object) error {
	terms := c.tenant.Terms()
	if obj == nil || terms.Asked == terms.Claims {
		return nil
	}
	kind, err := informer.KindOf(obj, c.Scheme())
	if err != nil {
		return err
	}
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	return terms.Permit(mapping.Resource.GroupResource())
}

func (c liveClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Get(ctx, key, obj, opts...) })
}

func (c liveClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.call(ctx, list, func(ctx context.Context, to client.Client) error { return to.List(ctx, list, opts...) })
}

func (c liveClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.call(ctx, nil, func(ctx context.Context, to client.Client) error { return to.Apply(ctx, obj, opts...) })
}

func (c liveClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Create(ctx, obj, opts...) })
}

func (c liveClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Update(ctx, obj, opts...) })
}

func (c liveClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Patch(ctx, obj, patch, opts...) })
}

func (c liveClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.Delete(ctx, obj, opts...) })
}

func (c liveClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	return c.call(ctx, obj, func(ctx context.Context, to client.Client) error { return to.DeleteAllOf(ctx, obj, opts...) })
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

type subResource struct {
	parent liveClient
	name   string
}

func (s subResource) call(ctx context.Context, do func(context.Context, client.SubResourceClient) error) error {
	return s.parent.call(ctx, nil, func(ctx context.Context, to client.Client) error { return do(ctx, to.SubResource(s.name)) })
}

func (s subResource) Get(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceGetOption) error {
	return s.call(ctx, func(ctx context.Context, to client.SubResourceClient) error { return to.Get(ctx, obj, sub, opts...) })
}

func (s subResource) Create(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceCreateOption) error {
	return s.call(ctx, func(ctx context.Context, to client.SubResourceClient) error { return to.Create(ctx, obj, sub, opts...) })
}

func (s subResource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return s.call(ctx, func(ctx context.Context, to client.SubResourceClient) error { return to.Update(ctx, obj, opts...) })
}

func (s subResource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return s.call(ctx, func(ctx context.Context, to client.SubResourceClient) error {
		return to.Patch(ctx, obj, patch, opts...)
	})
}

func (s subResource) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return s.call(ctx, func(ctx context.Context, to client.SubResourceClient) error { return to.Apply(ctx, obj, opts...) })
}
