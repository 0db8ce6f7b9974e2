package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

const pageSize = 5000

var errNotServed = errors.New("it is not served")

// An Endpoint is an export's virtual workspace on one shard.
type Endpoint struct {
	URL string
	// Err is why it has given no list of bindings.
	Err     error
	Tenants map[logicalcluster.Name]*Tenant
	// REST takes paths below URL.
	REST rest.Interface
}

func restAt(cfg *rest.Config, url string) (rest.Interface, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Host = url
	c, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, err
	}
	return c.RESTClient(), nil
}

func (e *Endpoint) open(ctx context.Context, cfg *rest.Config, export *apisv1alpha1.APIExport) (err error) {
	if e.REST, err = restAt(cfg, e.URL); err != nil {
		return err
	}
	e.Tenants = map[logicalcluster.Name]*Tenant{}
	return apierror.Explain(list(ctx, e, apisv1alpha1.SchemeGroupVersion.WithResource("apibindings"), func(b *apisv1alpha1.APIBinding) {
		// Bindings of other exports show up if this one claims apibindings.
		if ref := b.Spec.Reference.Export; ref == nil || ref.Name != export.Name || !slices.Contains([]string{"", logicalcluster.From(export).String()}, b.Status.APIExportClusterName) {
			return
		}
		if cluster := logicalcluster.From(b); e.Tenants[cluster] == nil || b.Status.Phase == apisv1alpha1.APIBindingPhaseBound {
			b.ManagedFields = nil
			e.Tenants[cluster] = &Tenant{Cluster: cluster, Path: kcpapi.PathOf(b), Binding: b, Endpoint: e, export: export}
		}
	}))
}

// Locate returns the URL path of a resource in a cluster, or in all of them.
func Locate(cluster logicalcluster.Path, resource schema.GroupVersionResource, namespace string) string {
	base := path.Join(cluster.RequestPath(), map[bool]string{true: "api", false: "apis"}[resource.Group == ""], resource.Group, resource.Version)
	if namespace != "" {
		base = path.Join(base, "namespaces", namespace)
	}
	return path.Join(base, resource.Resource)
}

func list[T any](ctx context.Context, e *Endpoint, resource schema.GroupVersionResource, each func(*T)) error {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []*T            `json:"items"`
		}
		request := e.REST.Get().AbsPath(Locate(logicalcluster.Wildcard, resource, "")).Param("limit", strconv.Itoa(pageSize)).Param("continue", next)
		if err := ReadJSON(ctx, request, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			each(item)
		}
		if next = page.Metadata.Continue; next == "" {
			return nil
		}
	}
}

// ReadJSON sends a request and decodes the answer.
func ReadJSON[T any](ctx context.Context, request *rest.Request, into *T) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw()
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

// version returns the first in which the endpoint serves a resource.
func (e *Endpoint) version(ctx context.Context, resource schema.GroupResource) (string, error) {
	if resource.Group == "" {
		return "v1", nil
	}
	var group metav1.APIGroup
	base := path.Join(logicalcluster.Wildcard.RequestPath(), "apis", resource.Group)
	if err := ReadJSON(ctx, e.REST.Get().AbsPath(base), &group); err != nil {
		return "", err
	}
	for _, version := range group.Versions {
		var served metav1.APIResourceList
		if err := ReadJSON(ctx, e.REST.Get().AbsPath(base, version.Version), &served); err != nil {
			return "", err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			return version.Version, nil
		}
	}
	return "", errNotServed
}

// An Object is what a tenant has stored, which need not fit any Go type.
type Object struct {
	unstructured.Unstructured
	Tenant   *Tenant
	Resource schema.GroupVersionResource
}

func (o Object) String() string {
	return terminal.Line(fmt.Sprintf("%s %s in %s", o.Resource.GroupResource(), path.Join(o.GetNamespace(), o.GetName()), o.Tenant))
}

// Objects calls each with every tenant's objects of a resource. If that has no version, any will do.
// It goes on after an endpoint that fails, and returns the first error.
func (e *Export) Objects(ctx context.Context, resource schema.GroupVersionResource, each func(Object)) (first error) {
	// A kind that another export offers answers 404 on a shard where nobody binds that.
	borrowed := slices.ContainsFunc(e.Spec.PermissionClaims, func(claim apisv1alpha1.PermissionClaim) bool {
		return claim.IdentityHash != "" && claim.Group == resource.Group && claim.Resource == resource.Resource
	})
	for _, endpoint := range e.Endpoints {
		if err := endpoint.objects(ctx, resource, each); err != nil && (!borrowed || !unknown(err)) {
			first = cmp.Or(first, fmt.Errorf("listing %s at %s: %w", resource.GroupResource(), endpoint.URL, apierror.Explain(err)))
		}
	}
	return first
}

func (e *Endpoint) objects(ctx context.Context, resource schema.GroupVersionResource, each func(Object)) (err error) {
	// A shard without a usable binding answers 404.
	if !slices.ContainsFunc(slices.Collect(maps.Values(e.Tenants)), func(t *Tenant) bool { return len(t.Binding.Status.BoundResources) > 0 || t.State() == Bound }) {
		return nil
	}
	if resource.Version == "" {
		if resource.Version, err = e.version(ctx, resource.GroupResource()); err != nil {
			return err
		}
	}
	return list(ctx, e, resource, func(content *map[string]any) {
		obj := Object{Unstructured: unstructured.Unstructured{Object: *content}, Resource: resource}
		if obj.Tenant = e.Tenants[logicalcluster.From(&obj)]; obj.Tenant != nil {
			each(obj)
		}
	})
}

// IsNotServed reports whether an endpoint that has tenants says that it does not know a resource.
func (e *Export) IsNotServed(ctx context.Context, resource schema.GroupResource) bool {
	return slices.ContainsFunc(e.Endpoints, func(endpoint *Endpoint) bool {
		if len(endpoint.Tenants) == 0 {
			return false
		}
		_, err := endpoint.version(ctx, resource)
		return unknown(err)
	})
}

func unknown(err error) bool { return apierrors.IsNotFound(err) || errors.Is(err, errNotServed) }
