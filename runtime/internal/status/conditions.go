package status

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"
)

// notFound is the index of a condition that is not in the list.
const notFound = -1

// A conditionList is the status.conditions of one object. The slice can have any element type with the JSON
// fields of metav1.Condition, such as kcp's own condition type, or the maps of an unstructured object.
type conditionList struct {
	items reflect.Value
	// store replaces the slice in the object. It does not update items.
	store func(items reflect.Value)
}

// isConditionSlice reports whether t is a slice of structs that have the JSON fields "type" and "status".
func isConditionSlice(t reflect.Type) bool {
	if t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Struct {
		return false
	}
	typeField, hasType := fieldByJSONName(t.Elem(), "type")
	_, hasStatus := fieldByJSONName(t.Elem(), "status")
	return hasType && hasStatus && typeField.Type.Kind() == reflect.String
}

// conditionsOf returns the conditions of obj. It does not modify obj, not even to create a missing status.
func (a Accessor) conditionsOf(obj client.Object) conditionList {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return unstructuredConditions(u)
	}
	root := reflect.ValueOf(obj).Elem()
	path := slices.Concat(a.statusPath, a.conditionsPath)
	items, err := root.FieldByIndexErr(path)
	if err != nil {
		// The status is a nil pointer.
		items = reflect.Zero(root.Type().FieldByIndex(path).Type)
	}
	return conditionList{
		items: items,
		store: func(items reflect.Value) { settableField(root, path).Set(items) },
	}
}

func unstructuredConditions(u *unstructured.Unstructured) conditionList {
	status, _ := u.Object["status"].(map[string]any)
	items := reflect.ValueOf(status["conditions"])
	if items.Kind() != reflect.Slice {
		items = reflect.ValueOf([]any{})
	}
	return conditionList{
		items: items,
		store: func(items reflect.Value) { ensureUnstructuredStatus(u)["conditions"] = items.Interface() },
	}
}

// find returns the condition of a type and its index, or an empty condition and notFound.
func (l conditionList) find(conditionType string) (condition metav1.Condition, index int) {
	for i := range l.items.Len() {
		if candidate := l.at(i); candidate.Type == conditionType {
			return candidate, i
		}
	}
	return metav1.Condition{}, notFound
}

// at returns an element as a metav1.Condition. Fields that cannot be converted are left empty.
func (l conditionList) at(index int) metav1.Condition {
	element := l.items.Index(index)
	if standard, ok := reflect.TypeAssert[metav1.Condition](element); ok {
		return standard
	}
	var condition metav1.Condition
	if data, err := json.Marshal(element.Interface()); err == nil {
		_ = json.Unmarshal(data, &condition)
	}
	return condition
}

func (l conditionList) remove(index int) { l.store(l.copyWithout(index)) }

// set replaces the element at index, or adds one if index is notFound. It then moves the element to
// newIndex, or to the end if that is notFound. Keeping the stored order avoids a needless write.
func (l conditionList) set(condition metav1.Condition, index, newIndex int) error {
	element, err := l.toElement(condition, index)
	if err != nil {
		return err
	}
	items := reflect.Append(l.copyWithout(index), element)
	if newIndex != notFound {
		swap := reflect.Swapper(items.Interface())
		for i := items.Len() - 1; i > newIndex; i-- {
			swap(i, i-1)
		}
	}
	l.store(items)
	return nil
}

// copyWithout returns a new slice without the element at index, which may be notFound.
func (l conditionList) copyWithout(index int) reflect.Value {
	rest := reflect.MakeSlice(l.items.Type(), 0, l.items.Len()+1)
	for i := range l.items.Len() {
		if i != index {
			rest = reflect.Append(rest, l.items.Index(i))
		}
	}
	return rest
}

// toElement converts a condition to the slice's element type. Fields that metav1.Condition lacks are
// taken from the element at index, unless that is notFound.
func (l conditionList) toElement(condition metav1.Condition, index int) (reflect.Value, error) {
	elementType := l.items.Type().Elem()
	if elementType == reflect.TypeFor[metav1.Condition]() {
		return reflect.ValueOf(condition), nil
	}

	fields := map[string]any{}
	if index != notFound {
		if err := convertThroughJSON(l.items.Index(index).Interface(), &fields); err != nil {
			return reflect.Value{}, err
		}
	}
	standardFields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&condition)
	if err != nil {
		return reflect.Value{}, err
	}
	maps.Copy(fields, standardFields)

	element := reflect.New(elementType)
	return element.Elem(), convertThroughJSON(fields, element.Interface())
}

func convertThroughJSON(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}
