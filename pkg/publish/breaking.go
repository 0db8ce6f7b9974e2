package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Break is a change that would lose data or invalidate stored objects.
type Break struct {
	// Resource is the resource that changes, as "<plural>.<group>".
	Resource string
	// Version is the API version that changes. It is empty if the change is to the whole resource.
	Version string
	// Path is the field that changes, such as "spec.ports[*].name". It is empty if the change is to a whole version.
	Path string
	// Reason describes the change.
	Reason string
	// Objects is the number of stored objects that the change affects, or -1 if they could not be listed.
	Objects int
	// Tenants is the number of tenants that have such objects, or -1 if the objects could not be listed.
	Tenants int
	// AtMost is true if the counts are upper bounds, because only the server could tell which objects are affected.
	AtMost bool
}

// String describes the change and what it affects, in one line.
func (b Break) String() string {
	location := strings.Join(strings.Fields(b.Resource+" "+b.Version+" "+b.Path), " ")
	return fmt.Sprintf("%s: %s; it affects %s", location, b.Reason, b.describeCounts())
}

func (b Break) describeCounts() string {
	if b.Objects < 0 {
		return "an unknown number of objects"
	}
	counts := pluralize(b.Objects, "object") + " in " + pluralize(b.Tenants, "tenant")
	if b.AtMost && b.Objects > 0 {
		return "up to " + counts
	}
	return counts
}

func pluralize(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// checkBreakingChanges is the gate. It reports the plan's breaking changes with the number of objects that
// each affects, and refuses them unless AllowBreaking is set. It refuses even a change that affects no
// object, because a tenant could store one at any moment.
func (p *publisher) checkBreakingChanges(ctx context.Context) error {
	p.result.Breaks = nil
	if len(p.plan.breaks) == 0 {
		return nil
	}

	export, err := p.workspace.Export(ctx, p.export.Name)
	if errors.Is(err, survey.ErrExportNotFound) {
		// Tenants can still have objects of a deleted export, but there is no endpoint to list them through.
		export = &survey.Export{APIExport: &apisv1alpha1.APIExport{}, SliceErr: errors.New("the export has been deleted")}
	} else if err != nil {
		return err
	}

	p.result.Breaks, err = countAffected(ctx, export, p.plan.breaks)
	if err != nil {
		p.addWarning("cannot count the objects that are affected: %v", err)
	}
	if p.AllowBreaking {
		return nil
	}

	var descriptions []string
	for _, b := range p.result.Breaks {
		descriptions = append(descriptions, b.String())
	}
	return fmt.Errorf("%w: %s", ErrBreaking, strings.Join(descriptions, ". "))
}

// countAffected returns a Break with counts for each change, and the first error in listing objects.
// It lists each version of a resource once, however many changes it has.
func countAffected(ctx context.Context, export *survey.Export, changes []resourceBreak) ([]Break, error) {
	var counters []*breakCounter
	byResource := map[schema.GroupVersionResource][]*breakCounter{}
	for _, change := range changes {
		counter := &breakCounter{change: change, tenants: sets.New[*survey.Tenant]()}
		counters = append(counters, counter)
		resource := schema.ParseGroupResource(change.resource).WithVersion(change.Version)
		byResource[resource] = append(byResource[resource], counter)
	}

	var errs []error
	for resource, group := range byResource {
		errList := export.EachObject(ctx, resource, func(obj survey.Object) {
			for _, counter := range group {
				counter.observe(obj)
			}
		})
		err := firstError(export.Err(), errList)
		for _, counter := range group {
			counter.incomplete = err != nil
		}
		errs = append(errs, err)
	}

	var breaks []Break
	for _, counter := range counters {
		breaks = append(breaks, counter.toBreak())
	}
	return breaks, firstError(errs...)
}

// A breakCounter counts the objects and tenants that one change affects.
type breakCounter struct {
	change  resourceBreak
	objects int
	tenants sets.Set[*survey.Tenant]
	// incomplete is true if some objects could not be listed.
	incomplete bool
}

func (c *breakCounter) observe(obj survey.Object) {
	if c.change.Affects(obj.Object) {
		c.objects++
		c.tenants.Insert(obj.Tenant)
	}
}

func (c *breakCounter) toBreak() Break {
	b := Break{
		Resource: c.change.resource,
		Version:  c.change.Version,
		Path:     c.change.Path.String(),
		Reason:   c.change.Reason,
		Objects:  c.objects,
		Tenants:  c.tenants.Len(),
		AtMost:   c.change.Unsure,
	}
	if c.incomplete {
		b.Objects = -1
		b.Tenants = -1
	}
	return b
}

// compareSchemas returns the breaking changes in a move from live to desired. liveIsNewer is true if they
// exist only because live adds to desired, as it does after the program was rolled back.
func compareSchemas(live, desired *apisv1alpha1.APIResourceSchema) (breaks []compat.Break, liveIsNewer bool, _ error) {
	breaks, err := compat.Compare(&live.Spec, &desired.Spec)
	if err != nil || len(breaks) == 0 {
		return nil, false, err
	}
	reverse, err := compat.Compare(&desired.Spec, &live.Spec)
	if err != nil {
		return breaks, false, err
	}

	// New fields often come with new CEL rules, and every new rule is an unsure break. Those rules count as
	// part of the addition, provided that the live schema certainly adds something.
	addsFieldsAndRules := slices.ContainsFunc(breaks, isCertain) && !slices.ContainsFunc(reverse, isCertain)
	return breaks, len(reverse) == 0 || addsFieldsAndRules, nil
}

func isCertain(b compat.Break) bool { return !b.Unsure }
