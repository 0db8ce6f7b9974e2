package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutPhase is the state of a rollout.
// +kubebuilder:validation:Enum=Progressing;AwaitingApproval;Paused;Halted;RolledBack;Complete
type RolloutPhase string

// An operator pauses a rollout, and failures halt it.
const (
	RolloutProgressing      RolloutPhase = "Progressing"
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	RolloutPaused           RolloutPhase = "Paused"
	RolloutHalted           RolloutPhase = "Halted"
	RolloutRolledBack       RolloutPhase = "RolledBack"
	RolloutComplete         RolloutPhase = "Complete"
)

// RolloutStatus is the progress of a rollout. Its size does not depend on the number of tenants.
type RolloutStatus struct {
	// Phase is the state of the rollout.
	Phase RolloutPhase `json:"phase"`
	// Message says what the rollout waits for, or why it has ended.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// From is the release that all instances had before.
	From Release `json:"from"`
	// To is the release that they get.
	To Release `json:"to"`
	// Wave is the name of the wave that the rollout has reached.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Wave string `json:"wave,omitempty"`
	// Waves has the progress of each wave.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Waves []WaveStatus `json:"waves,omitempty"`
	// Excluded counts the instances that neither block nor fail their waves, by the reason for that.
	// +optional
	Excluded ExcludedInstances `json:"excluded,omitzero"`
	// Failures names up to ten instances that have failed.
	// +optional
	// +kubebuilder:validation:MaxItems=10
	Failures []RolloutInstance `json:"failures,omitempty"`
	// WaitingFor names up to five instances that have the new release and are not Healthy.
	// +optional
	// +kubebuilder:validation:MaxItems=5
	WaitingFor []RolloutInstance `json:"waitingFor,omitempty"`

	// ID identifies the rollout. It is the time of its start, in milliseconds since 1970.
	// +kubebuilder:validation:Minimum=0
	ID int64 `json:"id"`
	// FirstID is the time at which spec.rollout was added, in the same form. Older records of instances are ignored.
	// +kubebuilder:validation:Minimum=0
	FirstID int64 `json:"firstID"`
	// FromID is that of the rollout which has led to From. A rollback leaves alone the instances that were skipped in it.
	// +optional
	// +kubebuilder:validation:Minimum=0
	FromID int64 `json:"fromID,omitempty"`
	// Resumes counts the requests to resume that have been acted on.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Resumes int32 `json:"resumes,omitempty"`
}

// Release is what an instance runs: a version of the Blueprint, with one state of its config.
type Release struct {
	// Version is that of the Blueprint.
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// Config is a hash of the data in the ConfigMap that spec.config names.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Config string `json:"config,omitempty"`
}

// WaveStatus is the progress of one wave. Its other counts add up to Instances.
type WaveStatus struct {
	// Name is that of the wave.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// StartedAt is when its first instance could be upgraded.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// UpgradedAt is when its last instance had been upgraded. Its soak begins then.
	// +optional
	UpgradedAt *metav1.Time `json:"upgradedAt,omitempty"`
	// CompletedAt is when the rollout went on from it.
	// +optional
	CompletedAt *metav1.Time `json:"completedAt,omitempty"`
	// Instances counts all instances of its tenants.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Instances int32 `json:"instances,omitempty"`
	// Pending counts those that wait for their turn.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Pending int32 `json:"pending,omitempty"`
	// Upgrading counts those that have the new release, and have yet to become Healthy.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Upgrading int32 `json:"upgrading,omitempty"`
	// Updated counts those that are Healthy with the new release.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Updated int32 `json:"updated,omitempty"`
	// Relapsed counts those that were Healthy with it, and no longer are. They fail at the progress deadline.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Relapsed int32 `json:"relapsed,omitempty"`
	// Failed counts those that are Degraded with it, or have missed the progress deadline.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Failed int32 `json:"failed,omitempty"`
	// Excluded counts those that neither block nor fail the wave.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Excluded int32 `json:"excluded,omitempty"`
}

// ExcludedInstances counts instances by the reason why a rollout does not wait for them.
type ExcludedInstances struct {
	// Broken ones have the new release, but are not Healthy for a reason that came before it, or from their tenant.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Broken int32 `json:"broken,omitempty"`
	// Pinned ones stay at a version of their own.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Pinned int32 `json:"pinned,omitempty"`
	// Paused ones have spec.lifecycle.paused.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Paused int32 `json:"paused,omitempty"`
	// Stopped ones have spec.lifecycle.stopped.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Stopped int32 `json:"stopped,omitempty"`
	// Skipped ones belong to a tenant that "bindery rollout skip" has named.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Skipped int32 `json:"skipped,omitempty"`
	// Unreachable ones are in a backend that is down.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Unreachable int32 `json:"unreachable,omitempty"`
	// Irreversible ones have a version from which there is no way back.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Irreversible int32 `json:"irreversible,omitempty"`
}

// RolloutInstance names an instance, and says what is wrong with it.
type RolloutInstance struct {
	// Workspace is the path of the instance's workspace.
	// +kubebuilder:validation:MaxLength=253
	Workspace string `json:"workspace"`
	// Cluster is the ID of that workspace.
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster"`
	// Namespace is the instance's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is the instance's.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Message is what Bindery has last seen of it.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`
}
