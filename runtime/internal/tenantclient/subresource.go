package tenantclient

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A subResourceClient sends requests for one subresource, with the checks of its parent.
type subResourceClient struct {
	parent liveClient
	name   string
}

func (c subResourceClient) Get(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceGetOption) error {
	return c.parent.send(ctx, "get", obj, func(ctx context.Context, shared client.Client) error {
		return shared.SubResource(c.name).Get(ctx, obj, sub, opts...)
	})
}

func (c subResourceClient) Create(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceCreateOption) error {
	return c.parent.sendWrite(ctx, "create", obj, func(ctx context.Context, shared client.Client) error {
		return shared.SubResource(c.name).Create(ctx, obj, sub, opts...)
	})
}

func (c subResourceClient) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	if patch := c.parent.patchInsteadOfUpdate(obj); patch != nil && c.name == "status" {
		options := new(client.SubResourceUpdateOptions).ApplyOptions(opts)
		return c.Patch(ctx, obj, patch, &client.SubResourcePatchOptions{PatchOptions: *toPatchOptions(&options.UpdateOptions)})
	}
	return c.parent.writeExisting(ctx, "update", obj, c.name, func(ctx context.Context, shared client.Client) error {
		return shared.SubResource(c.name).Update(ctx, obj, opts...)
	})
}

func (c subResourceClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return c.parent.writeExisting(ctx, "patch", obj, c.name, func(ctx context.Context, shared client.Client) error {
		return shared.SubResource(c.name).Patch(ctx, obj, patch, opts...)
	})
}

func (c subResourceClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return c.parent.sendWrite(ctx, "patch", emptyObjectFor(obj), func(ctx context.Context, shared client.Client) error {
		return shared.SubResource(c.name).Apply(ctx, obj, opts...)
	})
}
