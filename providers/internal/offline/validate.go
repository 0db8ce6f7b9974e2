package offline

import (
	"context"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// Decode decodes an object that is meant to be of a CRD's kind, and returns what keeps it from that.
func Decode(obj *unstructured.Unstructured, crd *apiextensionsv1.CustomResourceDefinition, into any) []*expr.Error {
	if apiVersion := crd.Spec.Group + "/" + crd.Spec.Versions[0].Name; obj.GetAPIVersion() != apiVersion {
		return Mistakes(expr.Errorf("apiVersion", "it must be %s", apiVersion))
	}
	if obj.GetKind() != crd.Spec.Names.Kind {
		return Mistakes(expr.Errorf("kind", "it is %q, and must be %s", obj.GetKind(), crd.Spec.Names.Kind))
	}

	mistakes := Mistakes(DecodeStrict(obj.Object, into))
	// For a value of the wrong type, the decoder names no field. The schema does.
	if len(mistakes) > 0 && mistakes[0].Field == "" {
		if bySchema := Validate(obj, crd); len(bySchema) > 0 {
			return bySchema
		}
	}
	return mistakes
}

// Validate checks the metadata of a cluster-scoped object, and its other fields against the schema of its CRD.
func Validate(obj *unstructured.Unstructured, crd *apiextensionsv1.CustomResourceDefinition) []*expr.Error {
	var schema apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &schema, nil)
	if err != nil {
		return Mistakes(err)
	}
	validator, _, err := validation.NewSchemaValidator(&schema)
	if err != nil {
		return Mistakes(err)
	}

	metadata := obj.DeepCopy()
	metadata.SetNamespace("") // kubectl ignores it for a cluster-scoped kind.
	errs := apivalidation.ValidateObjectMetaAccessor(metadata, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	return fromFieldErrors(append(errs, validation.ValidateCustomResource(nil, withoutNulls(obj.Object), validator)...))
}

// withoutNulls drops the fields that are null, as a server does before it validates.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if field != nil {
				fields[key] = withoutNulls(field)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutNulls(item)
		}
		return items
	default:
		return value
	}
}

// ValidateCRD checks a CRD, with its rules, their cost, and its defaults.
func ValidateCRD(crd *apiextensionsv1.CustomResourceDefinition) []*expr.Error {
	defaulted := crd.DeepCopy()
	apiextensionsv1.SetDefaults_CustomResourceDefinition(defaulted)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(defaulted, &internal, nil); err != nil {
		return Mistakes(err)
	}
	return fromFieldErrors(crdvalidation.ValidateCustomResourceDefinition(context.Background(), &internal))
}
