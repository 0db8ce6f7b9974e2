package cache

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Form is the Go representation of a kind.
type Form int

// The forms that controller-runtime's clients know.
const (
	Typed Form = iota
	Unstructured
	Metadata
)

// A Kind is what one informer holds.
type Kind struct {
	schema.GroupVersionKind
	Form Form
	// Labels and Namespace narrow an informer that Bindery keeps for its own use.
	Labels, Namespace string
}

func (k Kind) String() string { return k.Kind + " (" + k.GroupVersion().String() + ")" }

// KindOf returns the kind of an object, or of the items of a list.
func KindOf(obj runtime.Object, scheme *runtime.Scheme) (Kind, error) {
	gvk, err := apiutil.GVKForObject(obj, scheme)
	if runtime.IsNotRegisteredError(err) {
		return Kind{}, fmt.Errorf("the type %T is not in the scheme; list its AddToScheme function in Config.AddToScheme", obj)
	}
	if err != nil {
		return Kind{}, err
	}
	if _, isObject := obj.(client.Object); !isObject && meta.IsListType(obj) {
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	}
	return Kind{GroupVersionKind: gvk, Form: FormOf(obj)}, nil
}

// FormOf returns the form of an object or a list.
func FormOf(obj runtime.Object) Form {
	switch obj.(type) {
	case runtime.Unstructured:
		return Unstructured
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return Metadata
	}
	return Typed
}

// factory returns a function that makes an empty object and the pointer to decode into.
func (k Kind) factory(scheme *runtime.Scheme) (func() (client.Object, any), error) {
	switch k.Form {
	case Unstructured:
		return func() (client.Object, any) {
			obj := &unstructured.Unstructured{}
			return obj, &obj.Object
		}, nil
	case Metadata:
		return func() (client.Object, any) {
			obj := &metav1.PartialObjectMetadata{}
			return obj, obj
		}, nil
	}
	blank, err := scheme.New(k.GroupVersionKind)
	if _, ok := blank.(client.Object); err != nil || !ok {
		return nil, fmt.Errorf("the scheme has no type for %s; list its AddToScheme function in Config.AddToScheme", k)
	}
	structType := reflect.TypeOf(blank).Elem()
	return func() (client.Object, any) {
		obj, _ := reflect.TypeAssert[client.Object](reflect.New(structType))
		return obj, obj
	}, nil
}

// trimmer returns what is done to an object on its way into the cache. Dropping
// managedFields loses nothing: a write without them leaves the server's alone.
func (k Kind) trimmer() func(client.Object) {
	shared := metav1.TypeMeta{APIVersion: k.GroupVersion().String(), Kind: k.Kind}
	return func(obj client.Object) {
		obj.SetManagedFields(nil)
		if typeMeta, ok := obj.GetObjectKind().(*metav1.TypeMeta); ok {
			*typeMeta = shared
		} else {
			obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		}
	}
}
