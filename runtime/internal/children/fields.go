package children

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
)

// recordPrefix starts the annotation in which a controller notes what it has asked
// for: a digest, a space, and the paths of the fields in the form of managedFields.
const recordPrefix = "fields.bindery.dev/"

// KeepKey is the annotation of a child that is never pruned.
const KeepAnnotation = "bindery.dev/keep"

var (
	secretKind  = schema.GroupKind{Kind: "Secret"}
	serviceKind = schema.GroupKind{Kind: "Service"}
)

// RecordKey is stored on children, so its results must never change.
func RecordKey(controller string) string {
	if key := recordPrefix + controller; len(validation.IsQualifiedName(key)) == 0 {
		return key
	}
	digest := sha256.Sum256([]byte(controller))
	return fmt.Sprintf("%s%x", recordPrefix, digest[:16])
}

// loose returns a copy of obj as the server would get it.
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

// wanted returns the fields that a child asks for.
func desiredFields(child client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	want, err := toUnstructured(child, gvk)
	if err != nil {
		return nil, err
	}
	labels, annotations := want.GetLabels(), want.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, recordPrefix) })
	delete(want.Object, "metadata")
	delete(want.Object, "status")
	want.SetName(child.GetName())
	want.SetNamespace(child.GetNamespace())
	if len(labels) > 0 {
		want.SetLabels(labels)
	}
	if len(annotations) > 0 {
		want.SetAnnotations(annotations)
	}
	dropNulls(want.Object)
	switch gvk.GroupKind() {
	case secretKind:
		err = foldStringData(want)
	case serviceKind:
		dropZeroTargets(want)
	}
	return want, err
}

// foldStringData does what the server does, which never shows stringData again.
func foldStringData(secret *unstructured.Unstructured) error {
	plain, _, err := unstructured.NestedStringMap(secret.Object, "stringData")
	if err != nil {
		return fmt.Errorf("the stringData of Secret %q may hold only strings", secret.GetName()) // The error itself quotes the value.
	}
	delete(secret.Object, "stringData")
	for key, value := range plain {
		if err := unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key); err != nil {
			return fmt.Errorf("the data of Secret %q is not a map", secret.GetName())
		}
	}
	return nil
}

// dropZeroTargets removes the targetPort that Go writes as 0 if it is left out.
func dropZeroTargets(service *unstructured.Unstructured) {
	found, _, _ := unstructured.NestedFieldNoCopy(service.Object, "spec", "ports")
	ports, _ := found.([]any)
	for _, port := range ports {
		if port, ok := port.(map[string]any); ok && port["targetPort"] == int64(0) {
			delete(port, "targetPort")
		}
	}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if dropNulls(inner); inner == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, inner := range value {
			dropNulls(inner)
		}
	}
}

// digestOf changes when what is asked for does. A Secret's values stay out of it: a digest lets a weak one be guessed.
func digestOf(want *unstructured.Unstructured) (string, error) {
	content := want.Object
	if data, ok := content["data"].(map[string]any); ok && want.GroupVersionKind().GroupKind() == secretKind {
		keys := map[string]bool{}
		for key := range data {
			keys[key] = true
		}
		content = maps.Clone(content)
		content["data"] = keys
	}
	text, err := json.Marshal(content)
	digest := sha256.Sum256(text)
	return fmt.Sprintf("%x", digest[:8]), err
}

// within reports whether live has all that want has. It may have more fields, such as defaults, but no more items.
func isSubset(want, live any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := live.(map[string]any)
		for key, value := range want {
			if !isSubset(value, fields[key]) {
				return false
			}
		}
		return ok || live == nil
	case []any:
		items, ok := live.([]any)
		if len(items) != len(want) {
			return false
		}
		for i, value := range want {
			if !isSubset(value, items[i]) {
				return false
			}
		}
		return ok || live == nil
	}
	return reflect.DeepEqual(want, live)
}
