package compat

import (
	"slices"

	apiservercel "k8s.io/apiserver/pkg/cel"
)

// An operand is what the old and the new schema say about a value that a CEL rule reads.
type operand struct {
	// name is the same for two operands only if they are the same value.
	name string
	at   Path
	// from is nil if the old schema prunes the value, so that it can only be the new schema's default.
	from *schema
	to   *schema
	// isSet is whether stored objects have the value, once the server has filled in the new defaults.
	isSet truth
}

// field returns a field of the operand, given its name in CEL. It returns false if nothing is known about it.
func (o operand) field(celName string) (operand, bool) {
	name, isValid := apiservercel.Unescape(celName)
	// The server keeps the fields of metadata, whatever the schemas list.
	if o.isSet != alwaysTrue || o.from == nil || !isValid || name == "metadata" {
		return operand{}, false
	}
	// The default of an object can hold fields and values that the old schema does not allow.
	if hasOtherDefault(o.from, o.to) {
		return operand{}, false
	}
	field := operand{
		name: o.name + "." + celName,
		at:   o.at.child(name),
		from: fieldSchema(o.at, o.from, name),
		to:   fieldSchema(o.at, o.to, name),
	}
	if field.to == nil {
		return operand{}, false
	}

	// To CEL, a field that is null is not set.
	mayBeNull := field.from != nil && field.from.Nullable
	hasDefault := o.to.Properties[name].Default != nil
	wasRequired := slices.Contains(o.from.Required, name)
	switch {
	case field.from == nil && !hasDefault:
		field.isSet = alwaysFalse
	case (hasDefault || wasRequired) && !mayBeNull:
		field.isSet = alwaysTrue
	}
	return field, true
}

// item returns any one item of the operand, under a name. It returns false unless the operand is a list.
func (o operand) item(name string) (operand, bool) {
	if o.isSet != alwaysTrue || o.from == nil || hasOtherDefault(o.from, o.to) {
		return operand{}, false
	}
	item := operand{name: name, at: o.at.child(eachItem), from: itemSchema(o.from), to: itemSchema(o.to), isSet: alwaysTrue}
	if item.from == nil || item.to == nil || item.from.Nullable {
		return operand{}, false
	}
	return item, true
}

// cannotBe reports whether the operand is set, and is certain to be another value than text.
func (o operand) cannotBe(text string) bool {
	if o.isSet != alwaysTrue {
		return false
	}
	var values []any
	if o.from != nil {
		values = decodeValues(o.from.Enum...)
		if len(values) == 0 {
			return false
		}
	}
	if o.to.Default != nil {
		values = append(values, decodeValues(*o.to.Default)...)
	}
	return !slices.Contains(values, any(text))
}

// hasOtherDefault reports whether the new schema has a default that the old one does not have.
func hasOtherDefault(from, to *schema) bool {
	if to.Default == nil {
		return false
	}
	return from.Default == nil || !slices.Equal(from.Default.Raw, to.Default.Raw)
}
