package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// controllerAnnotation has a child's WorkspaceOwner as JSON, if the child is outside that owner's namespace. An owner
// reference cannot point there: the garbage collector would delete the child. It is stored, so it must never change.
const controllerAnnotation = "bindery.dev/controller"

// A WorkspaceOwner identifies the object that controls a child in the same workspace.
type WorkspaceOwner struct {
	metav1.OwnerReference `json:",inline"`
	// Namespace is the child's own if the owner comes from a controller reference, even if the owner is cluster-scoped.
	Namespace string `json:"namespace"`
}

// WorkspaceOwnerOf returns the owner in a child's controller reference, or else in its annotation.
func WorkspaceOwnerOf(child metav1.Object) (owner WorkspaceOwner, ok bool) {
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
		return WorkspaceOwner{OwnerReference: *ref, Namespace: child.GetNamespace()}, true
	}
	text := child.GetAnnotations()[controllerAnnotation]
	if text == "" || json.Unmarshal([]byte(text), &owner) != nil {
		return WorkspaceOwner{}, false
	}
	// In the owner's own namespace, the annotation can only be a copy.
	return owner, owner.Namespace != child.GetNamespace()
}

// IsChildOf reports whether an object in a workspace is controlled by owner.
func IsChildOf(child, owner metav1.Object) bool {
	found, ok := WorkspaceOwnerOf(child)
	return ok && found.UID == owner.GetUID() && found.Name == owner.GetName()
}

// InWorkspace returns the Destination for children in their owner's own workspace. There, a controller
// reference marks each child, and kcp's garbage collector deletes it with its owner. If liveReader is nil,
// c is used for all reads.
func (s *ApplySet) InWorkspace(owner client.Object, c client.Client, liveReader client.Reader) Destination {
	c, liveReader = withoutTracking(c, liveReader)
	if liveReader == nil {
		liveReader = c
	}
	return Destination{
		client:     c,
		liveReader: liveReader,
		setOwner: func(_ context.Context, child *unstructured.Unstructured) error {
			return s.setController(c, owner, child)
		},
		isOwned: func(obj metav1.Object) bool { return IsChildOf(obj, owner) },
	}
}

// setController makes owner the controller of child. A child that names no namespace goes into owner's.
func (s *ApplySet) setController(c client.Client, owner client.Object, child *unstructured.Unstructured) error {
	gvk, err := c.GroupVersionKindFor(owner)
	if err != nil {
		return err
	}
	// blockOwnerDeletion is not set, because it would need permission on the owner's finalizers subresource.
	ref := metav1.OwnerReference{
		APIVersion: gvk.GroupVersion().String(),
		Kind:       gvk.Kind,
		Name:       owner.GetName(),
		UID:        owner.GetUID(),
		Controller: new(true),
	}
	// A reconciler may have copied the annotation from another object.
	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", controllerAnnotation)

	namespace := owner.GetNamespace()
	if isClusterScoped(c, child) {
		child.SetNamespace("")
	} else if child.GetNamespace() == "" {
		child.SetNamespace(namespace)
	}
	switch {
	case namespace == "" || child.GetNamespace() == namespace:
		child.SetOwnerReferences([]metav1.OwnerReference{ref})
	case s.AnyNamespace:
		text := annotationValue(WorkspaceOwner{OwnerReference: ref, Namespace: namespace})
		child.SetAnnotations(withEntry(child.GetAnnotations(), controllerAnnotation, text))
	case child.GetNamespace() == "":
		return errors.New("a namespaced object cannot own a cluster-scoped one, unless the controller sets AnyNamespace")
	default:
		return fmt.Errorf("an object in the namespace %q cannot own one in %q, unless the controller sets AnyNamespace",
			namespace, child.GetNamespace())
	}
	return nil
}

// isClusterScoped returns false for a kind that the client's REST mapper does not know. The mapper of a
// fake client in a unit test knows none.
func isClusterScoped(c client.Client, obj client.Object) bool {
	namespaced, err := c.IsObjectNamespaced(obj)
	return err == nil && !namespaced
}
