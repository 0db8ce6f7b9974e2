package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Break is a change that would lose data or invalidate stored objects.
type Break struct {
	// Version is empty for a change of the whole resource, and Path for one of a whole version.
	Resource, Version, Path string
	Reason                  string
	// Objects and Tenants count what it affects. They are -1 if the objects could not be listed.
	Objects, Tenants int
	// AtMost is set if only the server could tell which of those objects are affected.
	AtMost bool
}

func (b Break) String() string {
	plural := func(n int, noun string) string { return fmt.Sprint(n, " ", noun, map[bool]string{false: "s"}[n == 1]) }
	affects := plural(b.Objects, "object") + " in " + plural(b.Tenants, "tenant")
	if b.Objects < 0 {
		affects = "an unknown number of objects"
	} else if b.AtMost && b.Objects > 0 {
		affects = "up to " + affects
	}
	return fmt.Sprintf("%s: %s; it affects %s", strings.Join(strings.Fields(b.Resource+" "+b.Version+" "+b.Path), " "), b.Reason, affects)
}

// gate counts what the plan would break, and refuses it unless that is allowed.
func (p *publisher) gate(ctx context.Context) error {
	if p.result.Breaks = nil; len(p.plan.breaks) == 0 {
		return nil
	}
	export, err := p.client.Export(ctx, p.export.Name)
	if errors.Is(err, survey.ErrMissing) {
		export = &survey.Export{APIExport: &apisv1alpha1.APIExport{}, SliceErr: errors.New("the export has been deleted")}
	} else if err != nil {
		return err
	}
	// Each resource is listed once for each version.
	lists := map[schema.GroupVersionResource][]int{}
	for i, b := range p.plan.breaks {
		p.result.Breaks = append(p.result.Breaks, Break{Resource: b.resource, Version: b.Version, Path: b.Path.String(), Reason: b.Reason, AtMost: b.Unsure})
		resource := schema.ParseGroupResource(b.resource).WithVersion(b.Version)
		lists[resource] = append(lists[resource], i)
	}
	var unknown error
	for resource, indexes := range lists {
		unknown = cmp.Or(unknown, p.count(ctx, export, resource, indexes))
	}
	if unknown != nil {
		p.warn("cannot count the objects that are affected: %v", unknown)
	}
	if p.AllowBreaking {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrBreaking, strings.Join(lines(p.result.Breaks), ". "))
}

func lines(breaks []Break) (texts []string) {
	for _, b := range breaks {
		texts = append(texts, b.String())
	}
	return texts
}

func (p *publisher) count(ctx context.Context, export *survey.Export, resource schema.GroupVersionResource, indexes []int) error {
	objects := map[int]map[*survey.Tenant]int{}
	for _, i := range indexes {
		objects[i] = map[*survey.Tenant]int{}
	}
	err := cmp.Or(export.Err(), export.Objects(ctx, resource, func(obj survey.Object) {
		for _, i := range indexes {
			if p.plan.breaks[i].Affects(obj.Object) {
				objects[i][obj.Tenant]++
				p.result.Breaks[i].Objects++
			}
		}
	}))
	for _, i := range indexes {
		if p.result.Breaks[i].Tenants = len(objects[i]); err != nil {
			p.result.Breaks[i].Objects, p.result.Breaks[i].Tenants = -1, -1
		}
	}
	return err
}
