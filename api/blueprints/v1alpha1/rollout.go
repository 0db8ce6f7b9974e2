package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how a change reaches the tenants.
type Rollout struct {
	// Waves are upgraded one after the other. A tenant is in the first that takes it, and the last takes all who are left.
	// Default: one wave.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Waves []Wave `json:"waves,omitempty"`
	// MaxConcurrent is the most instances that are upgrading at once: a number, or a share of the wave such as 20%.
	// A share is rounded down, but not below 1. Default: 100%.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 1000000000)",message="use a number from 0 to a billion"
	MaxConcurrent *intstr.IntOrString `json:"maxConcurrent,omitempty"`
	// MaxFailures is the most instances of a wave that may fail, in the same form. Default: 0.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || (self >= 0 && self <= 1000000000)",message="use a number from 0 to a billion"
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// ProgressDeadline is how long an instance may take to become Healthy before it counts as failed. Default: 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
	// OnFailure is what happens after more failures than MaxFailures. Default: Halt.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// Wave is a group of tenants. If it has both Workspaces and Percent, it takes those that both select.
type Wave struct {
	// Name identifies the wave in the status.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Workspaces are patterns of paths, such as root:internal:**, or cluster IDs.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=253
	Workspaces []string `json:"workspaces,omitempty"`
	// Percent takes a share of all tenants, by a hash of their cluster IDs. A larger share includes each smaller one.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Percent int32 `json:"percent,omitempty"`
	// Soak is how long the rollout waits after the wave's last instance has been upgraded.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Soak *metav1.Duration `json:"soak,omitempty"`
	// Approval makes the wave wait for "bindery rollout approve" before it starts.
	// +optional
	Approval bool `json:"approval,omitempty"`
}

// FailurePolicy is what a rollout does when too many instances have failed.
// +kubebuilder:validation:Enum=Halt;Rollback
type FailurePolicy string

// A halt leaves each instance as it is. A rollback takes all back to the release from before.
const (
	OnFailureHalt     FailurePolicy = "Halt"
	OnFailureRollback FailurePolicy = "Rollback"
)
