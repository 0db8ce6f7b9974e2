package children

import (
	"encoding/json"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// SchemasOf returns the Schemas of an ApplySet for the kinds that CRDs define. It returns nil if there are no CRDs.
func SchemasOf(crds []*apiextensionsv1.CustomResourceDefinition) (managedfields.TypeConverter, error) {
	models := map[string]*spec.Schema{}
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
				continue
			}
			// The two Go types for a schema have the same JSON.
			text, err := json.Marshal(version.Schema.OpenAPIV3Schema)
			model := &spec.Schema{}
			if err := errors.Join(err, json.Unmarshal(text, model)); err != nil {
				return nil, fmt.Errorf("%s: %w", crd.Name, err)
			}
			delete(model.Properties, "metadata") // A CRD does not describe it, so it is merged like an unknown field.
			model.AddExtension("x-kubernetes-group-version-kind", []any{
				map[string]any{"group": crd.Spec.Group, "version": version.Name, "kind": crd.Spec.Names.Kind},
			})
			models[crd.Spec.Group+"."+version.Name+"."+crd.Spec.Names.Kind] = model
		}
	}
	if len(models) == 0 {
		return nil, nil
	}
	const preserveUnknownFields = true
	return managedfields.NewTypeConverter(models, preserveUnknownFields)
}
