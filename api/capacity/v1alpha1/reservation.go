package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Reservation holds instances for a limited time, and can purchase them.
// It gets either all the instances that it asks for, or none. Deleting it gives them back.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Namespaced,categories=capacity
// +kubebuilder:printcolumn:name="Offering",type=string,JSONPath=`.spec.offering`
// +kubebuilder:printcolumn:name="Count",type=integer,JSONPath=`.spec.count`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Peer",type=string,JSONPath=`.spec.peer`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Reservation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec cannot be changed, except to set purchase.
	Spec ReservationSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status ReservationStatus `json:"status,omitzero"`
}

// ReservationSpec is the request.
//
// +kubebuilder:validation:XValidation:rule="self.offering == oldSelf.offering && self.count == oldSelf.count && (has(self.peer) ? has(oldSelf.peer) && self.peer == oldSelf.peer : !has(oldSelf.peer))",message="offering, peer and count cannot be changed; make another Reservation"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.purchase) || !oldSelf.purchase || has(self.purchase) && self.purchase",message="a purchase cannot be undone; delete the Reservation to end it"
type ReservationSpec struct {
	// Offering is the name of the offering, as a Discovery lists it.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Offering string `json:"offering"`
	// Peer is the peer to buy from. Default: this provider's own stock.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Peer string `json:"peer,omitempty"`
	// Count is the number of instances.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Count int32 `json:"count,omitempty"`
	// Purchase turns the hold into a Contract of the same name. It can be set at once, or before the hold expires.
	// +optional
	Purchase bool `json:"purchase,omitempty"`
}

// ReservationStatus is a copy from the seller's ledger. Editing it changes nothing.
type ReservationStatus struct {
	// Phase is Pending, Held, Purchased, Expired or Failed.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Price is the price of one instance. It is fixed when the hold begins.
	// +optional
	Price *Price `json:"price,omitempty"`
	// ExpiresAt is when the hold ends or, after a purchase, when the contract ends.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// Contract is the name of the Contract, once it is purchased.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Contract string `json:"contract,omitempty"`
	// Conditions has Ready, which is true while it is Held or Purchased.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReservationList is a list of Reservation objects.
//
// +kubebuilder:object:root=true
type ReservationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Reservation `json:"items"`
}
