package mapping

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubernetescel "k8s.io/apiserver/pkg/cel"
)

// hideField removes a field from a schema, in place, with all that would refuse an object for lacking it. The backend
// still checks its copy against the rules that are removed.
func hideField(s *props, field path) error {
	name := field[0]
	s.XValidations = slices.DeleteFunc(s.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return mentions(rule.Rule+" "+rule.MessageExpression+" "+rule.FieldPath, field)
	})
	dropAlternatives(s, field)
	if err := hideInValues(s, field); err != nil {
		return err
	}

	if name == everyItem {
		if s.Items == nil || s.Items.Schema == nil {
			return nil
		}
		if len(field) == 2 && slices.Contains(s.XListMapKeys, field[1]) {
			return errors.New("it tells the items of its list apart, so it cannot be hidden")
		}
		return hideField(s.Items.Schema, field[1:])
	}
	if name == everyValue && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		return hideField(s.AdditionalProperties.Schema, field[1:])
	}
	if len(field) == 1 {
		delete(s.Properties, name)
		s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
		s.MinProperties = nil
		return nil
	}
	property, exists := s.Properties[name]
	if !exists {
		return nil // The field is inside an object that allows any, or that is hidden itself.
	}
	err := hideField(&property, field[1:])
	s.Properties[name] = property
	return err
}

// mentions reports whether CEL source may read a field. It errs towards yes: any rule that selects the field's name counts.
func mentions(source string, field path) bool {
	name := field[len(field)-1]
	escaped, _ := kubernetescel.Escape(name) // Kubernetes writes a name such as "namespace" or "a-b" differently in CEL.
	names := regexp.QuoteMeta(name) + "|" + regexp.QuoteMeta(cmp.Or(escaped, name))
	return regexp.MustCompile(`[.?'"](` + names + `)(\W|$)`).MatchString(source)
}

// dropAlternatives removes each of allOf, anyOf, oneOf and not that says something about a field.
func dropAlternatives(s *props, field path) {
	saysSomething := func(alternative props) bool {
		text, _ := json.Marshal(alternative) // It was decoded from JSON.
		return bytes.Contains(text, []byte(strconv.Quote(field[len(field)-1])))
	}
	s.AllOf = slices.DeleteFunc(s.AllOf, saysSomething)
	if slices.ContainsFunc(s.AnyOf, saysSomething) {
		s.AnyOf = nil
	}
	if slices.ContainsFunc(s.OneOf, saysSomething) {
		s.OneOf = nil
	}
	if s.Not != nil && saysSomething(*s.Not) {
		s.Not = nil
	}
}

// hideInValues removes a field from the default and the example of the object that holds it.
func hideInValues(s *props, field path) error {
	s.Example = nil
	if s.Default == nil {
		return nil
	}
	var value any
	if err := utiljson.Unmarshal(s.Default.Raw, &value); err != nil {
		return err
	}
	field.remove(value)
	text, err := json.Marshal(value)
	s.Default = &apiextensionsv1.JSON{Raw: text}
	return err
}

// mirrorStatus makes the status of a schema fit for a copy of the backend's status, plus Bindery's own condition.
// The backend has validated that status. Checking it again could only keep the tenant from seeing it.
func mirrorStatus(root *props) {
	status, exists := root.Properties["status"]
	if !exists {
		status = props{Type: "object", XPreserveUnknownFields: root.XPreserveUnknownFields}
	}
	dropValidations(&status)
	addConditionFields(&status)

	if root.Properties == nil {
		root.Properties = map[string]props{}
	}
	root.Properties["status"] = status
	root.Required = slices.DeleteFunc(root.Required, func(name string) bool { return name == "status" })
	// With the status subresource, a server refuses these at the root.
	root.AllOf, root.AnyOf, root.OneOf, root.Not = nil, nil, nil, nil
}

// dropValidations keeps only what gives a schema its shape, in place and recursively.
func dropValidations(s *props) {
	*s = props{
		Type:                   s.Type,
		Description:            s.Description,
		Nullable:               s.Nullable,
		Default:                s.Default,
		Properties:             s.Properties,
		AdditionalProperties:   s.AdditionalProperties,
		Items:                  s.Items,
		XIntOrString:           s.XIntOrString,
		XPreserveUnknownFields: s.XPreserveUnknownFields,
		XEmbeddedResource:      s.XEmbeddedResource,
	}
	for name, property := range s.Properties {
		dropValidations(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		dropValidations(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		dropValidations(s.AdditionalProperties.Schema)
	}
}

// conditionFields has the type of each field of a metav1.Condition.
var conditionFields = map[string]string{
	"type": "string", "status": "string", "reason": "string", "message": "string",
	"lastTransitionTime": "string", "observedGeneration": "integer",
}

// addConditionFields adds what status.conditions lacks to hold a metav1.Condition, unless it has another shape.
func addConditionFields(status *props) {
	if status.Type != "object" || status.AdditionalProperties != nil {
		return
	}
	conditions, exists := status.Properties["conditions"]
	if !exists {
		item := &props{Type: "object", XPreserveUnknownFields: status.XPreserveUnknownFields}
		conditions = props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: item}}
	}
	item := conditionSchema(conditions)
	if item == nil {
		return
	}

	if item.Properties == nil {
		item.Properties = map[string]props{}
	}
	for name, fieldType := range conditionFields {
		if _, exists := item.Properties[name]; !exists {
			item.Properties[name] = props{Type: fieldType}
		}
	}
	if status.Properties == nil {
		status.Properties = map[string]props{}
	}
	status.Properties["conditions"] = conditions
}

// conditionSchema returns the schema of one condition, or nil if conditions is not a list of objects.
func conditionSchema(conditions props) *props {
	if conditions.Items == nil || conditions.Items.Schema == nil {
		return nil
	}
	if item := conditions.Items.Schema; item.Type == "object" && item.AdditionalProperties == nil {
		return item
	}
	return nil
}

// CanHoldCondition reports whether objects of a tenants' schema can have Bindery's own condition.
func CanHoldCondition(root *props) bool {
	item := conditionSchema(root.Properties["status"].Properties["conditions"])
	for name, fieldType := range conditionFields {
		if item == nil || item.Properties[name].Type != fieldType {
			return false
		}
	}
	return true
}
