package children

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// InWorkspace returns the Destination for children in their owner's own workspace. There, a controller
// reference marks each child, and kcp's garbage collector deletes it with its owner. If liveReader is nil,
// c is used for all reads.
func InWorkspace(owner client.Object, c client.Client, liveReader client.Reader) Destination {
	c, liveReader = withoutTracking(c, liveReader)
	if liveReader == nil {
		liveReader = c
	}
	return Destination{
		client:     c,
		liveReader: liveReader,
		setOwner: func(_ context.Context, child *unstructured.Unstructured) error {
			return setControllerReference(c, owner, child)
		},
		isOwned: func(obj metav1.Object) bool {
			ref := metav1.GetControllerOfNoCopy(obj)
			return ref != nil && ref.UID == owner.GetUID() && ref.Name == owner.GetName()
		},
	}
}

// setControllerReference makes owner the controller of child, and puts child into owner's namespace.
func setControllerReference(c client.Client, owner client.Object, child *unstructured.Unstructured) error {
	gvk, err := c.GroupVersionKindFor(owner)
	if err != nil {
		return err
	}
	if namespace := owner.GetNamespace(); namespace != "" {
		if isClusterScoped(c, child) {
			return errors.New("a namespaced object cannot own a cluster-scoped one")
		}
		if child.GetNamespace() != "" && child.GetNamespace() != namespace {
			return fmt.Errorf("an object in the namespace %q cannot own one in %q", namespace, child.GetNamespace())
		}
		child.SetNamespace(namespace)
	}
	// blockOwnerDeletion is not set, because it would need permission on the owner's finalizers subresource.
	child.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: gvk.GroupVersion().String(),
		Kind:       gvk.Kind,
		Name:       owner.GetName(),
		UID:        owner.GetUID(),
		Controller: new(true),
	}})
	return nil
}

// isClusterScoped returns false for a kind that the client's REST mapper does not know. The mapper of a
// fake client in a unit test knows none.
func isClusterScoped(c client.Client, obj client.Object) bool {
	namespaced, err := c.IsObjectNamespaced(obj)
	return err == nil && !namespaced
}
