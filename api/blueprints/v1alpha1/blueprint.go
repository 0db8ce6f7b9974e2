package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/api/fleet"
)

// Blueprint offers an application as a service. Bindery publishes it as an APIExport of the same name.
// Tenants bind that export and create instances, and Bindery creates the Blueprint's resources for each instance.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have 63 characters at most"
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.api.kind`
// +kubebuilder:printcolumn:name="In service",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Blueprint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is one version of the application. Every change of it needs a new spec.version, except one of
	// rollout, placement or limits.
	Spec BlueprintSpec `json:"spec"`
	// Status says which version is in service.
	// +optional
	Status BlueprintStatus `json:"status,omitzero"`
}

// BlueprintSpec is one version of an application.
type BlueprintSpec struct {
	// Version is a semantic version, such as 1.0.0. Bindery keeps each version as a BlueprintRevision.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// API is the kind that tenants create.
	API API `json:"api"`
	// Resources describe the objects, called children, that Bindery creates for each instance. There may be up to 64.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	Resources []Resource `json:"resources,omitempty"`
	// Status defines additional fields of each instance's status. Their values are expressions.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Backend names the cluster for the resources whose target is Backend.
	// It can be left out if the server has only one backend, or if Placement is set.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Backend string `json:"backend,omitempty"`
	// BackendNamespace is what each namespace in the backend gets before any child. A tenant cannot escape
	// a new one by pinning another version.
	// +optional
	BackendNamespace *BackendNamespace `json:"backendNamespace,omitempty"`
	// Config names a ConfigMap in the provider workspace. Expressions read its data as the variable "config".
	// +optional
	Config *ConfigMapReference `json:"config,omitempty"`
	// Requires lists instances of other Blueprints that each instance waits for.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Requires []Requirement `json:"requires,omitempty"`
	// UnknownOnShutdown sets the health of instances to Unknown when a replica stops and no other takes them over.
	// +optional
	UnknownOnShutdown bool `json:"unknownOnShutdown,omitempty"`
	// Restarts sets how long a restart may take, and how many past restarts an instance's status lists.
	// +optional
	Restarts Restarts `json:"restarts,omitzero"`
	// Irreversible says that there is no way back from this version, as after a migration of data. No rollout then takes
	// an instance from this or a later version to an earlier one.
	// +optional
	Irreversible bool `json:"irreversible,omitempty"`

	// Rollout brings a new version, or a change of the config, to the tenants in waves. Without it, all get it at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
	// Placement chooses a backend for each instance, in place of Backend. Its expressions can use schema and tenant.
	// +optional
	Placement *fleet.Placement `json:"placement,omitempty"`
	// Limits say how many instances a tenant may have.
	// +optional
	Limits *fleet.Limits `json:"limits,omitempty"`
}

// BackendNamespace describes the namespaces in a backend. Its expressions can use tenant, config and bindery.
type BackendNamespace struct {
	// Labels are those of the namespace, such as pod-security.kubernetes.io/enforce.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`
	// Objects are templates of the objects that the namespace has once, such as a ResourceQuota or a NetworkPolicy.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Objects []runtime.RawExtension `json:"objects,omitempty"`
}

// ConfigMapReference names a ConfigMap in the provider workspace.
type ConfigMapReference struct {
	// Namespace is the namespace of the ConfigMap. Default: the one that --namespace names.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is the name of the ConfigMap.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Requirement asks for a ready instance of another Blueprint, in the same workspace and namespace.
type Requirement struct {
	// Blueprint is the name of the required Blueprint.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Blueprint string `json:"blueprint"`
	// Version is a range for the required instance's installed version, such as ">=1.2.0 <2.0.0". Default: any.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Version string `json:"version,omitempty"`
	// Name is the name of the required instance. It may have expressions that use schema, tenant and config.
	// Default: any instance is accepted.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Name string `json:"name,omitempty"`
	// ID, if set, is the name of the required instance in expressions. Name must then be set too.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id,omitempty"`
}

// Restarts are settings for the restarts that tenants ask for.
type Restarts struct {
	// KeepSuccessful is how many successful restarts the status lists. Default: 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=50
	KeepSuccessful *int32 `json:"keepSuccessful,omitempty"`
	// KeepFailed is how many failed restarts the status lists. Default: 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=50
	KeepFailed *int32 `json:"keepFailed,omitempty"`
	// TimeoutSeconds is how long a restart may take before it counts as failed. Default: 600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// BlueprintStatus says what is in service.
type BlueprintStatus struct {
	// Version is the version in service: the last one that was accepted. Instances use it unless they pin another,
	// or a rollout has yet to reach them.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
	// Backends are all that a version of the Blueprint has named. An instance stays in the one where it was installed.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	Backends []string `json:"backends,omitempty"`
	// Placement is the one in service. Once spec.placement has been removed, it selects the backend that the spec names.
	// +optional
	Placement *fleet.Placement `json:"placement,omitempty"`
	// Limits are those in service. They are empty once spec.limits has been removed.
	// +optional
	Limits *fleet.Limits `json:"limits,omitempty"`
	// Rollout is the progress of the latest rollout. It is there while spec.rollout is.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// Instances counts the instances by what their own status says.
	// +optional
	// +kubebuilder:validation:MaxItems=128
	Instances []InstanceCount `json:"instances,omitempty"`
	// ObservedGeneration is the generation that was last reconciled.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has the condition Ready, which is true if the current spec is in service.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// InstanceCount is the number of instances that have one version and one health.
type InstanceCount struct {
	// Version is the installed one. It is empty for instances that have none, or one that the Blueprint does not have.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
	// Health is Healthy, Progressing, Degraded, Stopped or Unknown.
	// +kubebuilder:validation:MaxLength=63
	Health Health `json:"health"`
	// Count is the number of instances.
	// +kubebuilder:validation:Minimum=0
	Count int32 `json:"count"`
}

// BlueprintList is a list of Blueprints.
//
// +kubebuilder:object:root=true
type BlueprintList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Blueprint `json:"items"`
}
