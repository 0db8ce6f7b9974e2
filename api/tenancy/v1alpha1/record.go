package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceRecord is Bindery's own evidence that it has made a workspace. Nothing is deleted, and no token issued, without one.
// It has no status subresource, so that a backup restores it whole.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Parent",type=string,JSONPath=`.spec.parentPath`
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.status.cluster`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Policy",type=string,JSONPath=`.status.deletionPolicy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the workspace. The operator sets only approvedFor.
	Spec WorkspaceRecordSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status WorkspaceRecordStatus `json:"status,omitzero"`
}

// WorkspaceRecordSpec says which workspace it is.
type WorkspaceRecordSpec struct {
	// Parent is the cluster ID of the workspace that has the Tenant.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Parent string `json:"parent"`
	// ParentPath is its path.
	// +kubebuilder:validation:MaxLength=1024
	ParentPath string `json:"parentPath"`
	// Name is that of the Tenant and of its Workspace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Name string `json:"name"`
	// Nonce marks the Workspace from its creation until its cluster ID is recorded.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Nonce string `json:"nonce"`
	// ApprovedFor is the UID of a new Tenant that may have the retained workspace.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ApprovedFor string `json:"approvedFor,omitempty"`
}

// RecordState is Attached to a Tenant, Ending once that is gone, and Retained once its kubeconfig is revoked.
//
// +kubebuilder:validation:Enum=Attached;Ending;Retained
type RecordState string

// The states.
const (
	RecordAttached RecordState = "Attached"
	RecordEnding   RecordState = "Ending"
	RecordRetained RecordState = "Retained"
)

// WorkspaceRecordStatus is what has been done.
type WorkspaceRecordStatus struct {
	// State says whether it has a Tenant.
	// +optional
	State RecordState `json:"state,omitempty"`
	// Tenant is the UID of that Tenant, or of the last.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Tenant string `json:"tenant,omitempty"`
	// DeletionPolicy is what the Tenant had when it was deleted.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Cluster is the cluster ID of the workspace, once that is ready.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`
	// Provisioned says that it has been complete.
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
	// Bindings are those that Bindery has made, as PATH:EXPORT.
	// +optional
	// +kubebuilder:validation:items:MaxLength=1280
	Bindings []string `json:"bindings,omitempty"`
	// Credentials describe the kubeconfig.
	// +optional
	Credentials Credentials `json:"credentials,omitzero"`
}

// Credentials describe a kubeconfig, and hold no part of it.
type Credentials struct {
	// Account is the name of its ServiceAccount. Each revocation chooses another, at random.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Account string `json:"account,omitempty"`
	// Revoke is the Tenant's spec.revoke when that was chosen.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Revoke string `json:"revoke,omitempty"`
	// Digest is a SHA-256 over the kubeconfig, the UID of its ServiceAccount and the settings.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest,omitempty"`
	// RenewAt is when the token is replaced.
	// +optional
	RenewAt *metav1.Time `json:"renewAt,omitempty"`
	// ExpiresAt is when it ends.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// WorkspaceRecordList is a list of that kind.
//
// +kubebuilder:object:root=true
type WorkspaceRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkspaceRecord `json:"items"`
}
