// Package offline makes the checks on a Blueprint that kcp makes when it is applied and when its API is published.
package offline

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// Check compiles a Blueprint from a file, and returns its mistakes. crds define the custom kinds of its resources.
func Check(obj *unstructured.Unstructured, crds ...*apiextensionsv1.CustomResourceDefinition) (*graph.Graph, []*expr.Error) {
	if obj.GetAPIVersion() != v1alpha1.GroupVersion.String() {
		return nil, Mistakes(expr.Errorf("apiVersion", "it must be %s", v1alpha1.GroupVersion))
	}
	if obj.GetKind() != "Blueprint" {
		return nil, Mistakes(expr.Errorf("kind", "it is %q, and must be Blueprint", obj.GetKind()))
	}

	var b v1alpha1.Blueprint
	if err := DecodeStrict(obj.Object, &b); err != nil {
		// The schema names the item of a list whose type is wrong, which the decoder does not.
		if mistakes := checkAgainstSchema(obj); len(mistakes) > 0 && Mistakes(err)[0].Field == "" {
			return nil, mistakes
		}
		return nil, Mistakes(err)
	}
	// The compiler's messages are clearer than a server's, so it goes first.
	g, err := graph.Compile(b.Name, b.Spec, crds...)
	if err != nil {
		return nil, Mistakes(err)
	}

	b.Namespace = "" // kubectl ignores it for a cluster-scoped kind.
	metadataErrs := apivalidation.ValidateObjectMeta(&b.ObjectMeta, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	return g, slices.Concat(fromFieldErrors(metadataErrs), checkAgainstSchema(obj), checkCRD(g))
}

// DecodeStrict decodes the fields of an object into a Go value, so that a misspelt field is an error.
func DecodeStrict(fields map[string]any, into any) error {
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	strictErrs, err := kjson.UnmarshalStrict(text, into)
	for i, strictErr := range strictErrs {
		if fieldErr, ok := errors.AsType[kjson.FieldError](strictErr); ok {
			strictErrs[i] = expr.Errorf(fieldErr.FieldPath(), "there is no such field")
		}
	}
	return errors.Join(append(strictErrs, err)...)
}

// Mistakes returns the parts of a joined error. A part that is about no field has an empty Field.
func Mistakes(err error) []*expr.Error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*expr.Error
		for _, part := range joined.Unwrap() {
			all = append(all, Mistakes(part)...)
		}
		return all
	}
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		return []*expr.Error{mistake}
	}
	if err != nil {
		return []*expr.Error{{Err: err}}
	}
	return nil
}

func fromFieldErrors(errs field.ErrorList) []*expr.Error {
	var mistakes []*expr.Error
	for _, err := range errs {
		// The value may be a whole schema, and a rule's compiler quotes its source on further lines.
		err.BadValue = field.OmitValueType{}
		firstLine, _, _ := strings.Cut(err.ErrorBody(), "\n")
		mistakes = append(mistakes, &expr.Error{Field: err.Field, Err: errors.New(firstLine)})
	}
	slices.SortStableFunc(mistakes, func(a, b *expr.Error) int { return strings.Compare(a.Field, b.Field) })
	return mistakes
}

var blueprintValidator = sync.OnceValues(func() (validation.SchemaValidator, error) {
	crds := publish.MustReadCRDs(v1alpha1.CRDs)
	index := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind == "Blueprint" })
	var schema apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		crds[index].Spec.Versions[0].Schema.OpenAPIV3Schema, &schema, nil)
	if err != nil {
		return nil, err
	}
	validator, _, err := validation.NewSchemaValidator(&schema)
	return validator, err
})

// checkAgainstSchema checks a Blueprint against the CRD of Blueprints.
func checkAgainstSchema(obj *unstructured.Unstructured) []*expr.Error {
	validator, err := blueprintValidator()
	if err != nil {
		return Mistakes(err)
	}
	return fromFieldErrors(validation.ValidateCustomResource(nil, withoutNulls(obj.Object), validator))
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

// checkCRD validates the API of the instances, with its rules, their cost, and its defaults.
func checkCRD(g *graph.Graph) []*expr.Error {
	defaulted := g.CRD.DeepCopy()
	apiextensionsv1.SetDefaults_CustomResourceDefinition(defaulted)
	var crd apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(defaulted, &crd, nil); err != nil {
		return Mistakes(err)
	}

	toBlueprint := strings.NewReplacer(
		"spec.validation.openAPIV3Schema.properties[spec]", g.SchemaField(),
		"spec.validation.openAPIV3Schema", g.SchemaField(),
		"spec.names", "spec.api",
		"spec.subresources", "spec.api",
		"spec.additionalPrinterColumns", "spec.api.additionalPrinterColumns",
		"JSONPath", "jsonPath",
	)
	mistakes := fromFieldErrors(crdvalidation.ValidateCustomResourceDefinition(context.Background(), &crd))
	for _, mistake := range mistakes {
		mistake.Field = toBlueprint.Replace(mistake.Field)
	}
	return mistakes
}
