package mapping

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// Warnings returns what is allowed and probably not meant, by the fields of the SyncedResource.
func (o *Offer) Warnings() []*expr.Error {
	var warnings []*expr.Error
	warn := func(field, format string, args ...any) {
		warnings = append(warnings, &expr.Error{Field: field, Err: fmt.Errorf(format, args...)})
	}
	for _, field := range o.namespaceReferences(nil, o.source) {
		warn("spec.source", "%q looks like a reference to another namespace, which could be another tenant's; hide or set it", field)
	}
	for i, field := range o.hidden {
		if o.isRequired(field) && !slices.ContainsFunc(o.assignments, func(a assignment) bool {
			return a.path.hasPrefix(field) || field.hasPrefix(a.path)
		}) {
			warn(fmt.Sprintf("spec.hide[%d]", i), "the backend requires %s, so set it too", field)
		}
	}
	if !CanHoldCondition(o.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema) {
		warn("spec.source", "its status cannot hold a list of conditions, so tenants see Bindery's errors only as events")
	}
	return warnings
}

// namespaceReferences returns the fields inside a schema that a tenant can write, and that are named after namespaces.
func (o *Offer) namespaceReferences(at path, s *props) []path {
	if s.Items != nil && s.Items.Schema != nil {
		return o.namespaceReferences(append(slices.Clip(at), everyItem), s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		return o.namespaceReferences(append(slices.Clip(at), everyValue), s.AdditionalProperties.Schema)
	}

	var found []path
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := append(slices.Clip(at), name)
		property := s.Properties[name]
		switch {
		case field[0] == "status" || field[0] == "metadata" || o.isHiddenOrSet(field):
		case strings.Contains(strings.ToLower(name), "namespace"):
			found = append(found, field)
		default:
			found = append(found, o.namespaceReferences(field, &property)...)
		}
	}
	return found
}

// isRequired reports whether the backend refuses an object that has a field's parent and lacks the field.
func (o *Offer) isRequired(field path) bool {
	name := field[len(field)-1]
	parent, _ := field[:len(field)-1].schemaIn(o.source)
	return field[0] != "status" && parent != nil && slices.Contains(parent.Required, name) && parent.Properties[name].Default == nil
}
