package children

import (
	"bytes"
	"errors"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

var (
	builtInConverter = sync.OnceValue(func() managedfields.TypeConverter {
		return applyconfigurations.NewTypeConverter(clientgoscheme.Scheme)
	})

	// errUnmergeable replaces the errors of structured-merge-diff, which can quote the values of a Secret.
	errUnmergeable = errors.New("a field has another type than in the stored object")
)

// merge returns live with the fields of desired. It also removes each field in previousPaths that is no
// longer desired, unless a field manager other than manager owns it. paths lists the fields of desired.
func (s *ApplySet) merge(
	live, desired *unstructured.Unstructured, previousPaths, manager string,
) (merged *unstructured.Unstructured, paths string, err error) {
	liveValue, desiredValue, err := s.toTypedValues(live, desired)
	if err != nil {
		return nil, "", err
	}
	desiredSet, err := desiredValue.ToFieldSet()
	if err != nil {
		return nil, "", errUnmergeable
	}
	result, err := liveValue.Merge(desiredValue)
	if err != nil {
		return nil, "", errUnmergeable
	}
	if obsolete := obsoleteFields(live, desiredSet, previousPaths, manager); !obsolete.Empty() {
		result = result.RemoveItems(obsolete)
	}

	content, ok := result.AsValue().Unstructured().(map[string]any)
	if !ok {
		return nil, "", errUnmergeable
	}
	pathsJSON, err := desiredSet.Leaves().ToJSON()
	if err != nil {
		return nil, "", errUnmergeable
	}
	// The result shares maps with live and desired.
	return (&unstructured.Unstructured{Object: content}).DeepCopy(), string(pathsJSON), nil
}

// toTypedValues converts both objects with the same schema: the first of convertersFor that fits both.
func (s *ApplySet) toTypedValues(live, desired *unstructured.Unstructured) (liveValue, desiredValue *typed.TypedValue, err error) {
	for _, converter := range s.convertersFor(desired.GroupVersionKind()) {
		desiredValue, err = converter.ObjectToTyped(desired)
		if err != nil {
			continue
		}
		liveValue, err = converter.ObjectToTyped(live, typed.AllowDuplicates)
		if err == nil {
			return liveValue, desiredValue, nil
		}
	}
	return nil, nil, errUnmergeable
}

// convertersFor returns the schemas to try for a kind. Those of Kubernetes' own kinds know the keys of
// lists, such as a container's name. The deduced schema fits any object, and treats a list as one value.
func (s *ApplySet) convertersFor(gvk schema.GroupVersionKind) []managedfields.TypeConverter {
	deduced := managedfields.NewDeducedTypeConverter()
	// Secrets and ConfigMaps have no lists, so they do not justify loading the large built-in schemas.
	hasNoLists := gvk.GroupKind() == secretKind || gvk.Kind == "ConfigMap"
	switch {
	case !hasNoLists && clientgoscheme.Scheme.Recognizes(gvk):
		return []managedfields.TypeConverter{builtInConverter(), deduced}
	case !hasNoLists && s.Schemas != nil:
		return []managedfields.TypeConverter{s.Schemas, deduced}
	default:
		return []managedfields.TypeConverter{deduced}
	}
}

// obsoleteFields returns the fields that were applied before, are not desired now, and have no other owner.
func obsoleteFields(live *unstructured.Unstructured, desired *fieldpath.Set, previousPaths, manager string) *fieldpath.Set {
	if previousPaths == "" {
		return fieldpath.NewSet()
	}
	previous := fieldpath.NewSet()
	if err := previous.FromJSON(strings.NewReader(previousPaths)); err != nil {
		return fieldpath.NewSet() // A tenant can damage the record. Nothing is removed then.
	}
	return withParents(previous).Difference(withParents(desired)).Difference(ownedByOthers(live, manager))
}

// withParents adds the parents of each field, and the key fields of each list item on the way. A struct
// that is no longer desired is thus removed with its defaults, and a list item that stays keeps its name.
func withParents(fields *fieldpath.Set) *fieldpath.Set {
	all := fieldpath.NewSet()
	for path := range fields.All() {
		for i, element := range path {
			parent := path[:i+1]
			all.Insert(parent.Copy())
			if element.Key == nil {
				continue
			}
			for _, keyField := range *element.Key {
				all.Insert(append(parent.Copy(), fieldpath.PathElement{FieldName: &keyField.Name}))
			}
		}
	}
	return all
}

// ownedByOthers returns the fields of live that belong to field managers other than manager.
func ownedByOthers(live *unstructured.Unstructured, manager string) *fieldpath.Set {
	// kcp adds labels and annotations without a field manager, so those two maps are never removed whole.
	owned := fieldpath.NewSet(
		fieldpath.MakePathOrDie("metadata", "labels"),
		fieldpath.MakePathOrDie("metadata", "annotations"),
	)
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == manager || entry.FieldsV1 == nil {
			continue
		}
		fields := fieldpath.NewSet()
		if err := fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err == nil {
			owned = owned.Union(fields)
		}
	}
	return withParents(owned)
}
