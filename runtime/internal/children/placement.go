package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Placement decides where in one backend the children of one object go, and how they are marked.
type Placement struct {
	Backend  Backend
	Owner    Owner
	OwnerUID types.UID
	// WorkspacePath is the path of the owner's tenant, which is written on namespaces for operators to read.
	WorkspacePath string
	// CheckOwner is called before each child is created.
	CheckOwner func(context.Context) error
	// OwnerIsDeleting is true if the owner has a deletion timestamp.
	OwnerIsDeleting bool
	// AnyNamespace is that of the ApplySet.
	AnyNamespace bool
}

// Destination returns the Destination for a child that names the given namespace, which may be empty.
func (p Placement) Destination(namespace string) Destination {
	tenantNamespace := p.Owner.Namespace
	if p.AnyNamespace && namespace != "" && namespace != p.Owner.BackendNamespace() {
		tenantNamespace = namespace
	}

	live := p.Backend.liveClient()
	to := InBackendNamespace(p.Backend.Name, cachedChildrenClient{Client: live, backend: p.Backend}, p.Owner, p.Owner.BackendNamespace())
	to.liveReader = live
	to.creator = p.OwnerUID
	to.checkOwner = p.CheckOwner
	to.setOwner = func(ctx context.Context, child *unstructured.Unstructured) error {
		return p.place(ctx, child, tenantNamespace)
	}
	to.ensureNamespace = func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(live.Create(ctx, p.newNamespace(tenantNamespace)))
	}
	to.beforeCreate = p.tieToOwnersNamespace
	return to
}

// place gives a child its namespace, its name if it is cluster-scoped, and its owner's mark.
func (p Placement) place(ctx context.Context, child *unstructured.Unstructured, tenantNamespace string) error {
	b := p.Backend
	gvk := child.GroupVersionKind()
	// isClusterScoped asks the REST mapper, which must know the kind first.
	if _, err := b.Cluster.Endpoint.RESTMapping(ctx, gvk); err != nil {
		return err
	}

	switch {
	case p.AnyNamespace && isClusterScoped(b.liveClient(), child):
		child.SetNamespace("")
		child.SetName(child.GetName() + p.Owner.nameSuffix())
		markWithOwner(child, p.Owner)
	case tenantNamespace != p.Owner.Namespace:
		if len(validation.IsDNS1123Label(tenantNamespace)) > 0 {
			return fmt.Errorf("%.100q is not a valid name for a namespace", tenantNamespace)
		}
		child.SetNamespace(p.Owner.NamespaceFor(tenantNamespace))
		markWithOwner(child, p.Owner)
		child.SetAnnotations(withEntry(child.GetAnnotations(), namespaceKey, tenantNamespace))
	default:
		if err := placeInOwnersNamespace(b.liveClient(), child, p.Owner, p.Owner.BackendNamespace()); err != nil {
			return err
		}
	}
	if !b.watches(gvk.GroupKind()) {
		return fmt.Errorf("its kind is not in OwnsIn[%q], so it would never be removed; add it there", b.Name)
	}
	return nil
}

// tieToOwnersNamespace makes sure that the owner's namespace exists even if a child is elsewhere, because orphans are
// reported by that namespace. A cluster-scoped child gets a reference to it, and so goes with the tenant's namespaces.
func (p Placement) tieToOwnersNamespace(ctx context.Context, child *unstructured.Unstructured) error {
	if child.GetNamespace() == p.Owner.BackendNamespace() {
		return nil
	}
	namespace, err := p.ensureNamespace(ctx, p.newNamespace(p.Owner.Namespace))
	if err != nil {
		return err
	}
	if child.GetNamespace() == "" {
		child.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: namespace.Name, UID: namespace.UID}})
	}
	return nil
}

// InBackendNamespace returns a Destination for an owner's children in a namespace that exists. It works
// with any client, such as the fake one in a provider's unit test.
func InBackendNamespace(backend string, c client.Client, owner Owner, namespace string) Destination {
	ownerAnnotation := annotationValue(owner)
	return Destination{
		backend:    backend,
		client:     c,
		liveReader: c,
		setOwner: func(_ context.Context, child *unstructured.Unstructured) error {
			return placeInOwnersNamespace(c, child, owner, namespace)
		},
		isOwned: func(obj metav1.Object) bool { return obj.GetAnnotations()[ownerKey] == ownerAnnotation },
	}
}

func placeInOwnersNamespace(c client.Client, child *unstructured.Unstructured, owner Owner, namespace string) error {
	if isClusterScoped(c, child) {
		return errors.New("a child in a backend cannot be cluster-scoped, unless the controller sets AnyNamespace")
	}
	acceptedNamespaces := []string{"", owner.Namespace, namespace}
	if !slices.Contains(acceptedNamespaces, child.GetNamespace()) {
		return fmt.Errorf("a child in a backend goes to its owner's namespace there, and cannot name %q "+
			"unless the controller sets AnyNamespace", child.GetNamespace())
	}
	child.SetNamespace(namespace)
	markWithOwner(child, owner)
	return nil
}

// markWithOwner adds the owner's label and annotation. It removes the marks that a reconciler may have copied from a
// tenant's object.
func markWithOwner(child *unstructured.Unstructured, owner Owner) {
	removeHeldMarks(child)
	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", namespaceKey)
	child.SetLabels(withEntry(child.GetLabels(), ownerKey, owner.labelValue()))
	child.SetAnnotations(withEntry(child.GetAnnotations(), ownerKey, annotationValue(owner)))
}
