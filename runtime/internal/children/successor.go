package children

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Children in a backend belong to their owner's name, so that an object which is created again after a restore takes
// them up. But a restore can also bring back an object that was being deleted, whose name a successor has used since.
// Finalizing that object must not delete the successor's children.

// creatorAnnotation has the UID of the object for which a child in a backend was created. It is stored, so it must
// never change. It is set once, and a child from before it was introduced has none.
const creatorAnnotation = "bindery.dev/created-for"

// HasSuccessorsChildren reports whether the cache has a child of the owner's name that was created for another
// object, after obj had got its deletion timestamp.
func (b Backend) HasSuccessorsChildren(ctx context.Context, owner Owner, obj metav1.Object) bool {
	// If the backend cannot be read, its children cannot be deleted either.
	cached, _ := b.CachedChildren(ctx, owner)
	return slices.ContainsFunc(cached, func(child client.Object) bool {
		creator := child.GetAnnotations()[creatorAnnotation]
		isForOther := creator != "" && creator != string(obj.GetUID())
		return isForOther && !child.GetCreationTimestamp().Time.Before(obj.GetDeletionTimestamp().Time)
	})
}
