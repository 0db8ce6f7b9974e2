package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Blueprint is published as an APIExport of the same name. Tenants that bind it create instances,
// and each instance gets the Blueprint's resources.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have 63 characters at most"
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.api.kind`
// +kubebuilder:printcolumn:name="In service",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Blueprint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is one version of the application. To change it, change its version too.
	Spec BlueprintSpec `json:"spec"`
	// Status says which version is in service.
	// +optional
	Status BlueprintStatus `json:"status,omitzero"`
}

// BlueprintSpec is one version of an application.
type BlueprintSpec struct {
	// Version is a semantic version, such as 1.0.0. Each is kept as a BlueprintRevision.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// API is the kind that tenants create.
	API API `json:"api"`
	// Resources are the children of each instance, 64 at most.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	Resources []Resource `json:"resources,omitempty"`
	// Status has the fields of an instance's status, with expressions as their values.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Status *runtime.RawExtension `json:"status,omitempty"`
	// Backend names the cluster of the resources whose target is Backend. Default: the only one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Backend string `json:"backend,omitempty"`
	// Config names the ConfigMap, in the provider workspace, whose data is "config" in expressions.
	// +optional
	Config *ConfigMapReference `json:"config,omitempty"`
	// Requires lists instances of other Blueprints that each instance waits for.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Requires []Requirement `json:"requires,omitempty"`
	// UnknownOnShutdown sets the health of instances to Unknown when a replica stops and no other takes them over.
	// +optional
	UnknownOnShutdown bool `json:"unknownOnShutdown,omitempty"`
	// Restarts says how long a restart may take, and how many an instance's status keeps.
	// +optional
	Restarts Restarts `json:"restarts,omitzero"`
}

// API is the namespaced kind of a Blueprint's instances.
type API struct {
	// Group is its API group, such as apps.example.com.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group"`
	// Version is its API version, such as v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// Kind is its name in CamelCase.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Plural is its resource. Default: the kind's lower-case English plural.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Plural string `json:"plural,omitempty"`
	// Schema is the OpenAPI schema of an instance's spec. The field lifecycle is Bindery's.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Schema *runtime.RawExtension `json:"schema,omitempty"`
}

// Target is where a child goes.
// +kubebuilder:validation:Enum=Tenant;Backend
type Target string

// A child is in its instance's namespace, or in the one that stands for that in a backend.
const (
	TargetTenant  Target = "Tenant"
	TargetBackend Target = "Backend"
)

// Resource is one child of each instance, or with ForEach several.
type Resource struct {
	// ID is its name in expressions. To name it there is to depend on it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`
	// Target is Tenant, the default, or Backend.
	// +optional
	Target Target `json:"target,omitempty"`
	// Template is the object, with ${...} expressions in its values.
	// +kubebuilder:pruning:PreserveUnknownFields
	Template runtime.RawExtension `json:"template"`
	// IncludeWhen are expressions that must all be true, or it is left out with all that depends on it.
	// +optional
	// +kubebuilder:validation:items:MinLength=1
	IncludeWhen []string `json:"includeWhen,omitempty"`
	// ReadyWhen are expressions that must all be true before what depends on it is made. They also
	// decide its health, in place of kstatus. With ForEach, "each" is one of its objects.
	// +optional
	// +kubebuilder:validation:items:MinLength=1
	ReadyWhen []string `json:"readyWhen,omitempty"`
	// ForEach has entries of one variable and an expression for a list. There is a child for each combination.
	// +optional
	// +kubebuilder:validation:items:MinProperties=1
	// +kubebuilder:validation:items:MaxProperties=1
	ForEach []map[string]string `json:"forEach,omitempty"`
	// Generate has, for a Secret, the keys that get a random value once. Its template has them as "generated".
	// +optional
	Generate map[string]Generated `json:"generate,omitempty"`
	// Prunable lets a PersistentVolumeClaim, a generated Secret or another Blueprint's instance be deleted when it is no longer rendered.
	// +optional
	Prunable bool `json:"prunable,omitempty"`
}

// Generated is a random text of letters and digits.
type Generated struct {
	// Length is from 16 to 256. Default: 32.
	// +optional
	// +kubebuilder:validation:Minimum=16
	// +kubebuilder:validation:Maximum=256
	Length int32 `json:"length,omitempty"`
}

// ConfigMapReference names a ConfigMap in the provider workspace.
type ConfigMapReference struct {
	// Namespace is by default Bindery's own, which is that of --namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
	// Name is its name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// Requirement asks for a ready instance of another Blueprint, in the same workspace and namespace.
type Requirement struct {
	// Blueprint is the name of the other one.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Blueprint string `json:"blueprint"`
	// Version is a range for its installed version, such as ">=1.2.0 <2.0.0". Default: any.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Version string `json:"version,omitempty"`
	// Name is that of the instance, and may have expressions over schema, tenant and config. Default: any will do.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Name string `json:"name,omitempty"`
	// ID, if set, is its name in expressions. It needs Name.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id,omitempty"`
}

// Restarts are settings for the restarts that tenants ask for.
type Restarts struct {
	// KeepSuccessful is how many successful ones are kept. Default: 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=50
	KeepSuccessful *int32 `json:"keepSuccessful,omitempty"`
	// KeepFailed is how many failed ones are kept. Default: 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=50
	KeepFailed *int32 `json:"keepFailed,omitempty"`
	// TimeoutSeconds is when one that has not finished has failed. Default: 600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// BlueprintStatus says what is in service.
type BlueprintStatus struct {
	// Version is the last that was accepted, which instances follow unless they pin another.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
	// ObservedGeneration is the generation that was last looked at.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which is true if the spec is in service.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// BlueprintList is a list of Blueprints.
//
// +kubebuilder:object:root=true
type BlueprintList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Blueprint `json:"items"`
}
