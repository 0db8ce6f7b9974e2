package cache

import (
	"maps"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "sigs.k8s.io/json"
)

// A packedObject is an unstructured object as JSON, which takes a fraction of the memory of its maps.
// The other fields are those that the Store needs without decoding it.
type packedObject struct {
	text            []byte
	kind            unique.Handle[schema.GroupVersionKind]
	namespace       string
	name            string
	uid             types.UID
	resourceVersion string
	labels          packedLabels
}

// pack returns the packed form of obj, which was decoded from text.
func pack(obj *unstructured.Unstructured, text []byte) *packedObject {
	return &packedObject{
		text:            slices.Clone(text),
		kind:            unique.Make(obj.GroupVersionKind()),
		namespace:       obj.GetNamespace(),
		name:            obj.GetName(),
		uid:             obj.GetUID(),
		resourceVersion: obj.GetResourceVersion(),
		labels:          packLabels(obj.GetLabels()),
	}
}

func (p *packedObject) unpack() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	_ = kjson.UnmarshalCaseSensitivePreserveInts(p.text, &obj.Object) // The same call has succeeded before.
	// The items in a list of a built-in kind do not say what they are.
	obj.SetGroupVersionKind(p.kind.Value())
	return obj
}

func (p *packedObject) GetNamespace() string       { return p.namespace }
func (p *packedObject) GetName() string            { return p.name }
func (p *packedObject) GetUID() types.UID          { return p.uid }
func (p *packedObject) GetResourceVersion() string { return p.resourceVersion }

// packedLabels implements labels.Labels without a map, which would be larger than a small object.
type packedLabels []packedLabel

type packedLabel struct {
	key   unique.Handle[string]
	value string
}

func packLabels(byKey map[string]string) packedLabels {
	packed := make(packedLabels, 0, len(byKey))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		packed = append(packed, packedLabel{key: unique.Make(key), value: byKey[key]})
	}
	return packed
}

func (l packedLabels) Lookup(key string) (value string, exists bool) {
	for _, label := range l {
		if label.key.Value() == key {
			return label.value, true
		}
	}
	return "", false
}

func (l packedLabels) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

func (l packedLabels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
