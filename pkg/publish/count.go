package publish

import (
	"cmp"
	"context"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Holding is what one tenant has of an export's kinds.
type Holding struct {
	Cluster logicalcluster.Name
	// Path is the cluster ID if kcp will not tell.
	Path    logicalcluster.Path
	Objects int
}

// Count returns how many objects of an export's kinds each tenant has, if any. It asks
// every endpoint, and fails unless all of them answer, so that zero is evidence.
func Count(ctx context.Context, cfg *rest.Config, export string) (holdings []Holding, _ error) {
	provider, err := survey.Open(cfg)
	if err != nil {
		return nil, err
	}
	found, err := provider.Export(ctx, export)
	if err != nil {
		return nil, err
	}
	counts, errs := map[*survey.Tenant]int{}, []error{found.Err()}
	for _, resource := range survey.Resources(found.APIExport) {
		errs = append(errs, found.Objects(ctx, resource.WithVersion(""), func(obj survey.Object) { counts[obj.Tenant]++ }))
	}
	for _, tenant := range found.Tenants() {
		if counts[tenant] > 0 {
			holdings = append(holdings, Holding{tenant.Cluster, logicalcluster.NewPath(tenant.String()), counts[tenant]})
		}
	}
	return holdings, cmp.Or(errs...)
}
