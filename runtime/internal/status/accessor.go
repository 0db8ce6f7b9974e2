package status

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Accessor reads and writes the status of objects of one Go type. It finds fields by their JSON names,
// so the type needs no methods for that.
type Accessor struct {
	// These are field indexes as reflect uses them, or nil if the type lacks the field. statusPath starts at
	// the object, and the other two start at the status.
	statusPath             []int
	conditionsPath         []int
	observedGenerationPath []int

	isUnstructured bool
	isBuiltIn      bool
}

// AccessorFor returns the Accessor for the Go type of obj.
func AccessorFor(obj client.Object, gvk schema.GroupVersionKind) Accessor {
	a := Accessor{isBuiltIn: clientgoscheme.Scheme.Recognizes(gvk)}
	if _, ok := obj.(*unstructured.Unstructured); ok {
		a.isUnstructured = true
		return a
	}
	status, ok := fieldByJSONName(reflect.TypeOf(obj), "status")
	if !ok {
		return a
	}
	a.statusPath = status.Index
	if field, ok := fieldByJSONName(status.Type, "conditions"); ok && isConditionSlice(field.Type) {
		a.conditionsPath = field.Index
	}
	if field, ok := fieldByJSONName(status.Type, "observedGeneration"); ok && indirect(field.Type).Kind() == reflect.Int64 {
		a.observedGenerationPath = field.Index
	}
	return a
}

// IsUnstructured reports whether the type is *unstructured.Unstructured, whose fields are not known in advance.
func (a Accessor) IsUnstructured() bool { return a.isUnstructured }

// CanManageReady reports whether the runtime can maintain a Ready condition on the type. The conditions of
// Kubernetes' own kinds belong to Kubernetes' own controllers.
func (a Accessor) CanManageReady() bool {
	if a.isBuiltIn {
		return false
	}
	return a.isUnstructured || a.conditionsPath != nil
}

// Equal reports whether two objects have the same status.
func (a Accessor) Equal(x, y client.Object) bool {
	return reflect.DeepEqual(a.statusOf(x), a.statusOf(y))
}

// statusOf returns a pointer to the status of obj, or nil if it has none.
func (a Accessor) statusOf(obj client.Object) any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		if status := u.Object["status"]; status != nil {
			return &status
		}
		return nil
	}
	if a.statusPath == nil {
		return nil
	}
	status, err := reflect.ValueOf(obj).Elem().FieldByIndexErr(a.statusPath)
	if err != nil {
		return nil
	}
	return status.Addr().Interface()
}

func (a Accessor) setObservedGeneration(obj client.Object, generation int64) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		ensureUnstructuredStatus(u)["observedGeneration"] = generation
		return
	}
	if a.observedGenerationPath != nil {
		path := slices.Concat(a.statusPath, a.observedGenerationPath)
		settableField(reflect.ValueOf(obj).Elem(), path).SetInt(generation)
	}
}

func ensureUnstructuredStatus(u *unstructured.Unstructured) map[string]any {
	status, ok := u.Object["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
		u.Object["status"] = status
	}
	return status
}

// fieldByJSONName finds a field of a struct, or of a struct that is inlined in it.
func fieldByJSONName(t reflect.Type, name string) (reflect.StructField, bool) {
	t = indirect(t)
	if t.Kind() != reflect.Struct {
		return reflect.StructField{}, false
	}
	for field := range t.Fields() {
		jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if jsonName == name && field.IsExported() {
			return field, true
		}
		if isInlined := jsonName == "" && field.Anonymous; !isInlined {
			continue
		}
		if inner, ok := fieldByJSONName(field.Type, name); ok {
			inner.Index = slices.Concat(field.Index, inner.Index)
			return inner, true
		}
	}
	return reflect.StructField{}, false
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// settableField follows a path of field indexes, and allocates each nil pointer on the way.
func settableField(v reflect.Value, path []int) reflect.Value {
	for _, i := range path {
		v = v.Field(i)
		if v.Kind() != reflect.Pointer {
			continue
		}
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	return v
}
