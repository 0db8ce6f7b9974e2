// Package v1alpha1 is the API with which a provider offers an existing operator's API to tenants.
//
// +kubebuilder:object:generate=true
// +groupName=sync.bindery.dev
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of SyncedResource.
var GroupVersion = schema.GroupVersion{Group: "sync.bindery.dev", Version: "v1alpha1"}

// CRDs holds the generated definition.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers SyncedResource.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &SyncedResource{}, &SyncedResourceList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// ExportLabel marks an APIExport of SyncedResources. Set it to "true" on an existing export to let them use that.
	ExportLabel = "sync.bindery.dev/export"
	// AcceptAnnotation on a SyncedResource has the status.held.id of the findings that may be published.
	AcceptAnnotation = "sync.bindery.dev/accept"
	// SyncedCondition is Bindery's own condition on a tenant's object. It is true if the backend has the current spec.
	SyncedCondition = "sync.bindery.dev/Synced"
)
