package children

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Beside is the place in the owner's own workspace, where a controller reference
// marks a child, and kcp's garbage collector removes it with its owner.
func InWorkspace(owner client.Object, c client.Client, live client.Reader) Destination {
	return Destination{
		Client: c, Live: live,
		Owns: func(obj metav1.Object) bool {
			ref := metav1.GetControllerOfNoCopy(obj)
			return ref != nil && ref.UID == owner.GetUID() && ref.Name == owner.GetName()
		},
		Claim: func(_ context.Context, want *unstructured.Unstructured) error {
			gvk, err := c.GroupVersionKindFor(owner)
			if err != nil {
				return err
			}
			if home := owner.GetNamespace(); home != "" {
				if ClusterScoped(c, want) {
					return errors.New("a namespaced object cannot own a cluster-scoped one")
				}
				if want.GetNamespace() != "" && want.GetNamespace() != home {
					return fmt.Errorf("an object in the namespace %q cannot own one in %q", home, want.GetNamespace())
				}
				want.SetNamespace(home)
			}
			// blockOwnerDeletion would need a right on the owner's finalizers subresource.
			want.SetOwnerReferences([]metav1.OwnerReference{{
				APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
			}})
			return nil
		},
	}
}

// ClusterScoped is false for a kind that the client's mapper does not know, as a fake client's knows none.
func ClusterScoped(c client.Client, obj client.Object) bool {
	namespaced, err := c.IsObjectNamespaced(obj)
	return err == nil && !namespaced
}

// Delete removes obj, and not another that has taken its name.
func Delete(ctx context.Context, c client.Client, obj client.Object) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
