package publish

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// Count returns how many objects of an export's kinds there are, and in how many tenants. It asks
// every endpoint, and fails unless all of them answer, so that zero is evidence.
func Count(ctx context.Context, cfg *rest.Config, export string) (objects, tenants int, _ error) {
	provider, err := survey.Open(cfg)
	if err != nil {
		return 0, 0, err
	}
	found, err := provider.Export(ctx, export)
	if err != nil {
		return 0, 0, err
	}
	owners, errs := sets.New[*survey.Tenant](), []error{found.Err()}
	for _, resource := range survey.Resources(found.APIExport) {
		errs = append(errs, found.Objects(ctx, resource.WithVersion(""), func(obj survey.Object) {
			objects++
			owners.Insert(obj.Tenant)
		}))
	}
	return objects, owners.Len(), cmp.Or(errs...)
}
