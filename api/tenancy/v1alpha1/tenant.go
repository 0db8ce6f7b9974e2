package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tenant asks for a workspace for a team. Bindery creates a child workspace with the Tenant's name,
// sets it up as a Plan says, and writes a kubeconfig for it into a Secret.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.spec.plan`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.status.path`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec can be changed at any time.
	Spec TenantSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status TenantStatus `json:"status,omitzero"`
}

// TenantSpec is what a team asks for.
type TenantSpec struct {
	// Plan is the name of one of the provider's Plans.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Plan string `json:"plan"`
	// Admins get the ClusterRole cluster-admin in the workspace.
	// +optional
	Admins Admins `json:"admins,omitzero"`
	// DeletionPolicy says what becomes of the workspace when the Tenant is deleted, also by unbinding.
	// +optional
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Revoke is any text, such as the date. Each new value revokes all tokens of the kubeconfig, and issues a new one.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Revoke string `json:"revoke,omitempty"`
}

// Admins are users and groups, as kcp authenticates them.
type Admins struct {
	// Users are user names.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Users []string `json:"users,omitempty"`
	// Groups are group names.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	Groups []string `json:"groups,omitempty"`
}

// DeletionPolicy is Retain, which revokes the kubeconfig and keeps the workspace, or Delete.
//
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

// The policies.
const (
	DeletionPolicyRetain DeletionPolicy = "Retain"
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

// Phase summarizes a Tenant's conditions. No phase is final.
//
// +kubebuilder:validation:Enum=Pending;Provisioning;Ready;Failed;Terminating
type Phase string

// The phases.
const (
	PhasePending      Phase = "Pending"
	PhaseProvisioning Phase = "Provisioning"
	PhaseReady        Phase = "Ready"
	PhaseFailed       Phase = "Failed"
	PhaseTerminating  Phase = "Terminating"
)

// TenantStatus is a report. Bindery never reads it back.
type TenantStatus struct {
	// Phase is Pending, Provisioning, Ready, Failed or Terminating.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Path is the path of the workspace.
	// +optional
	// +kubebuilder:validation:MaxLength=1100
	Path string `json:"path,omitempty"`
	// Cluster is the cluster ID of the workspace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`
	// KubeconfigSecretRef names a Secret in the same workspace as the Tenant.
	// Its key kubeconfig has a kubeconfig for the new workspace.
	// +optional
	KubeconfigSecretRef *SecretReference `json:"kubeconfigSecretRef,omitempty"`
	// TokenExpiresAt is when the kubeconfig's token expires. Bindery replaces the token after half of its lifetime.
	// +optional
	TokenExpiresAt *metav1.Time `json:"tokenExpiresAt,omitempty"`
	// Revoked is the last spec.revoke that has been carried out.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Revoked string `json:"revoked,omitempty"`
	// Conditions has Ready, Provisioned and FollowsPlan. Provisioned is true once the workspace has been set up.
	// FollowsPlan is false while the workspace keeps a binding or a type from an earlier Plan.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SecretReference names a Secret.
type SecretReference struct {
	// Namespace is the namespace of the Secret.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Name is the name of the Secret.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// TenantList is a list of Tenant objects.
//
// +kubebuilder:object:root=true
type TenantList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Tenant `json:"items"`
}
