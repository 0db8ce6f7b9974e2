package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Peer is another installation, or any client of the gateway. Only the operator should be able to write it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have 63 characters at most"
// +kubebuilder:printcolumn:name="Sells at",type=string,JSONPath=`.spec.seller.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Peer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says whether the peer buys, sells, or both.
	Spec PeerSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status PeerStatus `json:"status,omitzero"`
}

// PeerSpec has either role, or both.
//
// +kubebuilder:validation:XValidation:rule="has(self.buyer) || has(self.seller)",message="give buyer, seller or both"
type PeerSpec struct {
	// Buyer lets the peer buy through this installation's gateway.
	// +optional
	Buyer *PeerBuyer `json:"buyer,omitempty"`
	// Seller lets this installation's tenants buy from the peer.
	// +optional
	Seller *PeerSeller `json:"seller,omitempty"`
}

// PeerBuyer says how the gateway authenticates and limits a peer.
type PeerBuyer struct {
	// TokenHashes has the SHA-256 of each bearer token that the peer may use, in hexadecimal.
	// List two hashes while a token is being rotated.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:Pattern=`^[0-9a-f]{64}$`
	TokenHashes []string `json:"tokenHashes"`
	// PerOffering limits how many instances of each Offering the peer may have in total.
	// Default: each Offering's perTenant.instances, and 100 unpaid.
	// +optional
	PerOffering Limits `json:"perOffering,omitzero"`
}

// PeerSeller is how a peer's gateway is reached.
type PeerSeller struct {
	// URL is the address of the peer's gateway, such as https://capacity.example.com:8443.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^https://[^@?#\s/]+(/[^?#\s]*)?$`
	URL string `json:"url"`
	// SecretName names a Secret in Bindery's namespace that has the key token.
	// It also needs the key ca.crt, unless one of the system's CAs has signed the gateway's certificate.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SecretName string `json:"secretName"`
	// PerTenant limits how many instances one tenant may have from the peer, over all of the peer's offerings.
	// +optional
	PerTenant Limits `json:"perTenant,omitzero"`
}

// PeerStatus says whether a seller answers.
type PeerStatus struct {
	// Conditions has the condition Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PeerList is a list of Peer objects.
//
// +kubebuilder:object:root=true
type PeerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Peer `json:"items"`
}
