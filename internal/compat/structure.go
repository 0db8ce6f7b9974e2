package compat

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

type schema = apiextensionsv1.JSONSchemaProps

// anything is the schema of a value that is kept and not checked.
var anything = &schema{XPreserveUnknownFields: new(true), Nullable: true}

type comparison struct{ breaks []Break }

func (c *comparison) add(at Path, hurts func(any) bool, format string, args ...any) {
	c.breaks = append(c.breaks, Break{Path: at, Reason: fmt.Sprintf(format, args...), hurts: hurts})
}

// unsure is for a change whose effect only the server can tell.
func (c *comparison) unsure(at Path, format string, args ...any) {
	c.breaks = append(c.breaks, Break{Path: at, Reason: fmt.Sprintf(format, args...), Unsure: true})
}

func (c *comparison) node(at Path, from, to *schema) {
	if before, after := typeOf(from), typeOf(to); !widens(before, after) {
		c.add(at, refusedBy(schema{Type: to.Type, Nullable: true}), "the type changes from %s to %s", before, after)
		return
	}
	if from.Nullable && !to.Nullable && len(at) > 0 {
		c.add(at, func(value any) bool { return value == nil }, "null is no longer allowed")
	}
	c.values(at, from, to)
	c.fields(at, from, to)
	if from.Items != nil && to.Items != nil && from.Items.Schema != nil && to.Items.Schema != nil {
		c.node(at.to(eachItem), from.Items.Schema, to.Items.Schema)
	}
}

const anyType, intOrString = "any", "integer or string"

func typeOf(s *schema) string {
	if s.XIntOrString {
		return intOrString
	}
	return cmp.Or(s.Type, anyType)
}

func widens(from, to string) bool {
	return from == to || to == anyType || from == "integer" && to == "number" || to == intOrString && (from == "integer" || from == "string")
}

// others returns the schema of the fields that s does not name, or nil if they are dropped.
func others(s *schema) *schema {
	switch {
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return s.AdditionalProperties.Schema
	case s.AdditionalProperties != nil && s.AdditionalProperties.Allows, ptr.Deref(s.XPreserveUnknownFields, false):
		return anything
	}
	return nil
}

func (c *comparison) fields(at Path, from, to *schema) {
	field := func(s *schema, name string) *schema {
		if found, ok := s.Properties[name]; ok {
			return &found
		}
		// The server keeps these whether or not a schema names them.
		if kept := map[string]string{"apiVersion": "string", "kind": "string", "metadata": "object"}[name]; kept != "" && (len(at) == 0 || s.XEmbeddedResource) {
			return &schema{Type: kept}
		}
		if len(at) == 1 && at[0] == "metadata" {
			return &schema{Type: "string"}
		}
		return others(s)
	}
	for _, name := range sets.List(sets.KeySet(from.Properties).Union(sets.KeySet(to.Properties))) {
		switch before, after := field(from, name), field(to, name); {
		case before == nil:
		case after == nil:
			c.add(at.to(name), nil, "the field is removed")
		default:
			c.node(at.to(name), before, after)
		}
	}
	switch before, after := others(from), others(to); {
	case before == nil || after == anything:
	case after == nil:
		c.add(at, func(value any) bool {
			fields, _ := value.(map[string]any)
			return slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(name string) bool { return field(to, name) == nil })
		}, "fields that the schema does not name are no longer kept")
	default:
		c.node(at.to(eachValue), before, after)
	}
	for _, name := range to.Required {
		// A default is filled in whenever an object is read.
		switch {
		case to.Properties[name].Default != nil:
		case from.Properties[name].Default != nil:
			c.unsure(at, "the required field %s loses its default", at.to(name))
		case !slices.Contains(from.Required, name):
			c.add(at, refusedBy(schema{Required: []string{name}, Nullable: true}), "the field %s is now required", at.to(name))
		}
	}
}
