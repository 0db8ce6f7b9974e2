package kcpapi

import (
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An ExportID identifies an APIExport within one kcp installation.
type ExportID struct {
	// Cluster is the logical cluster of the provider workspace.
	Cluster logicalcluster.Name
	Name    string
}

// IDOf returns the ID of an APIExport that was read from kcp.
func IDOf(export metav1.Object) ExportID {
	return ExportID{Cluster: logicalcluster.From(export), Name: export.GetName()}
}

// RefersTo reports whether ref, which is part of an object in the export's own workspace, means this
// export and not one of the same name in another workspace.
func RefersTo(ref apisv1alpha1.ExportBindingReference, export metav1.Object) bool {
	if ref.Name != export.GetName() {
		return false
	}
	switch ref.Path {
	case "", PathOf(export).String(), logicalcluster.From(export).String():
		return true
	default:
		return false
	}
}

// ExportedResources returns the resources that an export offers.
func ExportedResources(export *apisv1alpha1.APIExport) []schema.GroupResource {
	var resources []schema.GroupResource
	for _, name := range export.Spec.LatestResourceSchemas {
		resources = append(resources, ResourceOfSchema(name))
	}
	return resources
}

// ResourceOfSchema returns the resource that an APIResourceSchema describes. kcp requires the schema's
// name to be "<prefix>.<plural>.<group>", with "core" for the empty group.
func ResourceOfSchema(schemaName string) schema.GroupResource {
	_, pluralAndGroup, _ := strings.Cut(schemaName, ".")
	return schema.ParseGroupResource(strings.TrimSuffix(pluralAndGroup, ".core"))
}
