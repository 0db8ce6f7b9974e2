// Package status compares and patches the status of any object, and keeps its Ready condition.
package status

import (
	"encoding/json"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Shape knows where a Go type keeps its status. It goes by JSON names, so the type needs no methods.
type Accessor struct {
	// Each is a path of field indexes, or nil: status from the object, the others from the status.
	status, conditions, observedGeneration []int
	unstructured, builtIn                  bool
}

// ShapeOf inspects the type of obj.
func AccessorFor(obj client.Object, gvk schema.GroupVersionKind) Accessor {
	// The conditions of Kubernetes' own kinds belong to its own controllers.
	shape := Accessor{builtIn: clientgoscheme.Scheme.Recognizes(gvk)}
	if _, shape.unstructured = obj.(*unstructured.Unstructured); shape.unstructured {
		return shape
	}
	status, ok := fieldNamed(reflect.TypeOf(obj), "status")
	if !ok {
		return shape
	}
	shape.status = status.Index
	if field, ok := fieldNamed(status.Type, "conditions"); ok && isConditionList(field.Type) {
		shape.conditions = field.Index
	}
	if field, ok := fieldNamed(status.Type, "observedGeneration"); ok && indirect(field.Type).Kind() == reflect.Int64 {
		shape.observedGeneration = field.Index
	}
	return shape
}

// MayHaveConditions is true of a type that has conditions, and of unstructured objects, whose schema is unknown.
func (s Accessor) MayHaveConditions() bool {
	return !s.builtIn && (s.unstructured || s.conditions != nil)
}

// Equal reports whether two objects have the same status.
func (s Accessor) Equal(a, b client.Object) bool { return reflect.DeepEqual(s.of(a), s.of(b)) }

// Patch returns the merge patch that turns before's status into after's, if the
// object is still at after's version, or nil if they would be stored alike.
func (s Accessor) Patch(before, after client.Object) (client.Patch, error) {
	if s.Equal(before, after) {
		return nil, nil
	}
	var documents [2][]byte
	for i, obj := range []client.Object{before, after} {
		status, err := json.Marshal(s.of(obj))
		if err != nil {
			return nil, err
		}
		if documents[i] = status; string(status) == "null" {
			documents[i] = []byte("{}")
		}
	}
	changes, err := jsonpatch.CreateMergePatch(documents[0], documents[1])
	if err != nil || string(changes) == "{}" {
		return nil, err
	}
	if s.of(before) == nil || reflect.ValueOf(s.of(before)).Elem().IsZero() {
		// There may be no stored status to merge into, and a required field that is zero has to be sent too.
		if changes, err = jsonpatch.MergeMergePatches(documents[1], changes); err != nil {
			return nil, err
		}
	}
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   json.RawMessage   `json:"status"`
	}{metav1.ObjectMeta{ResourceVersion: after.GetResourceVersion()}, changes})
	return client.RawPatch(types.MergePatchType, patch), err
}

// of returns a pointer to the status, or nil.
func (s Accessor) of(obj client.Object) any {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		if status := u.Object["status"]; status != nil {
			return &status
		}
		return nil
	}
	if s.status == nil {
		return nil
	}
	status, err := reflect.ValueOf(obj).Elem().FieldByIndexErr(s.status)
	if err != nil {
		return nil
	}
	return status.Addr().Interface()
}

// fieldNamed finds a field of a struct, or of one inlined in it, by its JSON name.
func fieldNamed(t reflect.Type, name string) (reflect.StructField, bool) {
	if t = indirect(t); t.Kind() != reflect.Struct {
		return reflect.StructField{}, false
	}
	for field := range t.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if tag == name && field.IsExported() {
			return field, true
		}
		if tag == "" && field.Anonymous {
			if inner, ok := fieldNamed(field.Type, name); ok {
				inner.Index = append(field.Index, inner.Index...)
				return inner, true
			}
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

// reach follows a path of fields, and fills in nil pointers on the way.
func reach(v reflect.Value, path []int) reflect.Value {
	for _, i := range path {
		if v = v.Field(i); v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
	}
	return v
}
