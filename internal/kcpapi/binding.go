package kcpapi

import (
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
)

// A Binding holds the fields of an APIBinding that decide whether its workspace is a tenant, and what
// that tenant grants. The runtime decodes one for each tenant, so it leaves out all other fields.
type Binding struct {
	Metadata bindingMetadata `json:"metadata"`
	Spec     bindingSpec     `json:"spec"`
	Status   bindingStatus   `json:"status"`
}

type bindingMetadata struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion"`
	// CreationTimestamp is in RFC 3339.
	CreationTimestamp string `json:"creationTimestamp"`
	Annotations       struct {
		Cluster logicalcluster.Name `json:"kcp.io/cluster"`
		Path    string              `json:"kcp.io/path"`
		// kcp keeps in these annotations the claims that v1alpha1 cannot express: those with verbs or a selector.
		RequestedClaims string `json:"apis.v1alpha2.kcp.io/status-export-permission-claims"`
		AcceptedClaims  string `json:"apis.v1alpha2.kcp.io/acceptable-permission-claims"`
		AppliedClaims   string `json:"apis.v1alpha2.kcp.io/status-applied-permission-claims"`
	} `json:"annotations"`
}

type bindingSpec struct {
	Reference struct {
		Export named `json:"export"`
	} `json:"reference"`
	PermissionClaims []claim `json:"permissionClaims"`
}

type bindingStatus struct {
	APIExportClusterName    logicalcluster.Name              `json:"apiExportClusterName"`
	Phase                   apisv1alpha1.APIBindingPhaseType `json:"phase"`
	ExportPermissionClaims  []claim                          `json:"exportPermissionClaims"`
	AppliedPermissionClaims []claim                          `json:"appliedPermissionClaims"`
	BoundResources          []boundResource                  `json:"boundResources"`
	Conditions              []bindingCondition               `json:"conditions"`
}

type bindingCondition struct {
	Reason string `json:"reason"`
}

type boundResource struct {
	Schema named `json:"schema"`
}

type named struct {
	Name string `json:"name"`
}

// BindingOf reduces a whole APIBinding to a Binding.
func BindingOf(whole *apisv1alpha1.APIBinding) *Binding {
	b := &Binding{}
	b.Metadata.Name = whole.Name
	b.Metadata.ResourceVersion = whole.ResourceVersion
	b.Metadata.Annotations.Cluster = logicalcluster.From(whole)
	b.Metadata.Annotations.Path = PathOf(whole).String()
	b.Metadata.Annotations.RequestedClaims = whole.Annotations[apisv1alpha2.StatusPermissionClaimsAnnotation]
	b.Metadata.Annotations.AcceptedClaims = whole.Annotations[apisv1alpha2.AcceptablePermissionClaimsAnnotation]
	b.Metadata.Annotations.AppliedClaims = whole.Annotations[apisv1alpha2.StatusAppliedClaimsAnnotation]

	if export := whole.Spec.Reference.Export; export != nil {
		b.Spec.Reference.Export.Name = export.Name
	}
	for _, c := range whole.Spec.PermissionClaims {
		b.Spec.PermissionClaims = append(b.Spec.PermissionClaims, claim{Group: c.Group, Resource: c.Resource, State: c.State})
	}

	b.Status.APIExportClusterName = logicalcluster.Name(whole.Status.APIExportClusterName)
	b.Status.Phase = whole.Status.Phase
	b.Status.ExportPermissionClaims = claimsOf(whole.Status.ExportPermissionClaims)
	b.Status.AppliedPermissionClaims = claimsOf(whole.Status.AppliedPermissionClaims)
	for _, bound := range whole.Status.BoundResources {
		b.Status.BoundResources = append(b.Status.BoundResources, boundResource{Schema: named{Name: bound.Schema.Name}})
	}
	for _, condition := range whole.Status.Conditions {
		b.Status.Conditions = append(b.Status.Conditions, bindingCondition{Reason: condition.Reason})
	}
	return b
}

// Name returns the name of the APIBinding.
func (b *Binding) Name() string { return b.Metadata.Name }

// GetResourceVersion returns the resource version of the APIBinding.
func (b *Binding) GetResourceVersion() string { return b.Metadata.ResourceVersion }

// Cluster returns the logical cluster that holds the APIBinding.
func (b *Binding) Cluster() logicalcluster.Name { return b.Metadata.Annotations.Cluster }

// Path returns the workspace path that the APIBinding carries. It can be empty before kcp v0.32.
func (b *Binding) Path() string { return b.Metadata.Annotations.Path }

// Binds reports whether kcp has resolved the binding to this export. The check is needed because the
// virtual workspace of an export that claims apibindings also shows the bindings of other exports.
func (b *Binding) Binds(export ExportID) bool {
	return b.Spec.Reference.Export.Name == export.Name && b.Status.APIExportClusterName == export.Cluster
}

// MayBind is like Binds, but is also true of a new binding to an export of this name that kcp has not
// resolved yet. Use it to count tenants, where overlooking one would be harmful.
func (b *Binding) MayBind(export ExportID) bool {
	unresolved := b.Status.APIExportClusterName == ""
	return b.Binds(export) || (unresolved && b.Spec.Reference.Export.Name == export.Name)
}

// ServesResources reports whether the workspace can hold objects of the export's kinds. That is also true
// while the binding is moving to a new schema, and while it is being deleted and waits for finalizers.
func (b *Binding) ServesResources() bool {
	return b.Status.Phase == apisv1alpha1.APIBindingPhaseBound || len(b.Status.BoundResources) > 0
}

// SchemaNames returns the names of the APIResourceSchemas that are bound.
func (b *Binding) SchemaNames() []string {
	var names []string
	for _, bound := range b.Status.BoundResources {
		names = append(names, bound.Schema.Name)
	}
	return names
}

// HasNamingConflict reports whether kcp cannot give the binding the export's schemas, because another API in
// the workspace has one of their names. The binding keeps the schemas that it had.
func (b *Binding) HasNamingConflict() bool {
	return slices.Contains(b.Status.Conditions, bindingCondition{Reason: apisv1alpha1.NamingConflictsReason})
}
