package compat

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"k8s.io/utils/ptr"
)

// violates returns a function that reports whether a value fails a rule, according to the validator that
// the API server uses. It returns nil, which stands for every value, if the rule cannot be converted.
func violates(rule schema) func(any) bool {
	text, err := json.Marshal(rule)
	if err != nil {
		return nil
	}
	var converted spec.Schema
	if err := json.Unmarshal(text, &converted); err != nil {
		return nil
	}
	return func(value any) bool { return validate.AgainstSchema(&converted, value, strfmt.Default) != nil }
}

// compareValidations records each validation of the value at one path that has become stricter.
func (c *comparison) compareValidations(at Path, from, to *schema) {
	var stricter comparison
	stricter.compareEnum(at, from, to)
	stricter.comparePatternAndFormat(at, from, to)
	stricter.compareNumberLimits(at, from, to)
	stricter.compareSizeLimits(at, from, to)
	stricter.compareListType(at, from, to)
	stricter.compareCELRules(at, from, to)
	if to.XEmbeddedResource && !from.XEmbeddedResource {
		stricter.addUnsure(at, "embedded", "it must now be a Kubernetes object")
	}
	stricter.compareJunctors(at, from, to)

	// An enum lists every value that can be stored, so a validation that all of them pass is harmless.
	possible := decodeValues(from.Enum...)
	for _, b := range stricter.breaks {
		isHarmless := len(possible) > 0 && b.affectsValue != nil && !slices.ContainsFunc(possible, b.affectsValue)
		if !isHarmless {
			c.breaks = append(c.breaks, b)
		}
	}
}

// decodeValues returns the values of an enum or a default as they are in a stored object.
func decodeValues(encoded ...apiextensionsv1.JSON) []any {
	values := make([]any, len(encoded))
	for i, value := range encoded {
		_ = utiljson.Unmarshal(value.Raw, &values[i]) // It was decoded as JSON before. Only null has no text.
	}
	return values
}

func (c *comparison) compareEnum(at Path, from, to *schema) {
	if len(to.Enum) == 0 {
		return
	}
	rule := schema{Enum: to.Enum}
	allowed := enumValues(to)
	if len(from.Enum) == 0 {
		c.add(at, "enum", violates(rule), "it now allows only %s", strings.Join(sets.List(allowed), ", "))
		return
	}
	if dropped := enumValues(from).Difference(allowed); dropped.Len() > 0 {
		c.add(at, "narrowed", violates(rule), "the enum loses %s", strings.Join(sets.List(dropped), ", "))
	}
}

// enumValues returns the values of an enum as JSON.
func enumValues(s *schema) sets.Set[string] {
	values := sets.New[string]()
	for _, value := range s.Enum {
		values.Insert(string(value.Raw))
	}
	return values
}

func (c *comparison) comparePatternAndFormat(at Path, from, to *schema) {
	if to.Pattern != "" && to.Pattern != from.Pattern {
		c.add(at, "pattern", violates(schema{Pattern: to.Pattern}), "the pattern is now %q", to.Pattern)
	}
	if to.Format != from.Format && isChecked(to.Format) {
		c.add(at, "format", violates(formatRule(to)), "the format is now %s", to.Format)
	}
}

// isChecked reports whether a value can fail a format. The server ignores a format that it does not know.
func isChecked(format string) bool {
	return format == "int32" || format == "float" || strfmt.Default.ContainsName(format)
}

// formatRule returns a rule that checks only the format of s. It expresses int32 as a range.
func formatRule(s *schema) schema {
	if s.Format == "int32" {
		return schema{Minimum: new(float64(math.MinInt32)), Maximum: new(float64(math.MaxInt32))}
	}
	return schema{Type: s.Type, Format: s.Format}
}

func (c *comparison) compareNumberLimits(at Path, from, to *schema) {
	if to.MultipleOf != nil {
		isImplied := from.MultipleOf != nil && math.Mod(*from.MultipleOf, *to.MultipleOf) == 0
		if !isImplied {
			c.add(at, "multiple", violates(schema{MultipleOf: to.MultipleOf}), "it must now be a multiple of %v", *to.MultipleOf)
		}
	}

	excludesMinimum := to.ExclusiveMinimum && !from.ExclusiveMinimum && ptr.Equal(to.Minimum, from.Minimum)
	if isRaised(from.Minimum, to.Minimum) || excludesMinimum {
		rule := schema{Minimum: to.Minimum, ExclusiveMinimum: to.ExclusiveMinimum}
		c.add(at, "minimum", violates(rule), "the minimum is now %s", formatBound(to.Minimum, to.ExclusiveMinimum))
	}

	excludesMaximum := to.ExclusiveMaximum && !from.ExclusiveMaximum && ptr.Equal(to.Maximum, from.Maximum)
	if isLowered(from.Maximum, to.Maximum) || excludesMaximum {
		rule := schema{Maximum: to.Maximum, ExclusiveMaximum: to.ExclusiveMaximum}
		c.add(at, "maximum", violates(rule), "the maximum is now %s", formatBound(to.Maximum, to.ExclusiveMaximum))
	}
}

func formatBound(bound *float64, exclusive bool) string {
	text := fmt.Sprint(ptr.Deref(bound, 0))
	if exclusive {
		text += ", exclusive"
	}
	return text
}

func (c *comparison) compareSizeLimits(at Path, from, to *schema) {
	checkMin := func(keyword string, before, after *int64, rule schema) {
		if ptr.Deref(after, 0) > ptr.Deref(before, 0) {
			c.add(at, "size", violates(rule), "%s is now %d", keyword, ptr.Deref(after, 0))
		}
	}
	checkMax := func(keyword string, before, after *int64, rule schema) {
		if isLowered(before, after) {
			c.add(at, "size", violates(rule), "%s is now %d", keyword, *after)
		}
	}
	checkMin("minLength", impliedMinLength(from), to.MinLength, schema{MinLength: to.MinLength})
	checkMax("maxLength", from.MaxLength, to.MaxLength, schema{MaxLength: to.MaxLength})
	checkMin("minItems", from.MinItems, to.MinItems, schema{MinItems: to.MinItems})
	checkMax("maxItems", from.MaxItems, to.MaxItems, schema{MaxItems: to.MaxItems})
	checkMin("minProperties", from.MinProperties, to.MinProperties, schema{MinProperties: to.MinProperties})
	checkMax("maxProperties", from.MaxProperties, to.MaxProperties, schema{MaxProperties: to.MaxProperties})
}

// impliedMinLength returns the minLength of s, which is at least 1 if its pattern refuses the empty string.
func impliedMinLength(s *schema) *int64 {
	matchesEmpty, err := regexp.MatchString(s.Pattern, "")
	if err != nil || matchesEmpty {
		return s.MinLength
	}
	return new(max(1, ptr.Deref(s.MinLength, 0)))
}

// isRaised reports whether a lower bound is new, or higher than before.
func isRaised(before, after *float64) bool {
	return after != nil && (before == nil || *after > *before)
}

// isLowered reports whether an upper bound is new, or lower than before.
func isLowered[T int64 | float64](before, after *T) bool {
	return after != nil && (before == nil || *after < *before)
}

func (c *comparison) compareListType(at Path, from, to *schema) {
	before := ptr.Deref(from.XListType, "atomic")
	after := ptr.Deref(to.XListType, "atomic")
	if before == "atomic" && after == "set" {
		c.add(at, "unique", violates(schema{UniqueItems: true}), "the items must now be unique")
	}

	// Items that are unique by some keys are also unique by those and more.
	keepsKeys := before == "map" && sets.New(to.XListMapKeys...).HasAll(from.XListMapKeys...)
	if after == "map" && !keepsKeys {
		keys := strings.Join(to.XListMapKeys, " and ")
		c.addEvaluated(at, codeListKeys, violatesListKeys(to), "the items must now be unique by %s", keys)
	}
}

// compareJunctors compares allOf, anyOf, oneOf and not, which Kubernetes calls logical junctors.
func (c *comparison) compareJunctors(at Path, from, to *schema) {
	before, after := junctorsOf(from), junctorsOf(to)
	hasJunctors := !reflect.DeepEqual(after, schema{})
	if hasJunctors && !reflect.DeepEqual(after, before) {
		c.add(at, "junctor", violates(after), "its allOf, anyOf, oneOf or not is new")
		// The reason does not quote the junctors, but other ones must get another ID.
		text, _ := json.Marshal(after) // They were decoded from JSON.
		c.breaks[len(c.breaks)-1].values = []string{string(text)}
	}
}

func junctorsOf(s *schema) schema {
	if s.XIntOrString {
		// Here, allOf and anyOf only repeat that the value is an integer or a string.
		return schema{OneOf: s.OneOf, Not: s.Not}
	}
	return schema{AllOf: s.AllOf, AnyOf: s.AnyOf, OneOf: s.OneOf, Not: s.Not}
}
