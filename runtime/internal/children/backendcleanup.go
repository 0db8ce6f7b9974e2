package children

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DeleteChildren deletes an owner's children, and returns how many a live list still showed. If appliedBy
// is set, it considers only the children that the controller of that name has applied.
func (b Backend) DeleteChildren(ctx context.Context, owner Owner, appliedBy string) (remaining int, err error) {
	for _, kind := range b.Kinds {
		listed, err := b.listChildren(ctx, owner, kind.GroupVersionKind)
		if err != nil {
			return remaining, fmt.Errorf("backend %q: %w", b.Name, err)
		}
		for _, child := range listed {
			if appliedBy != "" && child.GetAnnotations()[RecordKey(appliedBy)] == "" {
				continue
			}
			remaining++
			if err := Delete(ctx, b.liveClient(), child); err != nil {
				return remaining, fmt.Errorf("backend %q: %w", b.Name, err)
			}
		}
	}
	return remaining, nil
}

// listChildren returns the metadata of an owner's children of one kind, from a live list.
func (b Backend) listChildren(ctx context.Context, owner Owner, gvk schema.GroupVersionKind) ([]client.Object, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk)
	err := b.liveClient().List(ctx, list,
		client.InNamespace(owner.BackendNamespace()),
		client.MatchingLabels{ownerKey: owner.labelValue()})
	if err != nil {
		return nil, err
	}

	var owned []client.Object
	for i := range list.Items {
		child := &list.Items[i]
		annotated, ok := OwnerOf(child)
		if !ok || annotated != owner || hasInheritedOwner(child) {
			continue
		}
		child.SetGroupVersionKind(gvk)
		owned = append(owned, child)
	}
	return owned, nil
}

// hasInheritedOwner reports whether an object in a backend was made by another controller, which copied the
// owner label from a real child. A Service's EndpointSlices are an example. They go with that child.
func hasInheritedOwner(obj client.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) != nil
}

// DeleteTenantNamespaces deletes all namespaces that a tenant has in the backend.
func (b Backend) DeleteTenantNamespaces(ctx context.Context, t BackendTenant) error {
	c := b.liveClient()
	var namespaces corev1.NamespaceList
	if err := c.List(ctx, &namespaces, client.MatchingLabels{tenantKey: t.labelValue()}); err != nil {
		return err
	}
	for i := range namespaces.Items {
		namespace := &namespaces.Items[i]
		// Someone may have copied the label to a namespace that Bindery did not create.
		owner := Owner{BackendTenant: t, Namespace: namespace.Annotations[namespaceKey]}
		if namespace.Name != owner.BackendNamespace() {
			continue
		}
		if err := Delete(ctx, c, namespace); err != nil {
			return err
		}
	}
	return nil
}
