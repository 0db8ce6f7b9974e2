// Package v1alpha1 is the API with which one object gives a team a workspace.
// Workspaces that bind it get Tenant. Plan and WorkspaceRecord are in the provider workspace.
//
// +kubebuilder:object:generate=true
// +groupName=tenancy.bindery.dev
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of all kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "tenancy.bindery.dev", Version: "v1alpha1"}

// CRDs holds the generated definitions.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers all kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Tenant{}, &TenantList{}, &Plan{}, &PlanList{}, &WorkspaceRecord{}, &WorkspaceRecordList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// Export is the name of the APIExport.
	Export = "tenancy.bindery.dev"
	// ParentLabel on a WorkspaceRecord has the cluster ID of the parent.
	ParentLabel = "tenancy.bindery.dev/parent"
	// NonceAnnotation on a Workspace has the nonce of its WorkspaceRecord.
	NonceAnnotation = "tenancy.bindery.dev/nonce"
	// ManagedLabel marks the objects that Bindery has created inside a Tenant's workspace.
	ManagedLabel = "tenancy.bindery.dev/managed"
)
