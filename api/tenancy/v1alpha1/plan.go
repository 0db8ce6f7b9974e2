package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Plan is what a Tenant's workspace is furnished with. Only the operator should be able to write it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.workspaceType.name`
// +kubebuilder:printcolumn:name="Bindings",type=string,JSONPath=`.spec.bindings`,priority=1
// +kubebuilder:printcolumn:name="Parents",type=string,JSONPath=`.spec.parents`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Plan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec reaches all its Tenants when it changes.
	// +optional
	Spec PlanSpec `json:"spec,omitzero"`
}

// PlanSpec is the furnishing.
type PlanSpec struct {
	// Parents are patterns of the paths that may use the Plan: * is part of a name, ** any names, and a leading ! excludes.
	// Default: the provider workspace's own parent, and all below that.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^!?[a-z0-9*-]+(:[a-z0-9*-]+)*$`
	Parents []string `json:"parents,omitempty"`
	// WorkspaceType is that of new workspaces. Default: root:universal.
	// +optional
	WorkspaceType *WorkspaceType `json:"workspaceType,omitempty"`
	// Bindings are the APIExports that each workspace binds.
	// +optional
	// +listType=map
	// +listMapKey=export
	// +kubebuilder:validation:MaxItems=64
	Bindings []Binding `json:"bindings,omitempty"`
	// RemoveDroppedBindings deletes a binding that Bindery has made and the Plan no longer lists, with all the tenant's objects of its kinds.
	// +optional
	RemoveDroppedBindings bool `json:"removeDroppedBindings,omitempty"`
	// Namespaces are made in each workspace. One that is dropped from the list stays.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	Namespaces []Namespace `json:"namespaces,omitempty"`
	// Quota limits the whole workspace, such as count/configmaps: 100.
	// +optional
	Quota corev1.ResourceList `json:"quota,omitempty"`
}

// WorkspaceType names one of kcp.
type WorkspaceType struct {
	// Path is the workspace that has it.
	// +optional
	// +kubebuilder:default=root
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Path string `json:"path,omitempty"`
	// Name is that of the WorkspaceType.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// Binding names an APIExport.
type Binding struct {
	// Path is the workspace that has it.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(:[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Path string `json:"path"`
	// Export is its name, and that of the APIBinding.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Export string `json:"export"`
	// AcceptClaims accepts all that it claims, now and later. Otherwise that is left to the team.
	// +optional
	AcceptClaims bool `json:"acceptClaims,omitempty"`
}

// Namespace is one in each workspace.
type Namespace struct {
	// Name is that of the namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Labels are set on it. One that is dropped stays.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Labels map[string]string `json:"labels,omitempty"`
	// Quota limits it, such as count/secrets: 20.
	// +optional
	Quota corev1.ResourceList `json:"quota,omitempty"`
}

// PlanList is a list of that kind.
//
// +kubebuilder:object:root=true
type PlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Plan `json:"items"`
}
