package children

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Namespace is one that Bindery has created in a backend, for one namespace of one tenant.
type Namespace struct {
	client.Object
	Tenant BackendTenant
	// Workspace and TenantNamespace are the tenant's path and the namespace there that this one stands for.
	Workspace       string
	TenantNamespace string
}

// ListNamespaces returns the namespaces of all tenants of all installations, from a live list. It leaves out
// those that are being deleted.
func ListNamespaces(ctx context.Context, backend client.Reader) ([]Namespace, error) {
	return listNamespaces(ctx, backend, client.HasLabels{tenantKey})
}

// ListNamespacesOf is ListNamespaces for one tenant.
func ListNamespacesOf(ctx context.Context, backend client.Reader, t BackendTenant) ([]Namespace, error) {
	return listNamespaces(ctx, backend, client.MatchingLabels{tenantKey: t.labelValue()})
}

func listNamespaces(ctx context.Context, backend client.Reader, selector client.ListOption) ([]Namespace, error) {
	gvk := corev1.SchemeGroupVersion.WithKind("Namespace")
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk)
	if err := backend.List(ctx, list, selector); err != nil {
		return nil, err
	}

	var namespaces []Namespace
	for i := range list.Items {
		obj := &list.Items[i]
		obj.SetGroupVersionKind(gvk)
		found := Namespace{Object: obj, Workspace: obj.Annotations[workspaceKey], TenantNamespace: obj.Annotations[namespaceKey]}
		if json.Unmarshal([]byte(obj.Annotations[tenantKey]), &found.Tenant) != nil || obj.DeletionTimestamp != nil {
			continue
		}
		// Someone may have copied the label and the annotations to a namespace that Bindery did not create.
		owner := Owner{BackendTenant: found.Tenant, Namespace: found.TenantNamespace}
		if obj.Name == owner.BackendNamespace() {
			namespaces = append(namespaces, found)
		}
	}
	return namespaces, nil
}
