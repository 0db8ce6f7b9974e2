package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Contract shows a tenant what its Reservation has purchased.
// It is a copy from the seller's ledger, so editing or deleting it has no effect.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,categories=capacity
// +kubebuilder:printcolumn:name="Offering",type=string,JSONPath=`.spec.offering`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ends",type=string,JSONPath=`.spec.endsAt`
// +kubebuilder:printcolumn:name="Draining",type=string,JSONPath=`.status.draining`
// +kubebuilder:printcolumn:name="Instances",type=string,JSONPath=`.status.instanceIDs`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Contract struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what was sold.
	Spec ContractSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status ContractStatus `json:"status,omitzero"`
}

// ContractSpec is the terms of one purchase.
type ContractSpec struct {
	// Transaction is the name of the Transaction that records the purchase in the provider workspace.
	// +kubebuilder:validation:MaxLength=253
	Transaction string `json:"transaction"`
	// Offering is the name of the offering.
	// +kubebuilder:validation:MaxLength=63
	Offering string `json:"offering"`
	// Peer is the peer that sold it, if any.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Peer string `json:"peer,omitempty"`
	// Instances lists the instances that were sold.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	Instances []SoldInstance `json:"instances,omitempty"`
	// Price is the price of one instance.
	// +optional
	Price *Price `json:"price,omitempty"`
	// StartsAt is when it was purchased.
	// +optional
	StartsAt *metav1.Time `json:"startsAt,omitempty"`
	// EndsAt is when the contract ends, and the instances return to the seller.
	// +optional
	EndsAt *metav1.Time `json:"endsAt,omitempty"`
}

// ContractStatus is the current state of the purchase.
type ContractStatus struct {
	// Phase is Purchased, and then Expired.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// InstanceIDs has the first IDs of spec.instances as one line, for kubectl get.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	InstanceIDs string `json:"instanceIDs,omitempty"`
	Notices     `json:",inline"`
}

// ContractList is a list of Contract objects.
//
// +kubebuilder:object:root=true
type ContractList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Contract `json:"items"`
}
