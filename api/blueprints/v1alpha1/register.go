// Package v1alpha1 is the API with which an operator offers an application as a service.
//
// +kubebuilder:object:generate=true
// +groupName=blueprints.bindery.dev
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of Blueprint and BlueprintRevision.
var GroupVersion = schema.GroupVersion{Group: "blueprints.bindery.dev", Version: "v1alpha1"}

// CRDs holds the generated definitions.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers both kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Blueprint{}, &BlueprintList{}, &BlueprintRevision{}, &BlueprintRevisionList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// BlueprintLabel names the Blueprint of an APIExport or a BlueprintRevision.
	// An operator sets it on an existing export to let a Blueprint adopt that export.
	BlueprintLabel = "blueprints.bindery.dev/blueprint"
	// AllowBreakingAnnotation on a Blueprint names a version that may be published despite breaking changes.
	AllowBreakingAnnotation = "blueprints.bindery.dev/allow-breaking"
)
