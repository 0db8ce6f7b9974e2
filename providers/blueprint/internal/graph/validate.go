package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// Admit does to an instance what the server would, but for validation rules: it fills in defaults, and checks it.
func (g *Graph) DefaultAndValidate(instance *unstructured.Unstructured) error {
	if instance.GroupVersionKind() != g.Kind {
		return fmt.Errorf("it is a %s of %s, and not a %s of %s", instance.GetKind(), instance.GetAPIVersion(), g.Kind.Kind, g.Kind.GroupVersion())
	}
	root := g.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema
	if unknown := fill("", instance.Object, root); len(unknown) > 0 {
		return fmt.Errorf("%s: there is no such field", slices.Min(unknown))
	}
	var rules spec.Schema
	text, err := json.Marshal(root)
	return cmp.Or(err, json.Unmarshal(text, &rules), validate.AgainstSchema(&rules, instance.Object, strfmt.Default))
}

// fill sets defaults at and below the fields of value, and returns the paths of those that the schema does not have.
func fill(at string, value any, s *props) (unknown []string) {
	if items, _ := value.([]any); s.Items != nil && s.Items.Schema != nil {
		for _, item := range items {
			unknown = append(unknown, fill(at+"[*]", item, s.Items.Schema)...)
		}
	}
	fields, isObject := value.(map[string]any)
	if !isObject {
		return unknown
	}
	for name, field := range s.Properties {
		if _, set := fields[name]; !set && field.Default != nil {
			var filled any
			_ = json.Unmarshal(field.Default.Raw, &filled) // It was read from JSON.
			fields[name] = filled
		}
	}
	for name, inner := range fields {
		field, known := s.Properties[name]
		if !known && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			field, known = *s.AdditionalProperties.Schema, true
		}
		if path := strings.TrimPrefix(at+"."+name, "."); known {
			unknown = append(unknown, fill(path, inner, &field)...)
		} else if at != "" && s.XPreserveUnknownFields == nil && s.AdditionalProperties == nil {
			unknown = append(unknown, path)
		}
	}
	return unknown
}
