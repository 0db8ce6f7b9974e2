package compat

import (
	"maps"
	"slices"
	"strings"
)

// A Path selects values in an object. Each step is a field name, eachItem or eachValue.
type Path []string

const (
	// eachItem is the step to every item of a list.
	eachItem = "[*]"
	// eachValue is the step to every value of a map.
	eachValue = "{*}"
)

// String returns a form such as "spec.ports[*].name" or "spec.labels.*".
func (p Path) String() string {
	return strings.NewReplacer("."+eachItem, eachItem, "."+eachValue, ".*").Replace(strings.Join(p, "."))
}

// lastField returns the end of the path from its last field name on, such as "ports[*]".
func (p Path) lastField() string {
	for i, step := range slices.Backward(p) {
		if step != eachItem && step != eachValue {
			return p[i:].String()
		}
	}
	return p.String()
}

// child returns a new path with one more step.
func (p Path) child(step string) Path {
	return append(slices.Clip(p), step)
}

// anyValue reports whether test is true of any value that the path selects in root.
func (p Path) anyValue(root any, test func(any) bool) bool {
	if len(p) == 0 {
		return test(root)
	}
	for _, value := range selectStep(root, p[0]) {
		if p[1:].anyValue(value, test) {
			return true
		}
	}
	return false
}

func selectStep(value any, step string) []any {
	if step == eachItem {
		items, _ := value.([]any)
		return items
	}
	fields, _ := value.(map[string]any)
	if step == eachValue {
		return slices.Collect(maps.Values(fields))
	}
	if field, found := fields[step]; found {
		return []any{field}
	}
	return nil
}
