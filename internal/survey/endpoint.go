package survey

import (
	"context"
	"errors"
	"path"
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
)

// pageSize is the limit of each list request. kcp cuts an unpaged wildcard list off after 60 seconds.
const pageSize = 5000

var errNotServed = errors.New("it is not served")

// An Endpoint is an export's virtual workspace on one shard.
type Endpoint struct {
	URL string
	// Err is set if the endpoint's APIBindings could not be listed.
	Err     error
	Tenants map[logicalcluster.Name]*Tenant
	// REST sends requests to paths below URL.
	REST rest.Interface
}

// readTenants lists the endpoint's APIBindings, and makes a Tenant of each workspace that binds the export.
func (e *Endpoint) readTenants(ctx context.Context, export *apisv1alpha1.APIExport) error {
	e.Tenants = map[logicalcluster.Name]*Tenant{}

	apiBindings := apisv1alpha1.SchemeGroupVersion.WithResource("apibindings")
	err := listAllClusters(ctx, e.REST, apiBindings, func(binding *apisv1alpha1.APIBinding) {
		e.addBinding(binding, export)
	})
	return apierror.Explain(err)
}

func (e *Endpoint) addBinding(binding *apisv1alpha1.APIBinding, export *apisv1alpha1.APIExport) {
	tenant := e.TenantOf(binding, export)
	if tenant == nil {
		return
	}
	// A workspace can have several bindings to one export. kcp completes only one of them.
	if e.Tenants[tenant.Cluster] == nil || binding.Status.Phase == apisv1alpha1.APIBindingPhaseBound {
		e.Tenants[tenant.Cluster] = tenant
	}
}

// TenantOf returns the Tenant for one of the endpoint's bindings, or nil if that is for another export.
func (e *Endpoint) TenantOf(binding *apisv1alpha1.APIBinding, export *apisv1alpha1.APIExport) *Tenant {
	if !kcpapi.BindingOf(binding).MayBind(kcpapi.IDOf(export)) {
		return nil
	}
	binding.ManagedFields = nil // They are large, and there is a binding in memory for every tenant.
	return &Tenant{Cluster: logicalcluster.From(binding), Path: kcpapi.PathOf(binding), Binding: binding, Endpoint: e, export: export}
}

func (e *Endpoint) eachObject(ctx context.Context, resource schema.GroupVersionResource, visit func(Object)) error {
	// A shard on which no binding is complete has no objects, and answers 404.
	if !e.servesResources() {
		return nil
	}
	if resource.Version != "" {
		return e.listObjects(ctx, resource, visit)
	}
	versions, err := e.ServedVersions(ctx, resource.GroupResource())
	if err != nil {
		return err
	}

	// While a conversion webhook is down, objects can still be listed in the version in which they are stored.
	visited := false
	var errs []error
	for _, version := range versions {
		resource.Version = version
		err := e.listObjects(ctx, resource, func(obj Object) {
			visited = true
			visit(obj)
		})
		if err == nil || visited {
			return err
		}
		errs = append(errs, err)
	}
	return errs[0]
}

func (e *Endpoint) listObjects(ctx context.Context, resource schema.GroupVersionResource, visit func(Object)) error {
	return listAllClusters(ctx, e.REST, resource, func(content *map[string]any) {
		obj := Object{Unstructured: unstructured.Unstructured{Object: *content}, Resource: resource}
		// A wildcard list can still hold the claimed objects of a workspace that has unbound.
		obj.Tenant = e.Tenants[logicalcluster.From(&obj)]
		if obj.Tenant != nil {
			visit(obj)
		}
	})
}

// servesResources reports whether the shard can hold objects. A binding has no bound resources if its export
// only claims. If such an export gains its first kind, the shard answers 404 until the binding has followed.
func (e *Endpoint) servesResources() bool {
	for _, tenant := range e.Tenants {
		hasBoundResources := len(tenant.Binding.Status.BoundResources) > 0
		if hasBoundResources || tenant.State() == Bound {
			return true
		}
	}
	return false
}

// ServedVersions returns the versions in which the endpoint serves a resource. There is at least one.
func (e *Endpoint) ServedVersions(ctx context.Context, resource schema.GroupResource) ([]string, error) {
	if resource.Group == "" {
		return []string{"v1"}, nil
	}
	groupPath := path.Join(logicalcluster.Wildcard.RequestPath(), "apis", resource.Group)
	var group metav1.APIGroup
	if err := ReadJSON(ctx, e.REST.Get().AbsPath(groupPath), &group); err != nil {
		return nil, err
	}

	var versions []string
	for _, version := range group.Versions {
		var list metav1.APIResourceList
		if err := ReadJSON(ctx, e.REST.Get().AbsPath(groupPath, version.Version), &list); err != nil {
			return nil, err
		}
		for _, served := range list.APIResources {
			if served.Name == resource.Resource {
				versions = append(versions, version.Version)
			}
		}
	}
	if len(versions) == 0 {
		return nil, errNotServed
	}
	return versions, nil
}

// IsNotServed reports whether err says that an endpoint does not have a resource.
func IsNotServed(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, errNotServed)
}

// newRESTClient returns a client for raw requests to paths below url, with the credentials of cfg.
func newRESTClient(cfg *rest.Config, url string) (rest.Interface, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.Host = url
	c, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, err
	}
	return c.RESTClient(), nil
}

// listAllClusters calls visit for each item of a wildcard list. It holds one page in memory at a time.
func listAllClusters[T any](ctx context.Context, c rest.Interface, gvr schema.GroupVersionResource, visit func(*T)) error {
	continueToken := ""
	for {
		request := c.Get().
			AbsPath(kcpapi.ResourcePath(logicalcluster.Wildcard, gvr, "")).
			Param("limit", strconv.Itoa(pageSize)).
			Param("continue", continueToken)
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []*T            `json:"items"`
		}
		if err := ReadJSON(ctx, request, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			visit(item)
		}

		continueToken = page.Metadata.Continue
		if continueToken == "" {
			return nil
		}
	}
}

// ReadJSON sends a request and decodes the response as JSON, without a scheme.
func ReadJSON[T any](ctx context.Context, request *rest.Request, into *T) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw() // Its error is the one that was just checked.
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}
