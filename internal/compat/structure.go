package compat

import (
	"cmp"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

type schema = apiextensionsv1.JSONSchemaProps

// anySchema is the schema of a value that the server stores without validating it.
var anySchema = &schema{XPreserveUnknownFields: new(true), Nullable: true}

// These are the names, in messages, of the two types that OpenAPI has no word for.
const (
	anyType         = "any"
	intOrStringType = "integer or string"
)

// builtInFields has the types of the fields that the server keeps in a Kubernetes object, even if its
// schema does not list them.
var builtInFields = map[string]string{"apiVersion": "string", "kind": "string", "metadata": "object"}

// These are the values of Break.Code that other code looks for.
const (
	codeFieldRemoved = "field"
	codeRule         = "rule"
	codeListKeys     = "keys"
)

// A comparison collects the breaking changes between the schemas of two versions.
type comparison struct{ breaks []Break }

// add records a change. If affectsValue is nil, the change affects every value at the path. The code and args
// go into the ID of the change, and the format does not.
func (c *comparison) add(at Path, code string, affectsValue func(any) bool, format string, args ...any) {
	b := Break{Path: at, Code: code, Reason: fmt.Sprintf(format, args...), affectsValue: affectsValue}
	for _, arg := range args {
		if field, isPath := arg.(Path); isPath {
			arg = field.lastField() // A repeat of the change has another path.
		}
		b.values = append(b.values, fmt.Sprint(arg))
	}
	c.breaks = append(c.breaks, b)
}

// addEvaluated is like add, but a nil affectsValue means that only the server can tell which values are affected.
func (c *comparison) addEvaluated(at Path, code string, affectsValue func(any) bool, format string, args ...any) {
	c.add(at, code, affectsValue, format, args...)
	c.breaks[len(c.breaks)-1].Unsure = affectsValue == nil
}

// addUnsure records a change whose effect on a value only the server can tell.
func (c *comparison) addUnsure(at Path, code, format string, args ...any) {
	c.addEvaluated(at, code, nil, format, args...)
}

// compare compares the schemas at one path, and all below it.
func (c *comparison) compare(at Path, from, to *schema) {
	fromType, toType := typeOf(from), typeOf(to)
	if !typeIncludes(toType, fromType) {
		rule := schema{Type: to.Type, Nullable: true}
		c.add(at, "type", violates(rule), "the type changes from %s to %s", fromType, toType)
		return
	}
	if from.Nullable && !to.Nullable && len(at) > 0 {
		c.add(at, "nullable", isNull, "null is no longer allowed")
	}

	c.compareValidations(at, from, to)
	c.compareProperties(at, from, to)
	c.compareAdditionalProperties(at, from, to)
	c.compareRequired(at, from, to)
	if itemSchema(from) != nil && itemSchema(to) != nil {
		c.compare(at.child(eachItem), itemSchema(from), itemSchema(to))
	}
}

func (c *comparison) compareProperties(at Path, from, to *schema) {
	names := sets.KeySet(from.Properties).Union(sets.KeySet(to.Properties))
	for _, name := range sets.List(names) {
		before := fieldSchema(at, from, name)
		if before == nil {
			continue // No stored object has the field.
		}
		after := fieldSchema(at, to, name)
		if after == nil {
			c.add(at.child(name), codeFieldRemoved, nil, "the field is removed")
			continue
		}
		c.compare(at.child(name), before, after)
	}
}

func (c *comparison) compareAdditionalProperties(at Path, from, to *schema) {
	before, after := additionalSchema(from), additionalSchema(to)
	if before == nil || after == anySchema {
		return
	}
	if after != nil {
		c.compare(at.child(eachValue), before, after)
		return
	}

	hasPrunedField := func(value any) bool {
		fields, _ := value.(map[string]any)
		for name := range fields {
			if fieldSchema(at, to, name) == nil {
				return true
			}
		}
		return false
	}
	c.add(at, "pruned", hasPrunedField, "fields that the schema does not name are no longer kept")
}

func (c *comparison) compareRequired(at Path, from, to *schema) {
	for _, name := range to.Required {
		if to.Properties[name].Default != nil {
			continue // The server fills the default in whenever it reads an object.
		}
		if from.Properties[name].Default != nil {
			// A read shows the old default, so it cannot tell whether the field is stored.
			c.addUnsure(at, "default", "the required field %s loses its default", at.child(name))
			continue
		}
		if !slices.Contains(from.Required, name) {
			rule := schema{Required: []string{name}, Nullable: true}
			c.add(at, "required", violates(rule), "the field %s is now required", at.child(name))
		}
	}
}

// fieldSchema returns the schema of a field of the object at a path, or nil if the server prunes that field.
func fieldSchema(at Path, object *schema, name string) *schema {
	if listed, ok := object.Properties[name]; ok {
		return &listed
	}
	isKubernetesObject := len(at) == 0 || object.XEmbeddedResource
	if fieldType, ok := builtInFields[name]; ok && isKubernetesObject {
		return &schema{Type: fieldType}
	}
	// A CRD can list only name and generateName under metadata, and the server keeps both anyway.
	if len(at) == 1 && at[0] == "metadata" {
		return &schema{Type: "string"}
	}
	return additionalSchema(object)
}

// additionalSchema returns the schema of the fields that s does not list, or nil if the server prunes them.
func additionalSchema(s *schema) *schema {
	additional := s.AdditionalProperties
	if additional != nil && additional.Schema != nil {
		return additional.Schema
	}
	allowsAny := additional != nil && additional.Allows
	if allowsAny || ptr.Deref(s.XPreserveUnknownFields, false) {
		return anySchema
	}
	return nil
}

func itemSchema(s *schema) *schema {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

func typeOf(s *schema) string {
	if s.XIntOrString {
		return intOrStringType
	}
	return cmp.Or(s.Type, anyType)
}

// typeIncludes reports whether every value of the inner type is also one of the outer type.
func typeIncludes(outer, inner string) bool {
	switch outer {
	case inner, anyType:
		return true
	case "number":
		return inner == "integer"
	case intOrStringType:
		return inner == "integer" || inner == "string"
	default:
		return false
	}
}

func isNull(value any) bool { return value == nil }
