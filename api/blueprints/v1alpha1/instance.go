package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Lifecycle is spec.lifecycle of every instance.
type Lifecycle struct {
	// Version pins a version of the Blueprint. Default: the one that is in service.
	Version string `json:"version,omitempty"`
	// ForceDowngrade allows a version below the installed one.
	ForceDowngrade bool `json:"forceDowngrade,omitempty"`
	// Stopped scales the workloads to zero, and keeps everything else.
	Stopped bool `json:"stopped,omitempty"`
	// Paused leaves the children alone, until the instance is deleted.
	Paused bool `json:"paused,omitempty"`
	// Restart is any text. Each new value restarts the workloads.
	Restart string `json:"restart,omitempty"`
}

// Health is how an instance's children are doing.
type Health string

// An instance is Progressing while a child is not ready, and Degraded if one has failed.
const (
	HealthHealthy     Health = "Healthy"
	HealthProgressing Health = "Progressing"
	HealthDegraded    Health = "Degraded"
	HealthStopped     Health = "Stopped"
	HealthUnknown     Health = "Unknown"
)

// InstanceStatus has the status fields that every instance has. A Blueprint can define more beside them.
type InstanceStatus struct {
	// InstalledVersion is the last version of which every child was applied.
	InstalledVersion string `json:"installedVersion,omitempty"`
	// Health summarizes the health of the children.
	Health Health `json:"health,omitempty"`
	// LastRestart is the last value of spec.lifecycle.restart that was acted on.
	LastRestart string `json:"lastRestart,omitempty"`
	// Restarts lists the most recent restarts, newest first.
	Restarts []Restart `json:"restarts,omitempty"`
	// ObservedGeneration is the generation that was last reconciled.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has the condition Ready.
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Lifecycle has further built-in fields. A Blueprint cannot have a status field of that name.
	Lifecycle *LifecycleStatus `json:"lifecycle,omitempty"`
}

// LifecycleStatus is status.lifecycle of an instance.
type LifecycleStatus struct {
	// Resources has the state of each of the Blueprint's resources that is not Healthy, by its ID. That is Progressing, Degraded,
	// Waiting if it cannot be rendered yet, or Absent if it has no child.
	Resources map[string]string `json:"resources,omitempty"`
}

// RestartState is the progress of a restart.
type RestartState string

// A restart has succeeded when all workloads are ready again.
const (
	RestartInProgress RestartState = "InProgress"
	RestartSucceeded  RestartState = "Succeeded"
	RestartFailed     RestartState = "Failed"
)

// Restart is one restart of an instance.
type Restart struct {
	// Request is the value of spec.lifecycle.restart.
	Request    string       `json:"request"`
	State      RestartState `json:"state"`
	Message    string       `json:"message,omitempty"`
	StartedAt  metav1.Time  `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}
