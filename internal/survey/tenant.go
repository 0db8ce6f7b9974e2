package survey

import (
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Tenant is a workspace that binds an export. Path and Binding come from objects that the tenant can edit, so neither is trusted.
type Tenant struct {
	Cluster logicalcluster.Name
	// Path is empty if it is not known. Export.ResolvePaths looks it up.
	Path     logicalcluster.Path
	Binding  *apisv1alpha1.APIBinding
	Endpoint *Endpoint

	export *apisv1alpha1.APIExport
}

// String returns the tenant's path, or else its cluster ID. It is safe to print on a terminal.
func (t *Tenant) String() string {
	if t.Path.Empty() {
		return terminal.Line(t.Cluster.String())
	}
	return terminal.Line(t.Path.String())
}

// A State summarizes a tenant's APIBinding.
type State string

const (
	// Binding means that kcp has not completed the binding yet.
	Binding State = "Binding"
	// Bound means that the tenant has the export's current schemas.
	Bound State = "Bound"
	// Updating means that kcp has yet to give the tenant the export's current schemas.
	Updating State = "Updating"
	// Stuck means that kcp cannot give the tenant the export's schemas. StuckReason says why.
	Stuck State = "Stuck"
	// Deleting means that the binding is being deleted.
	Deleting State = "Deleting"
)

// State returns the state of the tenant's binding.
func (t *Tenant) State() State {
	if t.Binding.DeletionTimestamp != nil {
		return Deleting
	}
	if t.StuckReason() != "" {
		return Stuck
	}
	binding := kcpapi.BindingOf(t.Binding)
	if !binding.ServesResources() {
		return Binding
	}
	if !sets.New(binding.SchemaNames()...).HasAll(t.export.Spec.LatestResourceSchemas...) {
		return Updating
	}
	return Bound
}

// StuckReason returns kcp's reason for not giving the tenant the export's schemas, or "" if it reports none.
func (t *Tenant) StuckReason() string {
	for _, condition := range t.Binding.Status.Conditions {
		aboutSchemas := condition.Reason == apisv1alpha1.NamingConflictsReason ||
			condition.Reason == apisv1alpha1.APIResourceSchemaInvalidReason
		if aboutSchemas && condition.Status == corev1.ConditionFalse {
			return terminal.Line(fmt.Sprintf("%s: %.200s", condition.Reason, condition.Message))
		}
	}
	return ""
}

// BoundResource returns the binding's entry for a resource. It returns false if the tenant does not have the resource.
func (t *Tenant) BoundResource(resource schema.GroupResource) (apisv1alpha1.BoundAPIResource, bool) {
	for _, bound := range t.Binding.Status.BoundResources {
		if bound.Group == resource.Group && bound.Resource == resource.Resource {
			return bound, true
		}
	}
	return apisv1alpha1.BoundAPIResource{}, false
}

// UnacceptedClaims returns the resources whose claims the tenant has not accepted as the export requests them.
func (t *Tenant) UnacceptedClaims() []string {
	var resources []string
	for _, resource := range kcpapi.UnacceptedClaims(t.export, t.Binding) {
		resources = append(resources, resource.String())
	}
	return resources
}

// ListsAllClaims reports whether kcp has copied all of the export's claims into the binding's status.
// Until it has, "bind" cannot accept them.
func (t *Tenant) ListsAllClaims() bool {
	for _, claim := range t.export.Spec.PermissionClaims {
		if !slices.ContainsFunc(t.Binding.Status.ExportPermissionClaims, claim.EqualGRI) {
			return false
		}
	}
	return true
}
