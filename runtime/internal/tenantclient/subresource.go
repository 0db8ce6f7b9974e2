package tenantclient

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type subResource struct {
	parent liveClient
	name   string
}

func (s subResource) write(ctx context.Context, obj runtime.Object, do func(context.Context, client.SubResourceClient) error) error {
	return s.parent.write(ctx, obj, func(ctx context.Context, to client.Client) error { return do(ctx, to.SubResource(s.name)) })
}

func (s subResource) Get(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceGetOption) error {
	return s.parent.read(ctx, obj, func(ctx context.Context, to client.Client) error {
		return to.SubResource(s.name).Get(ctx, obj, sub, opts...)
	})
}

func (s subResource) Create(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceCreateOption) error {
	return s.write(ctx, obj, func(ctx context.Context, to client.SubResourceClient) error { return to.Create(ctx, obj, sub, opts...) })
}

func (s subResource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	if patch := s.parent.inPlaceOfUpdate(obj); patch != nil && s.name == "status" {
		options := new(client.SubResourceUpdateOptions).ApplyOptions(opts)
		return s.Patch(ctx, obj, patch, &client.SubResourcePatchOptions{PatchOptions: *patchOptions(&options.UpdateOptions)})
	}
	return s.write(ctx, obj, func(ctx context.Context, to client.SubResourceClient) error { return to.Update(ctx, obj, opts...) })
}

func (s subResource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return s.write(ctx, obj, func(ctx context.Context, to client.SubResourceClient) error {
		return to.Patch(ctx, obj, patch, opts...)
	})
}

func (s subResource) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return s.write(ctx, kindIn(obj), func(ctx context.Context, to client.SubResourceClient) error { return to.Apply(ctx, obj, opts...) })
}
