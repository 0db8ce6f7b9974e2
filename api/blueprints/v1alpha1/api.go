package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// API is the kind of a Blueprint's instances.
type API struct {
	// Group is the API group, such as apps.example.com.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group"`
	// Version is the API version, such as v1.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version"`
	// Kind is the name of the kind, in CamelCase.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Plural is the resource name. Default: the kind's lower-case English plural.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Plural string `json:"plural,omitempty"`
	// Schema is the OpenAPI schema of an instance's spec. The field name lifecycle is reserved.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Schema *runtime.RawExtension `json:"schema,omitempty"`
	// SimpleSchema is a short form of Schema, in the syntax of kro. Set one of the two.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	SimpleSchema *runtime.RawExtension `json:"simpleSchema,omitempty"`
	// Types defines named types for SimpleSchema.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Types *runtime.RawExtension `json:"types,omitempty"`
	// Scope is Namespaced, the default, or Cluster. It cannot be changed later.
	// +optional
	Scope Scope `json:"scope,omitempty"`
	// ShortNames are other names of the kind for kubectl.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	ShortNames []string `json:"shortNames,omitempty"`
	// Categories are the groups of kinds, such as all, in which kubectl lists this one.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	Categories []string `json:"categories,omitempty"`
	// AdditionalPrinterColumns are shown by "kubectl get" before the built-in columns. One with the name of a built-in
	// column replaces that.
	// +optional
	// +kubebuilder:validation:MaxItems=32
	AdditionalPrinterColumns []PrinterColumn `json:"additionalPrinterColumns,omitempty"`
	// Scale gives instances the scale subresource.
	// +optional
	Scale *Scale `json:"scale,omitempty"`
}

// Scope says whether instances are in a namespace.
// +kubebuilder:validation:Enum=Namespaced;Cluster
type Scope string

// The scopes are those of a CRD.
const (
	ScopeNamespaced Scope = "Namespaced"
	ScopeCluster    Scope = "Cluster"
)

// PrinterColumn is a column of "kubectl get", as in a CRD.
type PrinterColumn struct {
	// Name is the column's heading.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Type is integer, number, string, boolean or date.
	// +kubebuilder:validation:Enum=integer;number;string;boolean;date
	Type string `json:"type"`
	// JSONPath selects the value in an instance, such as .spec.replicas.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	JSONPath string `json:"jsonPath"`
	// Format is an OpenAPI format of the type.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Format string `json:"format,omitempty"`
	// Description says what the column shows.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`
	// Priority above 0 shows the column only with "-o wide".
	// +optional
	// +kubebuilder:validation:Minimum=0
	Priority int32 `json:"priority,omitempty"`
}

// Scale names the fields of an instance that the scale subresource stands for, as in a CRD.
type Scale struct {
	// SpecReplicasPath is an integer in the spec, such as .spec.replicas.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	SpecReplicasPath string `json:"specReplicasPath"`
	// StatusReplicasPath is a field that the Blueprint's status defines, such as .status.replicas.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	StatusReplicasPath string `json:"statusReplicasPath"`
	// LabelSelectorPath is a field that has a label selector as a string.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	LabelSelectorPath *string `json:"labelSelectorPath,omitempty"`
}
