// Package fleet has the fields that Blueprints and SyncedResources share: where instances run, and how many a tenant may have.
//
// +kubebuilder:object:generate=true
package fleet

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Placement says which backends may get an instance. Among those, it goes to the one with the fewest namespaces of tenants.
type Placement struct {
	// Selector matches the labels of backends. Its values may have expressions. Default: all backends.
	// +optional
	Selector metav1.LabelSelector `json:"selector,omitzero"`
}

// Limits say how much one tenant may have.
type Limits struct {
	// InstancesPerTenant is the most instances that are installed for one workspace. Default: no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	InstancesPerTenant *int32 `json:"instancesPerTenant,omitempty"`
	// Exceptions give some workspaces another limit. The first that matches a workspace counts.
	// +optional
	// +kubebuilder:validation:MaxItems=256
	Exceptions []LimitException `json:"exceptions,omitempty"`
}

// LimitException is the limit of some workspaces.
type LimitException struct {
	// Workspaces are patterns of paths, such as root:acme:**, or cluster IDs.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	Workspaces []string `json:"workspaces"`
	// InstancesPerTenant is the limit of each of them.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	InstancesPerTenant int32 `json:"instancesPerTenant"`
}
