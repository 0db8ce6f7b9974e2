package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// Admit does to an instance what the server would, but for validation rules: it fills in defaults, and checks it.
func (g *Graph) Admit(instance *unstructured.Unstructured) error {
	if instance.GroupVersionKind() != g.Kind {
		return fmt.Errorf("it is a %s of %s, and not a %s of %s", instance.GetKind(), instance.GetAPIVersion(), g.Kind.Kind, g.Kind.GroupVersion())
	}
	root := g.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema
	if err := fill("", instance.Object, root); err != nil {
		return err
	}
	var rules spec.Schema
	text, err := json.Marshal(root)
	return cmp.Or(err, json.Unmarshal(text, &rules), validate.AgainstSchema(&rules, instance.Object, strfmt.Default))
}

// fill sets defaults at and below the fields of value, and refuses one that the schema does not have.
func fill(at string, value any, s *props) error {
	items, _ := value.([]any)
	for i, item := range items {
		if s.Items != nil {
			if err := fill(fmt.Sprintf("%s[%d]", at, i), item, s.Items.Schema); err != nil {
				return err
			}
		}
	}
	fields, isObject := value.(map[string]any)
	for name, field := range s.Properties {
		if isObject && fields[name] == nil && field.Default != nil {
			var filled any
			_ = json.Unmarshal(field.Default.Raw, &filled) // It was read from JSON.
			fields[name] = filled
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, known := s.Properties[name]
		if !known && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			field, known = *s.AdditionalProperties.Schema, true
		}
		path := strings.TrimPrefix(at+"."+name, ".")
		if known {
			if err := fill(path, fields[name], &field); err != nil {
				return err
			}
		} else if at != "" && s.XPreserveUnknownFields == nil && s.AdditionalProperties == nil {
			return fmt.Errorf("%s: there is no such field", path)
		}
	}
	return nil
}
