package publish

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// countAffected sets the counts of breaks[i] for each findings[i] whose objects can be listed, and returns the
// first error in listing. It lists each version of a resource once, however many changes it has.
func countAffected(ctx context.Context, export *survey.Export, findings []compat.Finding, breaks []Break) error {
	if len(findings) == 0 {
		return nil
	}
	var counters []*counter
	byResource := map[schema.GroupVersionResource][]*counter{}
	for _, finding := range findings {
		c := &counter{finding: finding, objects: sets.New[survey.ObjectKey](), tenants: sets.New[*survey.Tenant]()}
		counters = append(counters, c)
		for _, b := range finding.Breaks {
			resource := schema.ParseGroupResource(finding.Resource).WithVersion(b.Version)
			if !slices.Contains(byResource[resource], c) {
				byResource[resource] = append(byResource[resource], c)
			}
		}
	}

	var errs []error
	for resource, group := range byResource {
		errList := export.EachObject(ctx, resource, func(obj survey.Object) {
			for _, c := range group {
				c.observe(resource.Version, obj)
			}
		})
		err := firstError(export.Err(), errList)
		for _, c := range group {
			c.incomplete = c.incomplete || err != nil
		}
		errs = append(errs, err)
	}

	for i, c := range counters {
		if !c.incomplete {
			breaks[i].Objects = c.objects.Len()
			breaks[i].Tenants = c.tenants.Len()
		}
	}
	return firstError(errs...)
}

// A counter collects the objects and tenants that one finding affects. An object is listed in each version of
// the finding, and counts once.
type counter struct {
	finding compat.Finding
	objects sets.Set[survey.ObjectKey]
	tenants sets.Set[*survey.Tenant]
	// incomplete is true if some objects could not be listed.
	incomplete bool
}

// observe counts an object that was listed for the changes in a version.
func (c *counter) observe(version string, obj survey.Object) {
	for _, b := range c.finding.Breaks {
		if b.Version == version && b.Affects(obj.Object) {
			c.objects.Insert(obj.Key())
			c.tenants.Insert(obj.Tenant)
			return
		}
	}
}
