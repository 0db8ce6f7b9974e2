package cache

import (
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxPartialAnnotation is the length to which the annotations of a partial object are cut. kubectl keeps a
// whole copy of an object in one.
const maxPartialAnnotation = 256

// An Item is an object from a Store. The zero value means that there is none.
type Item struct {
	// Object may be shared, and must not be modified.
	Object client.Object
	// IsPartial is true if Object has only its metadata, because its cluster is over the Store's Limit.
	IsPartial bool
}

// A storedObject is a client.Object or a *packedObject.
type storedObject interface {
	GetName() string
	GetNamespace() string
	GetUID() types.UID
	GetResourceVersion() string
}

// An entry is what a Store keeps for one object. The zero value means that there is none.
type entry struct {
	storedObject
	// size is the length of the JSON for what is kept.
	size      int32
	isPartial bool
}

// wholeEntry returns the entry for an object that was decoded from text. Without text, nothing is counted or packed.
func wholeEntry(obj client.Object, text []byte) entry {
	e := entry{storedObject: obj, size: int32(len(text))} //nolint:gosec // A server refuses objects of more than a few MB.
	if u, ok := obj.(*unstructured.Unstructured); ok && text != nil {
		e.storedObject = pack(u, text)
	}
	return e
}

// partialEntry returns an entry that has only the metadata of obj, in the same Go type.
func partialEntry(obj client.Object) entry {
	partial, _ := reflect.TypeAssert[client.Object](reflect.New(reflect.TypeOf(obj).Elem()))
	partial.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	partial.SetNamespace(obj.GetNamespace())
	partial.SetName(obj.GetName())
	partial.SetUID(obj.GetUID())
	partial.SetResourceVersion(obj.GetResourceVersion())
	partial.SetGeneration(obj.GetGeneration())
	partial.SetCreationTimestamp(obj.GetCreationTimestamp())
	partial.SetDeletionTimestamp(obj.GetDeletionTimestamp())
	partial.SetLabels(obj.GetLabels())
	partial.SetAnnotations(shortened(obj.GetAnnotations()))
	partial.SetOwnerReferences(obj.GetOwnerReferences())
	partial.SetFinalizers(obj.GetFinalizers())

	text, _ := json.Marshal(partial) // Metadata always encodes. A type that refuses its own zero value goes uncounted.
	e := wholeEntry(partial, text)
	e.isPartial = true
	return e
}

func shortened(annotations map[string]string) map[string]string {
	short := make(map[string]string, len(annotations))
	for key, value := range annotations {
		short[key] = strings.Clone(value[:min(len(value), maxPartialAnnotation)])
	}
	return short
}

func (e entry) exists() bool { return e.storedObject != nil }

func (e entry) key() client.ObjectKey {
	return client.ObjectKey{Namespace: e.GetNamespace(), Name: e.GetName()}
}

// object returns the entry's object, or nil. It decodes one that is packed.
func (e entry) object() client.Object {
	if packed, ok := e.storedObject.(*packedObject); ok {
		return packed.unpack()
	}
	obj, _ := e.storedObject.(client.Object)
	return obj
}

func (e entry) item() Item { return Item{Object: e.object(), IsPartial: e.isPartial} }

func (e entry) labels() labels.Labels {
	if packed, ok := e.storedObject.(*packedObject); ok {
		return packed.labels
	}
	return labels.Set(e.object().GetLabels())
}

// hasSameState compares the content as well as the resource version. After a schema change, the same
// resource version can come back with fields that the server pruned before.
func (e entry) hasSameState(other entry) bool {
	if !e.exists() || e.GetUID() != other.GetUID() || e.GetResourceVersion() != other.GetResourceVersion() {
		return false
	}
	if e == other || e.isPartial || other.isPartial {
		return true
	}
	return reflect.DeepEqual(e.storedObject, other.storedObject) || reflect.DeepEqual(e.object(), other.object())
}

func itemsOf(entries []entry) []Item {
	items := make([]Item, len(entries))
	for i, e := range entries {
		items[i] = e.item()
	}
	return items
}

func objectsOf(entries []entry) []client.Object {
	objects := make([]client.Object, len(entries))
	for i, e := range entries {
		objects[i] = e.object()
	}
	return objects
}
