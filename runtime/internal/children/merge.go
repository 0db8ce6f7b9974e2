package children

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

var (
	builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(clientgoscheme.Scheme) })

	// errUnmergeable stands for the library's errors, which can quote values.
	errUnmergeable = errors.New("a field has another type than in the stored object")
)

// typedPair gives two objects one schema. Those of Kubernetes' own kinds know
// the keys of lists, such as a container's name. For any other, a list is one value.
func typedPair(live, want *unstructured.Unstructured) (liveValue, wantValue *typed.TypedValue, err error) {
	converters := []managedfields.TypeConverter{managedfields.NewDeducedTypeConverter()}
	if gvk := want.GroupVersionKind(); clientgoscheme.Scheme.Recognizes(gvk) && gvk.GroupKind() != secretKind && gvk.Kind != "ConfigMap" {
		converters = []managedfields.TypeConverter{builtInSchemas(), converters[0]}
	}
	for _, converter := range converters {
		if wantValue, err = converter.ObjectToTyped(want); err == nil {
			if liveValue, err = converter.ObjectToTyped(live, typed.AllowDuplicates); err == nil {
				return liveValue, wantValue, nil
			}
		}
	}
	return nil, nil, errUnmergeable
}

// merge returns live with the fields of want, and without those that were asked for
// last time, are not now, and belong to nobody else. It also returns the paths of want.
func merge(live, want *unstructured.Unstructured, lastPaths, manager string) (merged *unstructured.Unstructured, paths string, _ error) {
	liveValue, wantValue, err := typedPair(live, want)
	if err != nil {
		return nil, "", err
	}
	asked, errAsked := wantValue.ToFieldSet()
	result, errMerge := liveValue.Merge(wantValue)
	if errAsked != nil || errMerge != nil {
		return nil, "", errUnmergeable
	}
	// A tenant can damage the record. Nothing is removed then.
	if last := (&fieldpath.Set{}); lastPaths != "" && last.FromJSON(strings.NewReader(lastPaths)) == nil {
		if dropped := withParents(last).Difference(withParents(asked)).Difference(keptForOthers(live, manager)); !dropped.Empty() {
			result = result.RemoveItems(dropped)
		}
	}
	content, ok := result.AsValue().Unstructured().(map[string]any)
	text, err := asked.Leaves().ToJSON()
	if !ok || err != nil {
		return nil, "", errUnmergeable
	}
	return (&unstructured.Unstructured{Object: content}).DeepCopy(), string(text), nil
}

// withParents adds what holds each field, and the keys of the list items on the way.
// So a struct that is no longer asked for goes with its defaults, and an item that stays keeps its name.
func withParents(fields *fieldpath.Set) *fieldpath.Set {
	all := fieldpath.NewSet()
	for path := range fields.All() {
		for i, step := range path {
			all.Insert(path[:i+1].Copy())
			if step.Key != nil {
				for _, key := range *step.Key {
					all.Insert(append(path[:i+1].Copy(), fieldpath.PathElement{FieldName: &key.Name}))
				}
			}
		}
	}
	return all
}

func keptForOthers(live *unstructured.Unstructured, manager string) *fieldpath.Set {
	// kcp writes into these two without a manager.
	kept := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "labels"), fieldpath.MakePathOrDie("metadata", "annotations"))
	for _, entry := range live.GetManagedFields() {
		if owned := (&fieldpath.Set{}); entry.Manager != manager && entry.FieldsV1 != nil && owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil {
			kept = kept.Union(owned)
		}
	}
	return withParents(kept)
}
