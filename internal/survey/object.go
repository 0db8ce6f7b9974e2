package survey

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// An Object is an object in a tenant's workspace. It is unstructured, because it need not fit any Go type.
type Object struct {
	unstructured.Unstructured
	Tenant   *Tenant
	Resource schema.GroupVersionResource
}

// An ObjectKey tells the objects of one resource apart.
type ObjectKey struct {
	Cluster logicalcluster.Name
	types.NamespacedName
}

// Key returns the object's key.
func (o Object) Key() ObjectKey {
	return ObjectKey{Cluster: o.Tenant.Cluster, NamespacedName: client.ObjectKeyFromObject(&o)}
}

// String names the object and its tenant. It is safe to print on a terminal.
func (o Object) String() string {
	name := path.Join(o.GetNamespace(), o.GetName())
	return terminal.Line(fmt.Sprintf("%s %s in %s", o.Resource.GroupResource(), name, o.Tenant))
}

// EachObject calls visit for every tenant's objects of a resource. If resource has no version, the first
// served version that can be listed is used. After an endpoint fails, it continues with the others and
// returns the first error.
func (e *Export) EachObject(ctx context.Context, resource schema.GroupVersionResource, visit func(Object)) error {
	isForeign := slices.Contains(kcpapi.ForeignResources(e.APIExport), resource.GroupResource())

	var firstErr error
	for _, endpoint := range e.Endpoints {
		err := endpoint.eachObject(ctx, resource, visit)
		if isForeign && IsNotServed(err) {
			continue // No workspace on this shard binds the export that offers the resource.
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("listing %s at %s: %w", resource.GroupResource(), endpoint.URL, apierror.Explain(err))
		}
	}
	return firstErr
}

// Reference returns a copy that has only the object's namespace, name and resource version, so that a large
// number of objects fits in memory.
func (o Object) Reference() Object {
	reference := Object{Tenant: o.Tenant, Resource: o.Resource}
	reference.SetNamespace(o.GetNamespace())
	reference.SetName(o.GetName())
	reference.SetResourceVersion(o.GetResourceVersion())
	return reference
}

// LiveMetadata reads the object's metadata again.
func (o Object) LiveMetadata(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	request := o.Tenant.Endpoint.REST.Get().AbsPath(o.collectionPath(), o.GetName())
	return live, ReadJSON(ctx, request, live)
}

// MergePatch sends a JSON merge patch for the object.
func (o Object) MergePatch(ctx context.Context, patch []byte) error {
	request := o.Tenant.Endpoint.REST.Patch(types.MergePatchType).AbsPath(o.collectionPath(), o.GetName())
	return request.Body(patch).Do(ctx).Error()
}

// IgnoreGone returns nil if err, from a request for the object, is a 404 and a list confirms that the object is
// gone. Otherwise it returns err. A 404 alone proves nothing, because a kcp that is starting answers that too.
func (o Object) IgnoreGone(ctx context.Context, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	byName := fields.OneTermEqualSelector("metadata.name", o.GetName())
	request := o.Tenant.Endpoint.REST.Get().AbsPath(o.collectionPath()).Param("fieldSelector", byName.String())
	var list metav1.PartialObjectMetadataList
	if errList := ReadJSON(ctx, request, &list); errList != nil {
		return fmt.Errorf("%w, and a list cannot confirm that: %w", err, errList)
	}
	for _, item := range list.Items {
		if item.Name == o.GetName() {
			return err
		}
	}
	return nil
}

func (o Object) collectionPath() string {
	return kcpapi.ResourcePath(o.Tenant.Cluster.Path(), o.Resource, o.GetNamespace())
}

// Objects lists one tenant's objects of a resource, in all namespaces.
func (t *Tenant) Objects(ctx context.Context, resource schema.GroupResource) ([]Object, error) {
	versions, err := t.Endpoint.ServedVersions(ctx, resource)
	if err != nil {
		return nil, fmt.Errorf("listing %s in %s: %w", resource, t, apierror.Explain(err))
	}
	gvr := resource.WithVersion(versions[0])
	var list struct {
		Items []map[string]any `json:"items"`
	}
	if err := ReadJSON(ctx, t.Endpoint.REST.Get().AbsPath(kcpapi.ResourcePath(t.Cluster.Path(), gvr, "")), &list); err != nil {
		return nil, fmt.Errorf("listing %s in %s: %w", resource, t, apierror.Explain(err))
	}
	var objects []Object
	for _, content := range list.Items {
		objects = append(objects, Object{Unstructured: unstructured.Unstructured{Object: content}, Tenant: t, Resource: gvr})
	}
	return objects, nil
}
