package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Target is where a child goes.
// +kubebuilder:validation:Enum=Tenant;Backend
type Target string

// A child goes into the tenant's workspace, or into a backend, where each of the tenant's namespaces has a counterpart.
const (
	TargetTenant  Target = "Tenant"
	TargetBackend Target = "Backend"
)

// Resource describes one child of each instance, or several if it has ForEach.
type Resource struct {
	// ID is the name of the resource in expressions. Any resource that uses the ID depends on this one.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`
	// Target is Tenant, the default, or Backend.
	// +optional
	Target Target `json:"target,omitempty"`
	// Template is the object, with ${...} expressions in its values. Set either this or ExternalRef.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Template runtime.RawExtension `json:"template,omitzero"`
	// ExternalRef refers to objects that Bindery did not make. They are read and watched, and never written.
	// +optional
	ExternalRef *ExternalRef `json:"externalRef,omitempty"`
	// IncludeWhen is a list of conditions. Unless all are true, the resource is left out,
	// and so is every resource that depends on it.
	// +optional
	// +kubebuilder:validation:items:MinLength=1
	IncludeWhen []string `json:"includeWhen,omitempty"`
	// ReadyWhen is a list of conditions that must all be true before the resources that depend on this one are created.
	// They also decide the child's health, in place of kstatus. With ForEach, the variable "each" is one child.
	// +optional
	// +kubebuilder:validation:items:MinLength=1
	ReadyWhen []string `json:"readyWhen,omitempty"`
	// ForEach is a list of loops. Each maps one variable name to an expression that yields a list.
	// One child is created for each combination of items.
	// +optional
	// +kubebuilder:validation:items:MinProperties=1
	// +kubebuilder:validation:items:MaxProperties=1
	ForEach []map[string]string `json:"forEach,omitempty"`
	// Generate lists the keys of a Secret that get a random value, once.
	// The template reads those values as the variable "generated".
	// +optional
	Generate map[string]Generated `json:"generate,omitempty"`
	// Prunable lets Bindery delete a PersistentVolumeClaim, a generated Secret or another Blueprint's instance
	// when it is no longer rendered. By default those are kept, because they hold data.
	// +optional
	Prunable bool `json:"prunable,omitempty"`
	// Replaceable lets Bindery delete the child and create it again when it cannot be changed in place.
	// A child that holds data is never replaced.
	// +optional
	Replaceable bool `json:"replaceable,omitempty"`
	// AllowClusterScoped is the provider's consent to a cluster-scoped child in a backend, which can affect the whole
	// cluster. The child's name gets a suffix that differs for each tenant.
	// +optional
	AllowClusterScoped bool `json:"allowClusterScoped,omitempty"`
	// Stop says how to stop the child. Its patch has no expressions, and is undone when the instance starts again.
	// +optional
	Stop *Action `json:"stop,omitempty"`
	// Restart says how to restart the child. Its patch must use bindery.restart, so that each request changes the child.
	// +optional
	Restart *Action `json:"restart,omitempty"`
}

// Action is a change of a child that stops or restarts it.
type Action struct {
	// Patch has the fields to set.
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch runtime.RawExtension `json:"patch"`
	// DoneWhen is a list of conditions that are all true once the change has taken effect. The child is the variable "self".
	// +optional
	// +kubebuilder:validation:items:MinLength=1
	DoneWhen []string `json:"doneWhen,omitempty"`
}

// ExternalRef refers to one object by its name, or to a list of objects by their labels.
type ExternalRef struct {
	// APIVersion is that of the objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`
	// Kind is that of the objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Metadata selects the objects. Its values may have expressions.
	Metadata ExternalMetadata `json:"metadata"`
}

// ExternalMetadata selects objects. Set either Name or Selector.
type ExternalMetadata struct {
	// Name selects one object. The resources that depend on it wait until it exists.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Name string `json:"name,omitempty"`
	// Selector selects a list of objects, which may be empty.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Namespace is one of the tenant's namespaces. Default: the instance's.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Namespace string `json:"namespace,omitempty"`
}

// Generated describes a random string of capital letters and digits.
type Generated struct {
	// Length is from 16 to 256. Default: 32.
	// +optional
	// +kubebuilder:validation:Minimum=16
	// +kubebuilder:validation:Maximum=256
	Length int32 `json:"length,omitempty"`
}
