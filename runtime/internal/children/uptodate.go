package children

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// isUpToDate reports whether a patch would leave the stored child as it is. The cheaper checks come first.
func (a *applier) isUpToDate(stored *unstructured.Unstructured) bool {
	// A different digest means that the reconciler asks for something else now, perhaps for fewer fields.
	if recordOf(stored, a.set.Controller).digest != a.digest {
		return false
	}
	if isSubset(a.desired.Object, stored.Object) || a.isKnownNoOp(stored) || isSubset(asStored(a.desired), stored.Object) {
		return true
	}
	// Others may have added items to a list, which only a real merge can tell from a difference.
	merged, _, err := a.set.merge(stored, a.desired, "", "")
	return err == nil && (isSubset(merged.Object, stored.Object) || isSubset(asStored(merged), stored.Object))
}

// asStored returns an object's fields as a server writes them. For Kubernetes' own kinds, the quantity 0.5 becomes
// "500m", and a false or an empty string that the server leaves out becomes nil. Other kinds are stored as they are.
func asStored(obj *unstructured.Unstructured) any {
	typed, err := clientgoscheme.Scheme.New(obj.GroupVersionKind())
	if err != nil {
		return obj.Object
	}
	// A field that the Go type lacks may be one that a newer server has, so it must not be taken for left out.
	const refuseUnknownFields = true
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, typed, refuseUnknownFields); err != nil {
		return obj.Object
	}
	written, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return obj.Object
	}
	return project(obj.Object, written)
}

// project returns those parts of a JSON value that shape has too. A field that only shape has becomes nil.
func project(shape, value any) any {
	switch shape := shape.(type) {
	case map[string]any:
		fields, isMap := value.(map[string]any)
		if !isMap {
			return value
		}
		projected := make(map[string]any, len(shape))
		for key := range shape {
			projected[key] = project(shape[key], fields[key])
		}
		return projected
	case []any:
		items, _ := value.([]any)
		if len(items) != len(shape) {
			return value
		}
		projected := make([]any, len(shape))
		for i := range shape {
			projected[i] = project(shape[i], items[i])
		}
		return projected
	default:
		return value
	}
}

// isKnownNoOp reports whether the same patch has been sent for the same stored values before, and changed nothing.
// That happens when a webhook rewrites a value, or when the server drops a field that it does not know.
func (a *applier) isKnownNoOp(stored *unstructured.Unstructured) bool {
	if a.set.NoOpPatches == nil {
		return false
	}
	_, found := a.set.NoOpPatches.Get(a.noOpKey(stored))
	return found
}

// noOpKey covers only the desired fields of the stored child, so that a change of its status causes no new patch.
func (a *applier) noOpKey(stored *unstructured.Unstructured) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%s %#v %#v", stored.GetUID(), a.desired.Object, project(a.desired.Object, stored.Object)))
}
