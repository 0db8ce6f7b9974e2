package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Transaction is the ledger's record of one reservation, of a tenant or of a peer. Bindery writes it.
// It has no status subresource, so that restoring a backup also restores its status.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.spec.buyer.path`
// +kubebuilder:printcolumn:name="Buying peer",type=string,JSONPath=`.spec.buyer.peer`
// +kubebuilder:printcolumn:name="Offering",type=string,JSONPath=`.spec.offering`
// +kubebuilder:printcolumn:name="Count",type=integer,JSONPath=`.spec.count`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.expiresAt`
// +kubebuilder:printcolumn:name="Selling peer",type=string,JSONPath=`.spec.seller`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Transaction struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is what the buyer has asked for.
	Spec TransactionSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status TransactionStatus `json:"status,omitzero"`
}

// TransactionSpec is a request. The buyer, the seller, the offering and the count cannot be changed.
// The fields purchase, released and closed can only be changed to true.
//
// +kubebuilder:validation:XValidation:rule="has(self.seller) == has(oldSelf.seller) && has(self.offering) == has(oldSelf.offering) && has(self.count) == has(oldSelf.count)",message="seller, offering and count cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.released) || !oldSelf.released || has(self.released) && self.released",message="a release cannot be undone"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.purchase) || !oldSelf.purchase || has(self.purchase) && self.purchase",message="a purchase cannot be undone; release it"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.closed) || !oldSelf.closed || has(self.closed) && self.closed",message="it cannot be opened again"
type TransactionSpec struct {
	// Buyer is the tenant or the peer that makes the request.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Buyer Buyer `json:"buyer"`
	// ID is the UID of the tenant's Reservation, or the ID that the peer chose.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	ID string `json:"id"`
	// Namespace is the namespace of the Reservation.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is the name of the Reservation.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
	// Seller is the Peer to buy from. If it is empty, the instances come from this installation's stock.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Seller string `json:"seller,omitempty"`
	// Offering is the name of the seller's Offering.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Offering string `json:"offering,omitempty"`
	// Count is the number of instances.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Count int32 `json:"count,omitempty"`
	// Purchase turns the hold into a contract.
	// +optional
	Purchase bool `json:"purchase,omitempty"`
	// Released ends the transaction. An operator may set this to cancel a hold or a contract.
	// +optional
	Released bool `json:"released,omitempty"`
	// Closed is set once the buyer has released the transaction and will not ask about it again.
	// Bindery may then delete this object.
	// +optional
	Closed bool `json:"closed,omitempty"`
	// ArrivedAt is when the request arrived. Waiting requests are filled in this order.
	ArrivedAt metav1.MicroTime `json:"arrivedAt"`
	// Nonce distinguishes this Transaction from an earlier one with the same name.
	// Unlike a UID, it survives a restore from a backup.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Nonce string `json:"nonce"`
}

// Buyer is a tenant or a peer.
type Buyer struct {
	// Cluster is the cluster ID of a tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`
	// Path is the workspace of a tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
	// Peer is the name of a Peer.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Peer string `json:"peer,omitempty"`
	// Customer is the peer's own name for the customer on whose behalf it buys.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Customer string `json:"customer,omitempty"`
}

// TransactionStatus is the seller's answer.
type TransactionStatus struct {
	// Phase is empty until the leader has seen the request.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Reason says in one word why the transaction waits, has failed or has ended.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`
	// Message explains the reason to the buyer.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// Attempt increases when the transaction gives back the instances that it has claimed, because it cannot get all.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Attempt int32 `json:"attempt,omitempty"`
	// Instances lists the instances that the transaction got. It is set once.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	Instances []SoldInstance `json:"instances,omitempty"`
	// Price is the price of one instance when the hold began.
	// +optional
	Price *Price `json:"price,omitempty"`
	// Term is the Offering's term when the hold began.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	Term *metav1.Duration `json:"term,omitempty"`
	// PurchasedAt is the start of the contract.
	// +optional
	PurchasedAt *metav1.Time `json:"purchasedAt,omitempty"`
	// ExpiresAt is when the hold ends or, after a purchase, when the contract ends.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// EndedAt is when it became Expired or Failed.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// Sent is set once the request may have been sent to the seller.
	// +optional
	Sent bool `json:"sent,omitempty"`
	// Notices are copied from the seller, if that is a peer.
	Notices `json:",inline"`
}

// TransactionList is a list of Transaction objects.
//
// +kubebuilder:object:root=true
type TransactionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Transaction `json:"items"`
}
