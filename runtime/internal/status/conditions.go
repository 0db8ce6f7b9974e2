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

// kstatus takes an object with a true Stalled for failed, and one with a false Ready for in progress.
const readyType, stalledType = "Ready", "Stalled"

// isConditionList accepts metav1.Condition, and look-alikes such as kcp's own.
func isConditionList(t reflect.Type) bool {
	if t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Struct {
		return false
	}
	conditionType, hasType := fieldNamed(t.Elem(), "type")
	_, hasStatus := fieldNamed(t.Elem(), "status")
	return hasType && hasStatus && conditionType.Type.Kind() == reflect.String
}

// A list is the conditions of an object, as a slice of any type.
type list struct {
	items reflect.Value
	store func(reflect.Value)
}

// list does not change obj until store is called.
func (s Accessor) list(obj client.Object) list {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		status, _ := u.Object["status"].(map[string]any)
		items := reflect.ValueOf(status["conditions"])
		if items.Kind() != reflect.Slice {
			items = reflect.ValueOf([]any{})
		}
		return list{items, func(items reflect.Value) { unstructuredStatus(u)["conditions"] = items.Interface() }}
	}
	root, path := reflect.ValueOf(obj).Elem(), slices.Concat(s.status, s.conditions)
	items, err := root.FieldByIndexErr(path)
	if err != nil {
		items = reflect.Zero(root.Type().FieldByIndex(path).Type)
	}
	return list{items, func(items reflect.Value) { reach(root, path).Set(items) }}
}

func unstructuredStatus(u *unstructured.Unstructured) map[string]any {
	status, ok := u.Object["status"].(map[string]any)
	if !ok {
		status = map[string]any{}
		u.Object["status"] = status
	}
	return status
}

func (l list) ready() (metav1.Condition, int) { return l.find(readyType) }

// find returns a condition and its position, which is -1 if there is none.
func (l list) find(conditionType string) (metav1.Condition, int) {
	for i := range l.items.Len() {
		if condition := l.read(i); condition.Type == conditionType {
			return condition, i
		}
	}
	return metav1.Condition{}, -1
}

func (l list) read(i int) (condition metav1.Condition) {
	if standard, ok := reflect.TypeAssert[metav1.Condition](l.items.Index(i)); ok {
		return standard
	}
	// What cannot be read is not a Ready condition.
	if data, err := json.Marshal(l.items.Index(i).Interface()); err == nil {
		_ = json.Unmarshal(data, &condition)
	}
	return condition
}

// without returns a copy of the conditions, less the one at i if that is not -1.
func (l list) without(i int) reflect.Value {
	rest := reflect.MakeSlice(l.items.Type(), 0, l.items.Len()+1)
	for n := range l.items.Len() {
		if n != i {
			rest = reflect.Append(rest, l.items.Index(n))
		}
	}
	return rest
}

// put writes condition over the one at from, whose other fields stay, and moves
// it to position to. A from of -1 adds it, and a to of -1 puts it last.
func (l list) put(condition metav1.Condition, from, to int) error {
	entry, err := l.entry(condition, from)
	if err != nil {
		return err
	}
	items := reflect.Append(l.without(from), entry)
	for i, swap := items.Len()-1, reflect.Swapper(items.Interface()); to >= 0 && i > to; i-- {
		swap(i, i-1)
	}
	l.store(items)
	return nil
}

func (l list) entry(condition metav1.Condition, from int) (reflect.Value, error) {
	elem := l.items.Type().Elem()
	if elem == reflect.TypeFor[metav1.Condition]() {
		return reflect.ValueOf(condition), nil
	}
	fields := map[string]any{}
	if from >= 0 {
		if err := convert(l.items.Index(from).Interface(), &fields); err != nil {
			return reflect.Value{}, err
		}
	}
	ours, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&condition)
	if err != nil {
		return reflect.Value{}, err
	}
	maps.Copy(fields, ours)
	entry := reflect.New(elem)
	return entry.Elem(), convert(fields, entry.Interface())
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, into)
}

func (s Accessor) setObservedGeneration(obj client.Object, generation int64) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		unstructuredStatus(u)["observedGeneration"] = generation
	} else if s.observedGeneration != nil {
		reach(reflect.ValueOf(obj).Elem(), slices.Concat(s.status, s.observedGeneration)).SetInt(generation)
	}
}
