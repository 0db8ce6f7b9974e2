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
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Form is the Go representation in which objects are cached.
type Form int

// These are the three forms that controller-runtime's clients know.
const (
	Typed        Form = iota // a struct that is registered in the scheme
	Unstructured             // *unstructured.Unstructured
	Metadata                 // *metav1.PartialObjectMetadata
)

// A Kind identifies an informer. The same GroupVersionKind in two forms needs two informers.
type Kind struct {
	schema.GroupVersionKind
	Form Form
	// Labels and Namespace restrict an informer that Bindery runs for its own use.
	Labels    string
	Namespace string
	// AllTenants exempts such an informer from Limits.IncludesCluster.
	AllTenants bool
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
	// An ordinary object with a field named Items would pass for a list.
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
	default:
		return Typed
	}
}

// isBuiltIn reports whether the kind is one of Kubernetes' own, whose schema no export can change.
func (k Kind) isBuiltIn() bool {
	return clientgoscheme.Scheme.Recognizes(k.GroupVersionKind)
}

// An objectFactory returns an empty object, and the pointer into which its JSON is decoded.
type objectFactory func() (obj client.Object, target any)

func (k Kind) factory(scheme *runtime.Scheme) (objectFactory, error) {
	switch k.Form {
	case Unstructured:
		return newUnstructured, nil
	case Metadata:
		return newMetadata, nil
	}
	prototype, err := scheme.New(k.GroupVersionKind)
	if _, isObject := prototype.(client.Object); err != nil || !isObject {
		return nil, fmt.Errorf("the scheme has no type for %s; list its AddToScheme function in Config.AddToScheme", k)
	}
	structType := reflect.TypeOf(prototype).Elem()
	return func() (client.Object, any) {
		obj, _ := reflect.TypeAssert[client.Object](reflect.New(structType))
		return obj, obj
	}, nil
}

func newUnstructured() (client.Object, any) {
	obj := &unstructured.Unstructured{}
	return obj, &obj.Object
}

func newMetadata() (client.Object, any) {
	obj := &metav1.PartialObjectMetadata{}
	return obj, obj
}

// transform returns the function that prepares each object for the cache. It sets the object's kind.
func (k Kind) transform() func(client.Object) {
	// All objects share these two strings, which saves memory.
	shared := metav1.TypeMeta{APIVersion: k.GroupVersion().String(), Kind: k.Kind}
	return func(obj client.Object) {
		if typeMeta, ok := obj.GetObjectKind().(*metav1.TypeMeta); ok {
			*typeMeta = shared
		} else {
			obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		}
	}
}
