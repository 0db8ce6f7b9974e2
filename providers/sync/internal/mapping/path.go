package mapping

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// These steps of a path stand for all items of a list, and for all values of a map.
const (
	everyItem  = "[*]"
	everyValue = "*"
)

// A path leads to a field, such as spec.users[*].name. Its last step is the name of a field.
type path []string

var stepPattern = regexp.MustCompile(`^([^.\[\]\s]+)((?:\[\*\])*)$`)

func parsePath(text string) (path, error) {
	// The key of a label or an annotation may have dots in it.
	for _, field := range []string{"labels", "annotations"} {
		if key, found := strings.CutPrefix(text, "metadata."+field+"."); found {
			return path{"metadata", field, key}, nil
		}
	}

	var steps path
	for part := range strings.SplitSeq(text, ".") {
		match := stepPattern.FindStringSubmatch(part)
		if match == nil || strings.HasSuffix(text, everyItem) || strings.HasSuffix(text, everyValue) {
			return nil, fmt.Errorf("%q is not the path of a field, such as spec.size or spec.users[*].name", text)
		}
		steps = append(steps, match[1])
		steps = append(steps, slices.Repeat([]string{everyItem}, len(match[2])/len(everyItem))...)
	}
	return steps, nil
}

func (p path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), "."+everyItem, everyItem)
}

func (p path) hasPrefix(prefix path) bool {
	matches := func(step, pattern string) bool { return step == pattern || pattern == everyValue }
	return len(p) >= len(prefix) && slices.EqualFunc(p[:len(prefix)], prefix, matches)
}

// remove removes the field from a JSON value, in place.
func (p path) remove(value any) {
	p.set(value, nil)
}

// set gives the field a copy of a value, in place, and creates the objects on the way. nil removes the field.
func (p path) set(value, to any) {
	if items, isList := value.([]any); isList && p[0] == everyItem {
		for _, item := range items {
			p[1:].set(item, to)
		}
	}
	fields, isObject := value.(map[string]any)
	if !isObject {
		return
	}

	name := p[0]
	switch {
	case name == everyValue:
		for _, field := range fields {
			p[1:].set(field, to)
		}
	case len(p) == 1 && to == nil:
		delete(fields, name)
	case len(p) == 1:
		fields[name] = kruntime.DeepCopyJSONValue(to)
	default:
		hasWildcard := slices.Contains(p, everyItem) || slices.Contains(p, everyValue)
		if fields[name] == nil && to != nil && !hasWildcard {
			fields[name] = map[string]any{}
		}
		p[1:].set(fields[name], to)
	}
}

// stringsIn returns all strings that the field has in a JSON value, at any depth.
func (p path) stringsIn(value any) []string {
	step, rest := everyValue, p
	if len(p) > 0 {
		step, rest = p[0], p[1:]
	}
	var found []string
	switch value := value.(type) {
	case string:
		if len(p) == 0 {
			found = append(found, value)
		}
	case []any:
		for _, item := range value {
			found = append(found, rest.stringsIn(item)...)
		}
	case map[string]any:
		for name, field := range value {
			if step == name || step == everyValue {
				found = append(found, rest.stringsIn(field)...)
			}
		}
	}
	return found
}

// schemaIn returns the schema of the field. It returns nil and true for a field of an object that allows any.
func (p path) schemaIn(s *props) (found *props, exists bool) {
	if len(p) == 0 {
		return s, true
	}
	if property, ok := s.Properties[p[0]]; ok {
		return p[1:].schemaIn(&property)
	}
	switch {
	case p[0] == everyItem && s.Items != nil && s.Items.Schema != nil:
		return p[1:].schemaIn(s.Items.Schema)
	case p[0] != everyItem && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return p[1:].schemaIn(s.AdditionalProperties.Schema)
	default:
		return nil, ptr.Deref(s.XPreserveUnknownFields, false)
	}
}
