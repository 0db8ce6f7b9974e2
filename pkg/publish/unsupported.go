package publish

import (
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// unsupportedFeatures returns a warning for each part of the CRDs that kcp cannot hold.
func unsupportedFeatures(crds []*apiextensionsv1.CustomResourceDefinition) []string {
	var warnings []string
	for _, crd := range crds {
		for _, warning := range append(droppedFromSchema(crd), droppedFromObjects(crd)...) {
			warnings = append(warnings, fmt.Sprintf("%s.%s %s", crd.Spec.Names.Plural, crd.Spec.Group, warning))
		}
	}
	return warnings
}

// droppedFromSchema describes the fields of a CRD that an APIResourceSchema does not have.
func droppedFromSchema(crd *apiextensionsv1.CustomResourceDefinition) []string {
	var warnings []string
	if crd.Spec.PreserveUnknownFields {
		warnings = append(warnings, "has spec.preserveUnknownFields, which kcp does not support, so unknown fields "+
			"are dropped; use x-kubernetes-preserve-unknown-fields")
	}
	for _, version := range crd.Spec.Versions {
		var paths []string
		for _, field := range version.SelectableFields {
			paths = append(paths, field.JSONPath)
		}
		if len(paths) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s has selectableFields, which kcp does not support, so a field selector cannot use %s",
				version.Name, terminal.Summarize(paths)))
		}
	}
	return warnings
}

// droppedFromObjects describes the fields that a version accepts and kcp does not store.
func droppedFromObjects(crd *apiextensionsv1.CustomResourceDefinition) []string {
	schema, err := schemaOf(crd)
	if err != nil {
		return nil // The caller reports an invalid CRD.
	}
	var warnings []string
	for _, version := range schema.Spec.Versions {
		fields, _ := compat.UnstoredFields(&schema.Spec, version) // schemaOf has just encoded the versions.
		if len(fields) > 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s has fields that the storage version lacks, and without a conversion webhook kcp drops them: %s",
				version.Name, terminal.Summarize(fields)))
		}
	}
	return warnings
}
