package tenant

import (
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// apiBinding has the fields of an APIBinding that are used; decoding skips the rest.
type apiBinding struct {
	Metadata struct {
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
		Annotations     struct {
			Cluster logicalcluster.Name `json:"kcp.io/cluster"`
			Path    string              `json:"kcp.io/path"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Reference struct {
			Export struct {
				Name string `json:"name"`
			} `json:"export"`
		} `json:"reference"`
		Claims []claim `json:"permissionClaims"`
	} `json:"spec"`
	Status struct {
		ExportCluster   logicalcluster.Name              `json:"apiExportClusterName"`
		Phase           apisv1alpha1.APIBindingPhaseType `json:"phase"`
		Applied         []claim                          `json:"appliedPermissionClaims"`
		RequestedClaims []claim                          `json:"exportPermissionClaims"`
		Bound           []struct {
			Schema struct {
				Name string `json:"name"`
			} `json:"schema"`
		} `json:"boundResources"`
	} `json:"status"`
}

type claim struct {
	Group    string                                      `json:"group"`
	Resource string                                      `json:"resource"`
	State    apisv1alpha1.AcceptablePermissionClaimState `json:"state"`
}

func (c claim) resource() schema.GroupResource {
	return schema.GroupResource{Group: c.Group, Resource: c.Resource}
}

func (b *apiBinding) GetResourceVersion() string { return b.Metadata.ResourceVersion }

// binds leaves out the bindings of other exports, which show up if this one claims apibindings.
func (b *apiBinding) binds(at endpoint.Address) bool {
	return b.Spec.Reference.Export.Name == at.Export && b.Status.ExportCluster == at.ExportCluster
}

// usable is also true of a binding that is being deleted, whose objects still
// need finalizing, and of one that is moving to a new schema.
func (b *apiBinding) usable() bool {
	return b.Status.Phase == apisv1alpha1.APIBindingPhaseBound || len(b.Status.Bound) > 0
}

func (b *apiBinding) accepts(resource schema.GroupResource) bool {
	return slices.ContainsFunc(b.Spec.Claims, func(c claim) bool {
		return c.State == apisv1alpha1.ClaimAccepted && c.resource() == resource
	})
}

func (b *apiBinding) claims() (inForce []string) {
	for _, c := range b.Status.Applied {
		if b.accepts(c.resource()) {
			inForce = append(inForce, c.resource().String())
		}
	}
	return inForce
}

func (b *apiBinding) asked() (resources []string) {
	for _, c := range b.Status.RequestedClaims {
		resources = append(resources, c.resource().String())
	}
	return resources
}

func (b *apiBinding) schemas() (names []string) {
	for _, bound := range b.Status.Bound {
		names = append(names, bound.Schema.Name)
	}
	return names
}
