// Package api holds the kinds that the end-to-end tests serve.
//
// +kubebuilder:object:generate=true
// +groupName=test.bindery.dev
// +versionName=v1
package api

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of both kinds.
var GroupVersion = schema.GroupVersion{Group: "test.bindery.dev", Version: "v1"}

// CRDs holds the generated definitions: Gadget, then Widget.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers both kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Widget{}, &WidgetList{}, &Gadget{}, &GadgetList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Widget is namespaced, and has conditions.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec         `json:"spec,omitempty"`
	Status WidgetStatus `json:"status,omitempty"`
}

// Hub marks v1 as the version that the others are converted to and from.
func (*Widget) Hub() {}

// Spec is that of both kinds.
type Spec struct {
	Value string `json:"value,omitempty"`
	// Period is any string to the server, so a tenant can store one that Go cannot read.
	Period *metav1.Duration `json:"period,omitempty"`
}

// WidgetStatus is what a test's reconciler writes.
type WidgetStatus struct {
	Echo               string             `json:"echo,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// WidgetList is a list of Widgets.
//
// +kubebuilder:object:root=true
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

// Gadget is cluster-scoped, and has no conditions.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec         `json:"spec,omitempty"`
	Status GadgetStatus `json:"status,omitempty"`
}

// GadgetStatus is what a test's reconciler writes.
type GadgetStatus struct {
	Echo string `json:"echo,omitempty"`
}

// GadgetList is a list of Gadgets.
//
// +kubebuilder:object:root=true
type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Gadget `json:"items"`
}
