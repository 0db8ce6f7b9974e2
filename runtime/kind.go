package runtime

import (
	"errors"
	"fmt"
	"reflect"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// kindsOf returns the kind of each of the empty objects in Owns or OwnsIn.
func (m *Manager) kindsOf(objects []client.Object) ([]cache.Kind, error) {
	var kinds []cache.Kind
	for _, obj := range objects {
		if obj == nil {
			return nil, errors.New("one of the objects is nil")
		}
		kind, err := cache.KindOf(obj, m.scheme)
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

// kindOf returns an empty T and its kind. given is the Kind field of a Controller or Webhook, which is
// required for an unstructured T, and must agree with any other.
func kindOf[T client.Object](scheme *kruntime.Scheme, given schema.GroupVersionKind) (client.Object, cache.Kind, error) {
	goType := reflect.TypeFor[T]()
	if goType.Kind() != reflect.Pointer {
		return nil, cache.Kind{}, fmt.Errorf(
			"%s is not a pointer to a struct; use the Go type of the kind, or *unstructured.Unstructured", goType)
	}
	empty, _ := reflect.TypeAssert[T](reflect.New(goType.Elem()))
	empty.GetObjectKind().SetGroupVersionKind(given)

	givenIsComplete := given.Kind != "" && given.Version != ""
	if cache.FormOf(empty) != cache.Typed && !givenIsComplete {
		return nil, cache.Kind{}, fmt.Errorf("%s does not say what it holds; set Kind, with its version", goType)
	}
	kind, err := cache.KindOf(empty, scheme)
	if err != nil {
		return nil, cache.Kind{}, err
	}
	if !given.Empty() && given != kind.GroupVersionKind {
		return nil, cache.Kind{}, fmt.Errorf("%s is not of the kind %s; leave Kind out", goType, given)
	}
	return empty, kind, nil
}
