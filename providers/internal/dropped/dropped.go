// Package dropped finds the fields that a server has not stored. Blueprints and SyncedResources report them.
package dropped

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fields returns the paths of the fields that a rendered child has and the stored one lacks. A server drops a
// field that it does not know with no more than a warning.
func Fields(rendered, stored *unstructured.Unstructured) []string {
	var dropped []string
	for _, key := range slices.Sorted(maps.Keys(rendered.Object)) {
		isStoredAsGiven := key != "metadata" && key != "status" && key != "stringData"
		if isStoredAsGiven {
			dropped = appendDropped(dropped, key, rendered.Object[key], stored.Object[key])
		}
	}
	return dropped
}

func appendDropped(dropped []string, path string, rendered, stored any) []string {
	if stored == nil {
		if isEmpty(rendered) {
			return dropped
		}
		return append(dropped, path)
	}
	switch rendered := rendered.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(rendered)) {
			dropped = appendDropped(dropped, path+"."+key, rendered[key], fields[key])
		}
	case []any:
		// If somebody has added an item, the items cannot be paired by their index.
		if items, _ := stored.([]any); len(items) == len(rendered) {
			for i := range rendered {
				dropped = appendDropped(dropped, fmt.Sprintf("%s[%d]", path, i), rendered[i], items[i])
			}
		}
	}
	return dropped
}

// isEmpty reports whether a JSON value is one that a server may leave out although it knows the field.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), func(field any) bool { return !isEmpty(field) })
	case []any:
		return len(value) == 0
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}
