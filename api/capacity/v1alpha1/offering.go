package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Offering is one type of instance, and the terms on which it is sold.
// Discoveries select Offerings by label, and show all of an Offering's labels to tenants.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have 63 characters at most"
// +kubebuilder:printcolumn:name="Stock",type=integer,JSONPath=`.status.stock`
// +kubebuilder:printcolumn:name="Free",type=integer,JSONPath=`.status.free`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.spec.price.amount`
// +kubebuilder:printcolumn:name="Currency",type=string,JSONPath=`.spec.price.currency`
// +kubebuilder:printcolumn:name="Per",type=string,JSONPath=`.spec.price.period`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Offering struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec has the terms. A change does not affect existing holds and contracts.
	Spec OfferingSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status OfferingStatus `json:"status,omitzero"`
}

// OfferingSpec is the terms of sale.
type OfferingSpec struct {
	// Resources is what one instance has, such as cpu and memory.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Resources map[string]Quantity `json:"resources,omitempty"`
	// Price is the price of one instance.
	Price Price `json:"price"`
	// Term is how long a contract lasts, such as 720h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="give a duration of 1s or more, in h, m and s, such as 720h"
	Term metav1.Duration `json:"term"`
	// HoldFor is how long instances are held without a purchase.
	// +optional
	// +kubebuilder:default="15m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="give a duration of 1s or more, in h, m and s, such as 720h"
	HoldFor metav1.Duration `json:"holdFor,omitzero"`
	// PerTenant limits how many instances of this offering one tenant may have.
	// +optional
	PerTenant Limits `json:"perTenant,omitzero"`
	// RequireCleaning keeps an instance that was under contract from being sold again
	// until the inventory file gives it a cleanedAt that is later than its release.
	// +optional
	RequireCleaning bool `json:"requireCleaning,omitempty"`
}

// OfferingStatus has counts, which can be up to a second old.
type OfferingStatus struct {
	// Stock is the number of its instances in the inventory.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Stock int32 `json:"stock"`
	// Free is the number of instances that can be sold now.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Free int32 `json:"free"`
	// Waiting is the number of reservations that wait for free instances.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Waiting int32 `json:"waiting"`
}

// OfferingList is a list of Offering objects.
//
// +kubebuilder:object:root=true
type OfferingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Offering `json:"items"`
}
