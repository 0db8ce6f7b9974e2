package children

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
)

var (
	secretKind  = schema.GroupKind{Kind: "Secret"}
	serviceKind = schema.GroupKind{Kind: "Service"}
)

// toUnstructured returns a copy of obj with exactly the fields that would be sent to the server.
func toUnstructured(obj client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &u.Object); err != nil {
		return nil, err
	}
	u.SetGroupVersionKind(gvk)
	return u, nil
}

// desiredFields returns the fields that a reconciler asks for by passing child to Apply. Those are all
// that are not null, except the status and the metadata other than name, namespace, labels and annotations.
func desiredFields(child client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	desired, err := toUnstructured(child, gvk)
	if err != nil {
		return nil, err
	}
	labels := desired.GetLabels()
	annotations := desired.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, recordPrefix) })

	delete(desired.Object, "metadata")
	delete(desired.Object, "status")
	desired.SetName(child.GetName())
	desired.SetNamespace(child.GetNamespace())
	if len(labels) > 0 {
		desired.SetLabels(labels)
	}
	if len(annotations) > 0 {
		desired.SetAnnotations(annotations)
	}
	dropNulls(desired.Object)

	switch gvk.GroupKind() {
	case secretKind:
		err = moveStringDataToData(desired)
	case serviceKind:
		dropZeroTargetPorts(desired)
	}
	return desired, err
}

// moveStringDataToData does what the server would do. The server never returns stringData, so a Secret
// that asked for it would never compare equal.
func moveStringDataToData(secret *unstructured.Unstructured) error {
	stringData, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	if err != nil {
		// The error itself is left out, because it quotes the value.
		return fmt.Errorf("the stringData of Secret %q may hold only strings", secret.GetName())
	}
	delete(secret.Object, "stringData")
	for key, value := range stringData {
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		if err := unstructured.SetNestedField(secret.Object, encoded, "data", key); err != nil {
			return fmt.Errorf("the data of Secret %q is not a map", secret.GetName())
		}
	}
	return nil
}

// dropZeroTargetPorts removes each targetPort of 0, which is how Go encodes one that is not set.
func dropZeroTargetPorts(service *unstructured.Unstructured) {
	field, _, _ := unstructured.NestedFieldNoCopy(service.Object, "spec", "ports")
	ports, _ := field.([]any)
	for _, item := range ports {
		if port, ok := item.(map[string]any); ok && port["targetPort"] == int64(0) {
			delete(port, "targetPort")
		}
	}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			} else {
				dropNulls(field)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// isSubset reports whether a stored JSON value has everything that a desired one has. A stored map may have
// more fields, such as defaults, but a stored list may not have more items.
func isSubset(desired, stored any) bool {
	switch desired := desired.(type) {
	case map[string]any:
		storedFields, isMap := stored.(map[string]any)
		for key, value := range desired {
			if !isSubset(value, storedFields[key]) {
				return false
			}
		}
		return isMap || stored == nil // The server may drop an empty map.
	case []any:
		storedItems, isList := stored.([]any)
		if len(storedItems) != len(desired) {
			return false
		}
		for i, value := range desired {
			if !isSubset(value, storedItems[i]) {
				return false
			}
		}
		return isList || stored == nil // The server may drop an empty list.
	default:
		return reflect.DeepEqual(desired, stored)
	}
}
