// Package untyped works with objects whose kind is known only at run time, as in Blueprints and SyncedResources.
package untyped

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewObject returns an empty object of a kind.
func NewObject(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

// NewList returns an empty list for objects of a kind.
func NewList(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// IsClusterScoped returns false for a kind that the client does not know. A request for that kind then says so.
func IsClusterScoped(c client.Client, obj client.Object) bool {
	namespaced, err := c.IsObjectNamespaced(obj)
	return err == nil && !namespaced
}
