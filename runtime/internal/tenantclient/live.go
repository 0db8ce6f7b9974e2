package tenantclient

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var errClusterScoped = errors.New("this client is confined to a namespace, and the kind is cluster-scoped")

// A liveClient checks each request, and then sends it through the endpoint's shared client.
type liveClient struct{ tenant *tenant.Tenant }

// A requestFunc sends one request with the endpoint's shared client. ctx names the tenant's cluster.
type requestFunc func(ctx context.Context, shared client.Client) error

// send sends a request for obj's kind if the tenant allows it.
func (c liveClient) send(ctx context.Context, verb string, obj runtime.Object, request requestFunc) error {
	// kcp v0.26 still serves a workspace that has unbound, so this check cannot be left to the server.
	if err := c.tenant.Err(); err != nil {
		return err
	}
	mapping, err := c.checkKind(ctx, verb, obj)
	if err != nil {
		return err
	}
	err = request(endpoint.WithCluster(ctx, c.tenant.Cluster), c.tenant.Endpoint.Client)
	if err != nil {
		c.noteRefusal(ctx, mapping, err)
	}
	return err
}

// sendWrite is like send, but also refuses or cancels the request once this replica has lost the tenant's Lease.
func (c liveClient) sendWrite(ctx context.Context, verb string, obj runtime.Object, request requestFunc) error {
	if c.tenant.Fence == nil {
		return c.send(ctx, verb, obj, request)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	permit := c.tenant.Fence.BeginWrite(cancel)
	if permit == nil {
		return c.tenant.NotLeaderError()
	}
	defer permit.Release()
	return c.send(ctx, verb, obj, request)
}

// writeExisting is sendWrite for a request that changes or deletes obj, or one of its subresources.
func (c liveClient) writeExisting(ctx context.Context, verb string, obj client.Object, subresource string, request requestFunc) error {
	about := target{object: obj, key: client.ObjectKeyFromObject(obj), subresource: subresource}
	return c.sendWrite(ctx, verb, obj, confirmNotFound(request, about))
}

func (c liveClient) checkKind(ctx context.Context, verb string, obj runtime.Object) (*meta.RESTMapping, error) {
	kind, err := cache.KindOf(obj, c.Scheme())
	if err != nil {
		return nil, err
	}
	mapping, err := c.tenant.Endpoint.RESTMapping(ctx, kind.GroupVersionKind)
	if err != nil {
		return nil, explainMissingKind(ctx, c.tenant, kind, err)
	}
	if c.tenant.NamespacedOnly && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, errClusterScoped
	}
	// If the claim is not in force, kcp answers "not found", and the caller would take that for absence.
	return mapping, c.tenant.Grants().CheckVerb(verb, mapping.Resource.GroupResource())
}

func (c liveClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	get := func(ctx context.Context, shared client.Client) error { return shared.Get(ctx, key, obj, opts...) }
	return c.send(ctx, "get", obj, confirmNotFound(get, target{object: obj, key: key, isRead: true}))
}

func (c liveClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.send(ctx, "list", list, func(ctx context.Context, shared client.Client) error {
		return shared.List(ctx, list, opts...)
	})
}

func (c liveClient) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.sendWrite(ctx, "patch", emptyObjectFor(obj), func(ctx context.Context, shared client.Client) error {
		return shared.Apply(ctx, obj, opts...)
	})
}

func (c liveClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.sendWrite(ctx, "create", obj, func(ctx context.Context, shared client.Client) error {
		return shared.Create(ctx, obj, opts...)
	})
}

func (c liveClient) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if patch := c.patchInsteadOfUpdate(obj); patch != nil {
		return c.Patch(ctx, obj, patch, toPatchOptions(new(client.UpdateOptions).ApplyOptions(opts)))
	}
	return c.writeExisting(ctx, "update", obj, "", func(ctx context.Context, shared client.Client) error {
		return shared.Update(ctx, obj, opts...)
	})
}

func (c liveClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.writeExisting(ctx, "patch", obj, "", func(ctx context.Context, shared client.Client) error {
		return shared.Patch(ctx, obj, patch, opts...)
	})
}

func (c liveClient) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.writeExisting(ctx, "delete", obj, "", func(ctx context.Context, shared client.Client) error {
		return shared.Delete(ctx, obj, opts...) //nolint:forbidigo // This only passes the caller's request on.
	})
}

func (c liveClient) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	return c.sendWrite(ctx, "deletecollection", obj, func(ctx context.Context, shared client.Client) error {
		return shared.DeleteAllOf(ctx, obj, opts...) //nolint:forbidigo // This only passes the caller's request on.
	})
}

func (c liveClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c liveClient) SubResource(name string) client.SubResourceClient {
	return subResourceClient{parent: c, name: name}
}

func (c liveClient) Scheme() *runtime.Scheme { return c.tenant.Endpoint.Scheme }

func (c liveClient) RESTMapper() meta.RESTMapper { return c.tenant.Endpoint.Client.RESTMapper() }

func (c liveClient) GroupVersionKindFor(obj runtime.Object) (schema.GroupVersionKind, error) {
	return c.tenant.Endpoint.Client.GroupVersionKindFor(obj)
}

func (c liveClient) IsObjectNamespaced(obj runtime.Object) (bool, error) {
	return c.tenant.Endpoint.Client.IsObjectNamespaced(obj)
}

// emptyObjectFor returns an object that has only the kind of an apply configuration. If that cannot be
// read, the object has no kind, and checkKind refuses the request.
func emptyObjectFor(config runtime.ApplyConfiguration) runtime.Object {
	obj := &metav1.PartialObjectMetadata{}
	if text, err := json.Marshal(config); err == nil {
		_ = json.Unmarshal(text, &obj.TypeMeta)
	}
	return obj
}
