package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Instance is the ledger's record of one thing that can be sold. Bindery writes it.
// It has no status subresource, so that restoring a backup also restores its status.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=capacity
// +kubebuilder:printcolumn:name="Offering",type=string,JSONPath=`.spec.offering`
// +kubebuilder:printcolumn:name="Draining",type=boolean,JSONPath=`.spec.draining`
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.status.holder.buyer.path`
// +kubebuilder:printcolumn:name="Peer",type=string,JSONPath=`.status.holder.buyer.peer`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.node.name`
// +kubebuilder:printcolumn:name="Released",type=date,JSONPath=`.status.releasedAt`
// +kubebuilder:printcolumn:name="Transaction",type=string,JSONPath=`.status.holder.transaction`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Instance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is its entry in the inventory file.
	Spec InstanceSpec `json:"spec"`
	// Status is written by Bindery.
	// +optional
	Status InstanceStatus `json:"status,omitzero"`
}

// InstanceSpec is one entry of the inventory.
type InstanceSpec struct {
	// ID identifies the instance in the inventory file and in contracts.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id"`
	// Offering is the name of its Offering.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Offering string `json:"offering"`
	// NodeName is the name of its Node. Default: the ID.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName,omitempty"`
	// ProviderID is the spec.providerID of its Node. Default: bindery://<ID>.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ProviderID string `json:"providerID,omitempty"`
	// InternalIP is the address of its Node inside the cluster. Default: the kubelet's --node-ip.
	// +optional
	// +kubebuilder:validation:MaxLength=45
	InternalIP string `json:"internalIP,omitempty"`
	// ExternalIP is the address of its Node from outside the cluster.
	// +optional
	// +kubebuilder:validation:MaxLength=45
	ExternalIP string `json:"externalIP,omitempty"`
	// Draining keeps the instance from being sold, and cordons its Node.
	// +optional
	Draining bool `json:"draining,omitempty"`
	// CleanedAt is when the instance was last cleaned for the next buyer.
	// +optional
	CleanedAt *metav1.MicroTime `json:"cleanedAt,omitempty"`
	// Removed is set once the instance is no longer in the inventory file. The object stays while it has a holder.
	// +optional
	Removed bool `json:"removed,omitempty"`
}

// InstanceStatus is empty while the instance is free.
type InstanceStatus struct {
	// Holder is the Transaction that has the instance, or that had it until releasedAt.
	// +optional
	Holder *Holder `json:"holder,omitempty"`
	// ReleasedAt is when the holder gave the instance up.
	// It stays set while the instance waits for its Node to be deleted, or for cleaning.
	// +optional
	ReleasedAt *metav1.MicroTime `json:"releasedAt,omitempty"`
	// Used is set on a released instance that was purchased, and not only held. It may then need cleaning.
	// +optional
	Used bool `json:"used,omitempty"`
	// Node is the Node that Bindery has adopted for the instance.
	// +optional
	Node *NodeReference `json:"node,omitempty"`
}

// Holder is one attempt of one Transaction to get the instance.
type Holder struct {
	// Transaction is the name of the Transaction.
	// +kubebuilder:validation:MaxLength=253
	Transaction string `json:"transaction"`
	// Nonce is the Transaction's spec.nonce.
	// +kubebuilder:validation:MaxLength=64
	Nonce string `json:"nonce"`
	// Attempt is the Transaction's status.attempt at the time of the claim.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Attempt int32 `json:"attempt,omitempty"`
	// Buyer is the Transaction's spec.buyer.
	Buyer Buyer `json:"buyer"`
}

// NodeReference is a Node in a tenant's cluster.
type NodeReference struct {
	// Cluster is the name of the TenantCluster.
	// +kubebuilder:validation:MaxLength=63
	Cluster string `json:"cluster"`
	// Name is the name of the Node.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// ProviderID is the provider ID that Bindery gave the Node. Bindery does not touch a Node that has another.
	// +kubebuilder:validation:MaxLength=253
	ProviderID string `json:"providerID"`
}

// InstanceList is a list of Instance objects.
//
// +kubebuilder:object:root=true
type InstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Instance `json:"items"`
}
