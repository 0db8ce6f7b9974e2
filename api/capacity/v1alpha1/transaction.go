package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Transaction is the ledger's record of one reservation, of a tenant or of a peer. Bindery writes it.
// It has no status subresource, so that a backup restores it whole.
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

// TransactionSpec is a request. Who buys what from whom never changes. Purchase, released and closed change only to true.
//
// +kubebuilder:validation:XValidation:rule="has(self.seller) == has(oldSelf.seller) && has(self.offering) == has(oldSelf.offering) && has(self.count) == has(oldSelf.count)",message="seller, offering and count cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.released) || !oldSelf.released || has(self.released) && self.released",message="a release cannot be undone"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.purchase) || !oldSelf.purchase || has(self.purchase) && self.purchase",message="a purchase cannot be undone; release it"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.closed) || !oldSelf.closed || has(self.closed) && self.closed",message="it cannot be opened again"
type TransactionSpec struct {
	// Buyer is who asks.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Buyer Buyer `json:"buyer"`
	// ID is the UID of the tenant's Reservation, or the ID that the peer chose.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	ID string `json:"id"`
	// Namespace is that of the Reservation.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is that of the Reservation.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
	// Seller is the Peer from which it is bought. Without one, it comes from the stock here.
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
	// Released ends it. An operator may set this to cancel a hold or a contract.
	// +optional
	Released bool `json:"released,omitempty"`
	// Closed says that the buyer has released it and will not ask for it again, so that the record may go.
	// +optional
	Closed bool `json:"closed,omitempty"`
	// ArrivedAt is its place among those that wait.
	ArrivedAt metav1.MicroTime `json:"arrivedAt"`
	// Nonce tells it from an earlier one of the same name. Unlike a UID, it survives a restore.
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
	// Customer is the peer's own name for whom it buys.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Customer string `json:"customer,omitempty"`
}

// TransactionStatus is the seller's answer.
type TransactionStatus struct {
	// Phase is empty until the request has been looked at.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Reason says in one word why it waits, has failed or has ended.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason,omitempty"`
	// Message says that in a sentence for the buyer.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// Attempt goes up when it gives back the instances that it has claimed, because it cannot get all.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Attempt int32 `json:"attempt,omitempty"`
	// Instances are those that it has got. They are set once.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	Instances []SoldInstance `json:"instances,omitempty"`
	// Price is that of one instance when they were held.
	// +optional
	Price *Price `json:"price,omitempty"`
	// Term is that of the Offering when they were held.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	Term *metav1.Duration `json:"term,omitempty"`
	// PurchasedAt is the start of the contract.
	// +optional
	PurchasedAt *metav1.Time `json:"purchasedAt,omitempty"`
	// ExpiresAt is the end of the hold, and then of the contract.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	// EndedAt is when it became Expired or Failed.
	// +optional
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// Sent says that a selling peer may have a record of it.
	// +optional
	Sent bool `json:"sent,omitempty"`
	// Notices are those of a selling peer.
	Notices `json:",inline"`
}

// TransactionList is a list of that kind.
//
// +kubebuilder:object:root=true
type TransactionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Transaction `json:"items"`
}
