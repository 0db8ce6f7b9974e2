package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Quantity is an amount such as 8, 500m or 32Gi. Unlike a Kubernetes quantity, it cannot
// have an exponent, because a huge exponent can make a comparison take minutes.
//
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Pattern=`^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$`
type Quantity string

// UnmarshalJSON takes a number as well as a string.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*q = Quantity(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(q))
}

// Price is what one instance costs. Bindery records it, and charges nobody.
type Price struct {
	// Amount is a decimal number in quotes, such as "1.20".
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}(\.[0-9]{1,9})?$`
	Amount string `json:"amount"`
	// Currency is a code such as EUR.
	// +kubebuilder:validation:Pattern=`^[A-Z]{3}$`
	Currency string `json:"currency"`
	// Period is the time that the amount pays for, such as 1h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="give a duration of 1s or more, in h, m and s, such as 720h"
	Period metav1.Duration `json:"period"`
}

// Limits restrict how many instances one buyer may have. Reservations that are still waiting count too.
type Limits struct {
	// Instances limits the instances that the buyer holds or has purchased. Default: no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Instances *int32 `json:"instances,omitempty"`
	// Unpaid limits the instances that the buyer holds without a purchase. Default: 10 for a tenant, 100 for a peer.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Unpaid *int32 `json:"unpaid,omitempty"`
}

// Phase is the stage that a reservation is in. Expired and Failed are final.
//
// +kubebuilder:validation:Enum=Pending;Held;Purchased;Expired;Failed
type Phase string

// The phases.
const (
	PhasePending   Phase = "Pending"
	PhaseHeld      Phase = "Held"
	PhasePurchased Phase = "Purchased"
	PhaseExpired   Phase = "Expired"
	PhaseFailed    Phase = "Failed"
)

// SoldInstance is one instance in a contract.
type SoldInstance struct {
	// ID is the instance's ID in the seller's inventory.
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id"`
	// NodeName is the name under which its Node is adopted.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName,omitempty"`
}

// Notices report what has happened to the instances of a contract since the purchase.
type Notices struct {
	// Draining has the IDs of the instances that the seller is about to take out of service.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=128
	Draining []string `json:"draining,omitempty"`
	// Removed has the IDs of the instances that are no longer in the seller's inventory.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=128
	Removed []string `json:"removed,omitempty"`
}
