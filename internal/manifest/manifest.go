package manifest

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An Object is a Kubernetes object that was read from a file.
type Object struct {
	*unstructured.Unstructured
	// Source is the "file:line" at which the object's document starts.
	Source string

	position position
}

// Read returns the Kubernetes objects in r. It skips empty documents, and replaces a List or an array by
// its items. Errors refer to r by name.
func Read(name string, r io.Reader) ([]Object, error) {
	var objects []Object
	err := documents(name, r, func(at position, content any) error {
		found, err := objectsIn(at, content)
		objects = append(objects, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// objectsIn returns the objects in the content of a document, or in one item of a list.
func objectsIn(at position, content any) ([]Object, error) {
	if content == nil {
		return nil, nil
	}
	if items, ok := content.([]any); ok {
		return objectsInList(at, items)
	}

	fields, _ := content.(map[string]any)
	obj := &unstructured.Unstructured{Object: fields}
	if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
		return nil, fmt.Errorf("%s: not a Kubernetes object; it needs apiVersion and kind", at.source)
	}
	items, hasItems := fields["items"].([]any)
	if hasItems && strings.HasSuffix(obj.GetKind(), "List") {
		return objectsInList(at.child(".items"), items)
	}
	return []Object{{Unstructured: obj, Source: at.source, position: at}}, nil
}

func objectsInList(at position, items []any) ([]Object, error) {
	var objects []Object
	for i, item := range items {
		found, err := objectsIn(at.child(fmt.Sprintf("[%d]", i)), item)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}
