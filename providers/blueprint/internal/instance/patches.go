package instance

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file compares and combines the fields of objects, by the rules of a JSON merge patch: maps are merged, and any
// other value is replaced whole.

// mergePatch changes a stored object, provided that it is still as it was read, and overwrites it with the answer.
func mergePatch(ctx context.Context, c client.Client, obj *unstructured.Unstructured, patch map[string]any) error {
	precondition := map[string]any{"metadata": map[string]any{"resourceVersion": obj.GetResourceVersion()}}
	text, err := json.Marshal(merged(patch, precondition))
	if err != nil {
		return err
	}
	return c.Patch(ctx, obj, client.RawPatch(types.MergePatchType, text))
}

// annotationPatch returns the patch that sets an annotation, or removes it if value is nil.
func annotationPatch(key string, value *string) map[string]any {
	return map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}}
}

// merged returns base with the fields of overlay. It changes neither.
func merged(base, overlay map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, base)
	for key, value := range overlay {
		if fields, isMap := value.(map[string]any); isMap {
			inner, _ := base[key].(map[string]any)
			value = merged(inner, fields)
		}
		result[key] = value
	}
	return result
}

// undoOf returns the patch that gives the fields of patch their values in obj again. It is empty if patch changes nothing.
func undoOf(patch, obj map[string]any) map[string]any {
	undo := map[string]any{}
	for key, value := range patch {
		fields, isMap := value.(map[string]any)
		inner, hasMap := obj[key].(map[string]any)
		// Others may add labels and annotations meanwhile, so those maps are never removed whole.
		if isMap && (hasMap || key == "labels" || key == "annotations") {
			if innerUndo := undoOf(fields, inner); len(innerUndo) > 0 {
				undo[key] = innerUndo
			}
		} else if !reflect.DeepEqual(value, obj[key]) {
			undo[key] = obj[key]
		}
	}
	return undo
}

// without returns the fields of patch that obj does not set.
func without(patch, obj map[string]any) map[string]any {
	rest := map[string]any{}
	for key, value := range patch {
		fields, isMap := value.(map[string]any)
		inner, hasMap := obj[key].(map[string]any)
		if isMap && hasMap {
			rest[key] = without(fields, inner)
		} else if obj[key] == nil {
			rest[key] = value
		}
	}
	return rest
}
