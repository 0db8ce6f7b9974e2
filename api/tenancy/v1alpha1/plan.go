package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Plan lists the APIBindings, namespaces and quotas that a Tenant's workspace gets.
// Only the operator should be able to write it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.workspaceType.name`
// +kubebuilder:printcolumn:name="Removes dropped bindings",type=boolean,JSONPath=`.spec.removeDroppedBindings`,priority=1
// +kubebuilder:printcolumn:name="Parents",type=string,JSONPath=`.spec.parents`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Plan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is applied to all Tenants that use the Plan, also when it changes.
	// +optional
	Spec PlanSpec `json:"spec,omitzero"`
}

// PlanSpec describes the content of a workspace.
type PlanSpec struct {
	// Parents are patterns for the paths of the workspaces whose Tenants may use the Plan.
	// A * matches within one name, ** matches across names, and a leading ! excludes. A single name is a cluster ID.
	// Default: the parent of the provider workspace, and every workspace below it.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^!?[a-z0-9*-]+(:[a-z0-9*-]+)*$`
	Parents []string `json:"parents,omitempty"`
	// WorkspaceType is the type of new workspaces. Default: root:universal.
	// +optional
	WorkspaceType *WorkspaceType `json:"workspaceType,omitempty"`
	// Bindings are the APIExports that each workspace binds.
	// +optional
	// +listType=map
	// +listMapKey=export
	// +kubebuilder:validation:MaxItems=64
	Bindings []Binding `json:"bindings,omitempty"`
	// RemoveDroppedBindings deletes an APIBinding that Bindery has created and that the Plan no longer lists.
	// That also deletes all of the team's objects of the export's kinds.
	// +optional
	RemoveDroppedBindings bool `json:"removeDroppedBindings,omitempty"`
	// Namespaces are created in each workspace. A namespace that is removed from this list is not deleted.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Namespaces []Namespace `json:"namespaces,omitempty"`
	// Quota has limits for the whole workspace, such as count/configmaps: 100.
	// +optional
	Quota corev1.ResourceList `json:"quota,omitempty"`
}

// WorkspaceType refers to one of kcp's WorkspaceTypes.
type WorkspaceType struct {
	// Path is the path of the workspace that has the WorkspaceType.
	// +optional
	// +kubebuilder:default=root
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Path string `json:"path,omitempty"`
	// Name is the name of the WorkspaceType.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Binding names an APIExport.
type Binding struct {
	// Path is the path of the workspace that has the APIExport.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Path string `json:"path"`
	// Export is the name of the APIExport. The APIBinding gets the same name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Export string `json:"export"`
	// AcceptClaims accepts all permission claims of the export, including those that are added later.
	// Otherwise the team decides on them.
	// +optional
	AcceptClaims bool `json:"acceptClaims,omitempty"`
}

// Namespace describes a namespace that each workspace gets.
type Namespace struct {
	// Name is the name of the namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Labels are set on the namespace. A label that is removed from the Plan stays on the namespace.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`
	// Quota has limits for the namespace, such as count/secrets: 20.
	// +optional
	Quota corev1.ResourceList `json:"quota,omitempty"`
}

// PlanList is a list of Plan objects.
//
// +kubebuilder:object:root=true
type PlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Plan `json:"items"`
}
