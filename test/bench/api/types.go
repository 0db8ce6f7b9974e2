// Package api holds the kind that the benchmark reconciles.
//
// +kubebuilder:object:generate=true
// +groupName=bench.bindery.dev
// +versionName=v1
package api

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Export is the name of the APIExport and of its endpoint slice.
const Export = "bench"

// ObjectsPerTenant is the number of Widgets in each workspace.
const ObjectsPerTenant = 10

// GroupVersion is that of Widget.
var GroupVersion = schema.GroupVersion{Group: "bench.bindery.dev", Version: "v1"}

// CRDs holds the generated definition of Widget.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers Widget.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Widget is a small namespaced object.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WidgetSpec   `json:"spec,omitempty"`
	Status WidgetStatus `json:"status,omitempty"`
}

// WidgetSpec is what the load generator edits.
type WidgetSpec struct {
	// EditedAt is the time of the last edit, in nanoseconds since 1970.
	EditedAt int64 `json:"editedAt,omitempty"`
}

// WidgetStatus is what the writing workload stores.
type WidgetStatus struct {
	// Stamp names the run and the edit that were last reconciled.
	Stamp string `json:"stamp,omitempty"`
}

// WidgetList is a list of Widgets.
//
// +kubebuilder:object:root=true
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}
