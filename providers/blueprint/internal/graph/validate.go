package graph

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// DefaultAndValidate sets the defaults of an instance and checks it against the schema, as an API server would.
// It does not evaluate x-kubernetes-validations.
func (g *Graph) DefaultAndValidate(instance *unstructured.Unstructured) error {
	if instance.GroupVersionKind() != g.Kind {
		return fmt.Errorf("it is a %s of %s, and not a %s of %s",
			instance.GetKind(), instance.GetAPIVersion(), g.Kind.Kind, g.Kind.GroupVersion())
	}
	if unknown := setDefaults("", instance.Object, g.rootSchema()); len(unknown) > 0 {
		return fmt.Errorf("%s: there is no such field", slices.Min(unknown))
	}

	// The validator has its own Go type for schemas, with the same JSON.
	text, err := json.Marshal(g.rootSchema())
	if err != nil {
		return err
	}
	var openAPISchema spec.Schema
	if err := json.Unmarshal(text, &openAPISchema); err != nil {
		return err
	}
	return validate.AgainstSchema(&openAPISchema, instance.Object, strfmt.Default)
}

// setDefaults sets the defaults inside value, in place and recursively.
// It returns the paths of the fields that the schema does not allow. path is empty for the root of an object.
func setDefaults(path string, value any, s *props) (unknown []string) {
	switch value := value.(type) {
	case []any:
		if s.Items == nil || s.Items.Schema == nil {
			return nil
		}
		for _, item := range value {
			unknown = append(unknown, setDefaults(path+"[*]", item, s.Items.Schema)...)
		}
		return unknown
	case map[string]any:
		return setObjectDefaults(path, value, s)
	default:
		return nil
	}
}

func setObjectDefaults(path string, object map[string]any, s *props) (unknown []string) {
	for name, property := range s.Properties {
		if _, isSet := object[name]; isSet || property.Default == nil {
			continue
		}
		var value any
		_ = json.Unmarshal(property.Default.Raw, &value) // The default was itself decoded from valid JSON.
		object[name] = value
	}

	// The root has apiVersion, kind and metadata, which the schema does not list.
	allowsUnknown := path == "" || s.XPreserveUnknownFields != nil || s.AdditionalProperties != nil
	for name, value := range object {
		fieldPath := strings.TrimPrefix(path+"."+name, ".")
		fieldSchema := schemaOfField(s, name)
		switch {
		case fieldSchema != nil:
			unknown = append(unknown, setDefaults(fieldPath, value, fieldSchema)...)
		case !allowsUnknown:
			unknown = append(unknown, fieldPath)
		}
	}
	return unknown
}

// schemaOfField returns the schema of one field of an object, or nil if there is none.
func schemaOfField(object *props, name string) *props {
	if property, ok := object.Properties[name]; ok {
		return &property
	}
	if object.AdditionalProperties != nil {
		return object.AdditionalProperties.Schema
	}
	return nil
}
