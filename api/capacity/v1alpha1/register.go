// Package v1alpha1 is the API with which an operator rents out a limited stock.
// Tenants get Discovery, Reservation and Contract. The other kinds are in the provider workspace.
//
// +kubebuilder:object:generate=true
// +groupName=capacity.bindery.dev
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of all kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "capacity.bindery.dev", Version: "v1alpha1"}

// CRDs holds the generated definitions.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers all kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&Discovery{}, &DiscoveryList{}, &Reservation{}, &ReservationList{}, &Contract{}, &ContractList{},
		&Offering{}, &OfferingList{}, &Inventory{}, &InventoryList{}, &Instance{}, &InstanceList{},
		&Transaction{}, &TransactionList{}, &Peer{}, &PeerList{}, &TenantCluster{}, &TenantClusterList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// Export is the name of the APIExport.
	Export = "capacity.bindery.dev"
	// BuyerLabel on a Transaction has the cluster ID of its tenant.
	BuyerLabel = "capacity.bindery.dev/buyer"
	// PeerLabel on a Transaction has the name of the Peer that buys.
	PeerLabel = "capacity.bindery.dev/peer"
	// ClusterLabel on a Node names its TenantCluster.
	ClusterLabel = "capacity.bindery.dev/cluster"
	// CordonedAnnotation marks a Node that Bindery has cordoned, and so may uncordon.
	CordonedAnnotation = "capacity.bindery.dev/cordoned"
)
