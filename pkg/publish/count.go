package publish

import (
	"context"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Holding is the number of objects of an export's kinds that one tenant has.
type Holding struct {
	// Cluster is the tenant's logical cluster.
	Cluster logicalcluster.Name
	// Path is the tenant's workspace path, or its cluster ID if its APIBinding carries no path.
	Path logicalcluster.Path
	// Objects is the number of objects, over all of the export's kinds.
	Objects int
}

// Count returns a Holding for each tenant that has objects of an export's kinds. It makes live lists at
// every endpoint, and returns an error unless the endpoints are known and all of them answer. So an empty
// result without an error proves that there are no objects.
func Count(ctx context.Context, cfg *rest.Config, export string) ([]Holding, error) {
	return count(ctx, cfg, export, func(schema.GroupResource) bool { return true })
}

// CountResource is [Count] for one of the export's resources.
func CountResource(ctx context.Context, cfg *rest.Config, export string, resource schema.GroupResource) ([]Holding, error) {
	return count(ctx, cfg, export, func(other schema.GroupResource) bool { return other == resource })
}

func count(ctx context.Context, cfg *rest.Config, export string, includes func(schema.GroupResource) bool) ([]Holding, error) {
	workspace, err := survey.Open(cfg)
	if err != nil {
		return nil, err
	}
	found, err := workspace.Export(ctx, export)
	if err != nil {
		return nil, err
	}

	counts := map[*survey.Tenant]int{}
	errs := []error{found.ConfirmTenants(ctx)}
	for _, resource := range kcpapi.ExportedResources(found.APIExport) {
		if !includes(resource) {
			continue
		}
		err := found.EachObject(ctx, resource.WithVersion(""), func(obj survey.Object) { counts[obj.Tenant]++ })
		errs = append(errs, err)
	}

	var holdings []Holding
	for _, tenant := range found.Tenants() {
		if counts[tenant] == 0 {
			continue
		}
		holdings = append(holdings, Holding{
			Cluster: tenant.Cluster,
			Path:    logicalcluster.NewPath(tenant.String()),
			Objects: counts[tenant],
		})
	}
	return holdings, firstError(errs...)
}
