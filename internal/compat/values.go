package compat

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"k8s.io/utils/ptr"
)

// refusedBy asks the validator that the server uses.
func refusedBy(rule schema) func(any) bool {
	var converted spec.Schema
	text, err := json.Marshal(rule)
	if err != nil || json.Unmarshal(text, &converted) != nil {
		return nil
	}
	return func(value any) bool { return validate.AgainstSchema(&converted, value, strfmt.Default) != nil }
}

// values compares the rules for one value.
func (c *comparison) values(at Path, from, to *schema) {
	narrower := func(is bool, rule schema, format string, args ...any) {
		if is {
			c.add(at, refusedBy(rule), format, args...)
		}
	}
	if len(to.Enum) > 0 {
		dropped := sets.List(texts(from.Enum).Difference(texts(to.Enum)))
		narrower(len(from.Enum) == 0, schema{Enum: to.Enum}, "only %s are allowed now", strings.Join(sets.List(texts(to.Enum)), ", "))
		narrower(len(dropped) > 0, schema{Enum: to.Enum}, "the enum loses %s", strings.Join(dropped, ", "))
	}
	narrower(to.Pattern != "" && to.Pattern != from.Pattern, schema{Pattern: to.Pattern}, "the pattern is now %q", to.Pattern)
	narrower(narrowerFormat(from, to), formatRule(to), "the format is now %s", to.Format)
	narrower(to.MultipleOf != nil && (from.MultipleOf == nil || math.Mod(*from.MultipleOf, *to.MultipleOf) != 0),
		schema{MultipleOf: to.MultipleOf}, "it must now be a multiple of %v", ptr.Deref(to.MultipleOf, 0))
	narrower(above(to.Minimum, from.Minimum) || to.ExclusiveMinimum && !from.ExclusiveMinimum && ptr.Equal(to.Minimum, from.Minimum),
		schema{Minimum: to.Minimum, ExclusiveMinimum: to.ExclusiveMinimum}, "the minimum is now %v%s", ptr.Deref(to.Minimum, 0), exclusive(to.ExclusiveMinimum))
	narrower(below(to.Maximum, from.Maximum) || to.ExclusiveMaximum && !from.ExclusiveMaximum && ptr.Equal(to.Maximum, from.Maximum),
		schema{Maximum: to.Maximum, ExclusiveMaximum: to.ExclusiveMaximum}, "the maximum is now %v%s", ptr.Deref(to.Maximum, 0), exclusive(to.ExclusiveMaximum))
	for _, size := range []struct {
		name                           string
		fromMin, toMin, fromMax, toMax *int64
		min, max                       schema
	}{
		{"Length", from.MinLength, to.MinLength, from.MaxLength, to.MaxLength, schema{MinLength: to.MinLength}, schema{MaxLength: to.MaxLength}},
		{"Items", from.MinItems, to.MinItems, from.MaxItems, to.MaxItems, schema{MinItems: to.MinItems}, schema{MaxItems: to.MaxItems}},
		{"Properties", from.MinProperties, to.MinProperties, from.MaxProperties, to.MaxProperties, schema{MinProperties: to.MinProperties}, schema{MaxProperties: to.MaxProperties}},
	} {
		narrower(ptr.Deref(size.toMin, 0) > ptr.Deref(size.fromMin, 0), size.min, "min%s is now %d", size.name, ptr.Deref(size.toMin, 0))
		narrower(below(size.toMax, size.fromMax), size.max, "max%s is now %d", size.name, ptr.Deref(size.toMax, 0))
	}
	c.uniqueness(at, from, to)
	c.rules(at, from, to)
}

func above[T int64 | float64](next, old *T) bool { return next != nil && (old == nil || *next > *old) }
func below[T int64 | float64](next, old *T) bool { return next != nil && (old == nil || *next < *old) }

func exclusive(is bool) string { return map[bool]string{true: ", exclusive"}[is] }

func texts(values []apiextensionsv1.JSON) sets.Set[string] {
	found := sets.New[string]()
	for _, value := range values {
		found.Insert(string(value.Raw))
	}
	return found
}

func narrowerFormat(from, to *schema) bool {
	return to.Format != from.Format && !slices.Contains([]string{"", "int64", "double"}, to.Format)
}

func formatRule(to *schema) schema {
	if to.Format == "int32" {
		return schema{Minimum: new(float64(math.MinInt32)), Maximum: new(float64(math.MaxInt32))}
	}
	return schema{Type: to.Type, Format: to.Format}
}

func (c *comparison) uniqueness(at Path, from, to *schema) {
	switch before, after := ptr.Deref(from.XListType, "atomic"), ptr.Deref(to.XListType, "atomic"); {
	case after == "set" && before == "atomic":
		c.add(at, refusedBy(schema{UniqueItems: true}), "the items must now be unique")
	case after == "map" && (before != "map" || !sets.New(to.XListMapKeys...).HasAll(from.XListMapKeys...)):
		c.unsure(at, "the items must now be unique by %s", strings.Join(to.XListMapKeys, " and "))
	}
}

// rules takes each rule that is new, or worded anew, for a narrower one.
func (c *comparison) rules(at Path, from, to *schema) {
	for _, rule := range to.XValidations {
		if !slices.ContainsFunc(from.XValidations, func(old apiextensionsv1.ValidationRule) bool {
			return slices.Equal(strings.Fields(old.Rule), strings.Fields(rule.Rule))
		}) {
			c.unsure(at, "the validation rule %q is new", rule.Rule)
		}
	}
	if to.XEmbeddedResource && !from.XEmbeddedResource {
		c.unsure(at, "it must now be a Kubernetes object")
	}
	logic := func(s *schema) schema {
		if s.XIntOrString { // Its anyOf only spells that out.
			return schema{OneOf: s.OneOf, Not: s.Not}
		}
		return schema{AllOf: s.AllOf, AnyOf: s.AnyOf, OneOf: s.OneOf, Not: s.Not}
	}
	if after := logic(to); !reflect.DeepEqual(after, schema{}) && !reflect.DeepEqual(after, logic(from)) {
		c.add(at, refusedBy(after), "its allOf, anyOf, oneOf or not is new")
	}
}
