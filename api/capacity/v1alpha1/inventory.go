package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Inventory reports on the inventory file. Bindery creates the only one, which is named "default".
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'default'",message="the only Inventory is named default"
// +kubebuilder:printcolumn:name="Instances",type=integer,JSONPath=`.status.instances`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Unconfirmed",type=string,JSONPath=`.status.unconfirmed`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Inventory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the operator's confirmation.
	// +optional
	Spec InventorySpec `json:"spec,omitzero"`
	// Status is written by Bindery.
	// +optional
	Status InventoryStatus `json:"status,omitzero"`
}

// InventorySpec lets the operator confirm a change that removes many instances.
type InventorySpec struct {
	// Confirm confirms a change when it is set to the code in status.unconfirmed. Bindery clears it after use.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Confirm string `json:"confirm,omitempty"`
}

// InventoryStatus is the result of the last reading of the file.
type InventoryStatus struct {
	// Instances is the number of instances in the last file that was accepted.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Instances int32 `json:"instances"`
	// Unconfirmed is the code of a change that waits for confirmation.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Unconfirmed string `json:"unconfirmed,omitempty"`
	// Conditions has the condition Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// InventoryList is a list of Inventory objects.
//
// +kubebuilder:object:root=true
type InventoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Inventory `json:"items"`
}
