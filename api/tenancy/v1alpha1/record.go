package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceRecord is Bindery's proof that it has created a workspace.
// Bindery deletes a workspace, or issues a token for it, only if it has a record of it.
// It has no status subresource, so that restoring a backup also restores its status.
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

// WorkspaceRecordSpec identifies the workspace.
type WorkspaceRecordSpec struct {
	// Parent is the cluster ID of the workspace that has the Tenant.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Parent string `json:"parent"`
	// ParentPath is the path of the workspace that has the Tenant.
	// +kubebuilder:validation:MaxLength=1024
	ParentPath string `json:"parentPath"`
	// Name is the name of the Tenant and of its Workspace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Name string `json:"name"`
	// Nonce is a random value in an annotation of the Workspace. It identifies that until its cluster ID is recorded.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="it cannot be changed"
	Nonce string `json:"nonce"`
	// ApprovedFor is set by the operator to the UID of a new Tenant that may adopt the retained workspace.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	ApprovedFor string `json:"approvedFor,omitempty"`
}

// RecordState is Attached while the workspace has a Tenant, and Ending while a deleted Tenant is being cleaned up.
// It is Retained once the kubeconfig has been revoked and the workspace is kept.
//
// +kubebuilder:validation:Enum=Attached;Ending;Retained
type RecordState string

// The states.
const (
	RecordAttached RecordState = "Attached"
	RecordEnding   RecordState = "Ending"
	RecordRetained RecordState = "Retained"
)

// WorkspaceRecordStatus records what Bindery has done for the workspace.
type WorkspaceRecordStatus struct {
	// State says whether the workspace has a Tenant.
	// +optional
	State RecordState `json:"state,omitempty"`
	// Tenant is the UID of the workspace's current or last Tenant.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Tenant string `json:"tenant,omitempty"`
	// DeletionPolicy is the policy that the Tenant had when it was deleted.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Cluster is the cluster ID of the workspace, once that is ready.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster,omitempty"`
	// Provisioned is set once the workspace has been completely set up for the first time.
	// +optional
	Provisioned bool `json:"provisioned,omitempty"`
	// Bindings lists the APIBindings that Bindery has created, as PATH:EXPORT.
	// +optional
	// +kubebuilder:validation:items:MaxLength=1280
	Bindings []string `json:"bindings,omitempty"`
	// Credentials describe the kubeconfig.
	// +optional
	Credentials Credentials `json:"credentials,omitzero"`
}

// Credentials describe a kubeconfig, and hold no part of it.
type Credentials struct {
	// Account is the name of the kubeconfig's ServiceAccount. Each revocation chooses a new, random name.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Account string `json:"account,omitempty"`
	// Revoke is the value that the Tenant's spec.revoke had when the ServiceAccount was chosen.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Revoke string `json:"revoke,omitempty"`
	// Digest is a SHA-256 over the kubeconfig, the UID of its ServiceAccount, the server's URL and the CA.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest,omitempty"`
	// RenewAt is when the token is replaced.
	// +optional
	RenewAt *metav1.Time `json:"renewAt,omitempty"`
	// ExpiresAt is when the token expires.
	// +optional
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
}

// WorkspaceRecordList is a list of WorkspaceRecord objects.
//
// +kubebuilder:object:root=true
type WorkspaceRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []WorkspaceRecord `json:"items"`
}
