package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BlueprintRevision is one version of a Blueprint, as it was accepted. Bindery writes it.
// Deleting one retires that version: instances that pin it are left as they are.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Blueprint",type=string,JSONPath=`.spec.blueprint`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type BlueprintRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec cannot be changed.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a revision cannot be changed"
	Spec BlueprintRevisionSpec `json:"spec"`
}

// BlueprintRevisionSpec is a copy of a Blueprint's spec.
type BlueprintRevisionSpec struct {
	// Blueprint is the name of the Blueprint.
	// +kubebuilder:validation:MaxLength=63
	Blueprint string `json:"blueprint"`
	// Version is the Blueprint's spec.version.
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// Backend is the backend that was chosen for this version. The version stays there when more backends are added.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Backend string `json:"backend,omitempty"`
	// Definition is the Blueprint's spec as JSON. It is a string so that the rule against changes covers all of it.
	// +kubebuilder:validation:MaxLength=524288
	Definition string `json:"definition"`
}

// BlueprintRevisionList is a list of BlueprintRevisions.
//
// +kubebuilder:object:root=true
type BlueprintRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []BlueprintRevision `json:"items"`
}
