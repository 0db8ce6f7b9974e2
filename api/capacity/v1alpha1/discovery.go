package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Discovery is a search for the offerings of this provider and of its peers. Bindery keeps the result up to date.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Namespaced,categories=capacity
// +kubebuilder:printcolumn:name="Matches",type=integer,JSONPath=`.status.matches`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Discovery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec narrows the search. An empty one finds everything.
	// +optional
	Spec DiscoverySpec `json:"spec,omitzero"`
	// Status is written by Bindery.
	// +optional
	Status DiscoveryStatus `json:"status,omitzero"`
}

// DiscoverySpec is the search.
type DiscoverySpec struct {
	// Selector matches the labels of offerings.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// MinResources is the minimum of each resource, such as cpu or memory, that one instance must have.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	MinResources map[string]Quantity `json:"minResources,omitempty"`
}

// DiscoveryStatus is the result.
type DiscoveryStatus struct {
	// Matches is the number of offerings that match.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Matches int32 `json:"matches"`
	// Offerings lists the first 200 matches: first this provider's own, and then each peer's.
	// +optional
	// +kubebuilder:validation:MaxItems=200
	Offerings []Listing `json:"offerings,omitempty"`
	// FailedPeers names the peers whose offerings are missing because they gave no usable answer.
	// +optional
	// +kubebuilder:validation:items:MaxLength=63
	FailedPeers []string `json:"failedPeers,omitempty"`
	// Conditions has Ready, and PeersAnswered if there are peers.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Listing is an offering as a buyer sees it.
type Listing struct {
	// Name is the offering to give in a Reservation.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Peer is the peer to give in a Reservation. It is empty for this provider's own stock.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Peer string `json:"peer,omitempty"`
	// Labels are the labels of the Offering.
	// +optional
	// +kubebuilder:validation:MaxProperties=1024
	Labels map[string]string `json:"labels,omitempty"`
	// Resources is what one instance has.
	// +optional
	Resources map[string]Quantity `json:"resources,omitempty"`
	// Price is the price of one instance.
	Price Price `json:"price"`
	// Term is how long a contract lasts.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	Term metav1.Duration `json:"term"`
	// Free is the number of instances that were free a moment ago.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Free int32 `json:"free"`
}

// DiscoveryList is a list of Discovery objects.
//
// +kubebuilder:object:root=true
type DiscoveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Discovery `json:"items"`
}
