package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TenantCluster makes Bindery the cloud controller of one tenant's Kubernetes cluster.
// Bindery then initializes and deletes Nodes there as the tenant's contracts begin and end.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have 63 characters at most"
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.workspace`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxNodes`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.podCapacity`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TenantCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the tenant and the cluster.
	Spec TenantClusterSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status TenantClusterStatus `json:"status,omitzero"`
}

// TenantClusterSpec names a tenant and its cluster.
type TenantClusterSpec struct {
	// Workspace is the path or the cluster ID of the tenant. A path also matches a later workspace at that path.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-:a-z0-9]*[a-z0-9])?$`
	Workspace string `json:"workspace"`
	// SecretName names a Secret in Bindery's namespace that has the key kubeconfig.
	// That kubeconfig must be self-contained: it may not refer to a file or to a credential plugin.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SecretName string `json:"secretName"`
	// MaxNodes limits the number of Nodes that Bindery adopts. Lowering it does not delete any.
	// +optional
	// +kubebuilder:default=5000
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=5000
	MaxNodes *int32 `json:"maxNodes,omitempty"`
	// PodsPerNode is the kubelets' limit of Pods. It is used only to compute the Pod capacity in the status.
	// +optional
	// +kubebuilder:default=110
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	PodsPerNode int32 `json:"podsPerNode,omitempty"`
}

// TenantClusterStatus is what was last seen of the cluster.
type TenantClusterStatus struct {
	// Nodes is the number of adopted Nodes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Nodes int32 `json:"nodes"`
	// PodCapacity is nodes times podsPerNode.
	// +optional
	// +kubebuilder:validation:Minimum=0
	PodCapacity int32 `json:"podCapacity"`
	// MaxPodCapacity is maxNodes times podsPerNode.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxPodCapacity int32 `json:"maxPodCapacity"`
	// Conditions has the condition Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TenantClusterList is a list of TenantCluster objects.
//
// +kubebuilder:object:root=true
type TenantClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TenantCluster `json:"items"`
}
