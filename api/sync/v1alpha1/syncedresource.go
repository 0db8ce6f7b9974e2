package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/fleet"
)

// SyncedResource offers tenants a kind that an operator serves in a backend. Bindery copies each tenant's objects into
// the backend, and their status back.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Export",type=string,JSONPath=`.spec.export`
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source.kind`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SyncedResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which kind is offered, and how.
	Spec SyncedResourceSpec `json:"spec"`
	// Status says what is in service, and what is held back.
	// +optional
	Status SyncedResourceStatus `json:"status,omitzero"`
}

// SyncedResourceSpec says which kind is offered, and how. Once it is in service, its export, backend, projection, and
// the group and kind of its source cannot be changed.
type SyncedResourceSpec struct {
	// Export is the name of the APIExport, which several SyncedResources may share.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Export string `json:"export"`
	// Backend names the cluster in which the operator runs. It can be left out if the server has only one backend.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Backend string `json:"backend,omitempty"`
	// Source is the kind in the backend, which a CRD must define.
	Source Source `json:"source"`
	// Projection gives the kind other names for tenants.
	// +optional
	Projection Projection `json:"projection,omitzero"`
	// Hide lists fields, such as spec.issuerRef, that are left out of the tenants' schema and never copied either way.
	// +optional
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=512
	Hide []string `json:"hide,omitempty"`
	// Set has values for fields of the backend's copy, by their paths. The values may have ${...} expressions.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	Set map[string]apiextensionsv1.JSON `json:"set,omitempty"`
	// AllowLabels lists the keys of the labels that are copied. A key may end in *. Default: none.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=317
	AllowLabels []string `json:"allowLabels,omitempty"`
	// AllowAnnotations is like AllowLabels, for annotations.
	// +optional
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=317
	AllowAnnotations []string `json:"allowAnnotations,omitempty"`
	// Related lists the objects that travel with each object.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Related []Related `json:"related,omitempty"`
	// Placement chooses a backend for each object. Its expressions can use object and tenant. Backend then only says where
	// the CRD is read, and defaults to the first backend that the selector can match.
	// +optional
	Placement *fleet.Placement `json:"placement,omitempty"`
	// Limits say how many objects a tenant may have.
	// +optional
	Limits *fleet.Limits `json:"limits,omitempty"`
}

// Source is a kind in a backend.
type Source struct {
	// Group is its API group, such as cert-manager.io.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group"`
	// Kind is its name, such as Certificate.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Version is the API version to offer. Default: the one in service for as long as the backend serves it, and
	// otherwise the one that the backend stores.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Version string `json:"version,omitempty"`
}

// Projection has the names under which tenants see a kind. Each defaults to that of the source.
type Projection struct {
	// Group is the API group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`
	// Kind is the name of the kind.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`
	// Plural is the resource name. If Kind is set, it defaults to the lower-case English plural of that.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Plural string `json:"plural,omitempty"`
}

// Origin is the side that has the original of a related object.
// +kubebuilder:validation:Enum=Tenant;Backend
type Origin string

// The other side gets a copy with the same name.
const (
	FromTenant  Origin = "Tenant"
	FromBackend Origin = "Backend"
)

// RelatedKind is a namespaced kind whose objects are copied in one direction.
type RelatedKind struct {
	// APIVersion is that of the objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`
	// Kind is that of the objects.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// From is Backend for what the operator makes, and Tenant for what it reads.
	From Origin `json:"from"`
}

// Related selects objects that travel with an object. Set either Name or Selector. Their values may have expressions.
type Related struct {
	RelatedKind `json:",inline"`

	// Name selects one object. If an expression in it reads a field that is not set, it selects none.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Name string `json:"name,omitempty"`
	// Selector selects objects by their labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Namespace is one of the tenant's namespaces. Default: the object's. A cluster-scoped source needs it.
	// +optional
	// +kubebuilder:validation:MaxLength=10000
	Namespace string `json:"namespace,omitempty"`
}

// SyncedResourceStatus says what is in service, and what is held back.
type SyncedResourceStatus struct {
	// Served is what tenants are served with. It stays while a later spec or schema cannot be published.
	// +optional
	Served *Served `json:"served,omitempty"`
	// Held is set while a new schema is not published because it has breaking changes.
	// +optional
	Held *Held `json:"held,omitempty"`
	// ObservedGeneration is the generation that was last reconciled.
	// +optional
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has the condition Ready, which is true if the current spec and the backend's current schema are in service.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Served is what tenants are served with.
type Served struct {
	// Spec is the last spec that was published, with its backend and its source's version filled in.
	Spec SyncedResourceSpec `json:"spec"`
	// Schema is the name of the APIResourceSchema.
	// +kubebuilder:validation:MaxLength=253
	Schema string `json:"schema"`
	// RelatedKinds lists the related kinds in service, and earlier ones whose copies may still have to be removed.
	// +optional
	// +kubebuilder:validation:MaxItems=256
	RelatedKinds []RelatedKind `json:"relatedKinds,omitempty"`
}

// Held describes a schema that waits to be accepted.
type Held struct {
	// ID stands for exactly these findings. "bindery sync accept" puts it into the annotation sync.bindery.dev/accept.
	// +kubebuilder:validation:MaxLength=63
	ID string `json:"id"`
	// Findings are the breaking changes, each with the number of objects that it affects. Only the first 100 are listed.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=1024
	Findings []string `json:"findings"`
}

// SyncedResourceList is a list of SyncedResources.
//
// +kubebuilder:object:root=true
type SyncedResourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SyncedResource `json:"items"`
}
