package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/compat"
)

// publishedPrefix starts the annotation of an export that has one publisher's share, as JSON.
const publishedPrefix = "published.bindery.dev/"

// A share is what one publisher has put on an export. It is stored, so its form must never change.
type share struct {
	Resources []string `json:"resources,omitempty"`
	Claims    []string `json:"claims,omitempty"`
}

// A plan is the way from one state of the export to the wanted one.
type plan struct {
	// schemas are those that have to exist.
	schemas         []*apisv1alpha1.APIResourceSchema
	steps, warnings []string
	breaks          []resourceBreak
	// addedClaims includes those that are changed.
	addedClaims []string
	// swapped is set if tenants get other schemas than they have.
	swapped bool
}

type resourceBreak struct {
	compat.Break
	resource string
}

func (p *plan) step(format string, args ...any) {
	p.steps = append(p.steps, fmt.Sprintf(format, args...))
}

// makePlan edits export into what is wanted.
func (p *publisher) makePlan(ctx context.Context, export *unstructured.Unstructured) error {
	p.plan, p.result.Schemas = &plan{}, nil
	var before share
	others := [2]sets.Set[string]{{}, {}}
	annotations := export.GetAnnotations()
	for key, text := range annotations {
		var s share
		if name, ok := strings.CutPrefix(key, publishedPrefix); !ok || json.Unmarshal([]byte(text), &s) != nil {
			continue
		} else if name == p.export.Publisher {
			before = s
		} else {
			others[0].Insert(s.Resources...)
			others[1].Insert(s.Claims...)
		}
	}
	resources, err := p.planResources(ctx, listing{export, p.hasVerbs}, sets.New(before.Resources...).Difference(others[0]))
	if err != nil {
		return err
	}
	claims := p.planClaims(export, sets.New(before.Claims...).Difference(others[1]))
	text, err := json.Marshal(share{sets.List(resources), sets.List(claims)})
	export.SetAnnotations(labels.Merge(annotations, labels.Set{publishedPrefix + p.export.Publisher: string(text)}))
	if len(p.export.Labels) > 0 {
		export.SetLabels(labels.Merge(export.GetLabels(), p.export.Labels))
	}
	return err
}

// planResources is given the resources that only this publisher has published, and returns those that it has now.
func (p *publisher) planResources(ctx context.Context, list listing, had sets.Set[string]) (sets.Set[string], error) {
	live, has := list.schemas(), sets.New[string]()
	for _, want := range p.schemas {
		resource := resourceOf(want)
		has.Insert(resource)
		use, err := p.choose(ctx, live[resource], want)
		if err != nil {
			return nil, err
		}
		if want = use; live[resource] == "" {
			p.plan.step("add the resource %s", resource)
		} else if live[resource] != want.Name {
			p.plan.step("move %s from the schema %s to %s", resource, live[resource], want.Name)
		}
		if live[resource] != want.Name {
			p.plan.swapped = true
			list.set(resource, want)
		}
		p.plan.schemas, p.result.Schemas = append(p.plan.schemas, want), append(p.result.Schemas, want.Name)
	}
	for _, resource := range sets.List(had.Difference(has)) {
		switch {
		case live[resource] == "":
		case p.KeepNewer:
			has.Insert(resource)
			p.plan.warnings = append(p.plan.warnings, fmt.Sprintf("the resource %s stays, although it is no longer published", resource))
		default:
			list.set(resource, nil)
			p.plan.step("remove the resource %s", resource)
			p.plan.breaks = append(p.plan.breaks, resourceBreak{compat.Break{Reason: "the resource is removed"}, resource})
		}
	}
	return has, nil
}

// choose returns the schema to publish, and notes what a move to that would break.
func (p *publisher) choose(ctx context.Context, liveName string, want *apisv1alpha1.APIResourceSchema) (_ *apisv1alpha1.APIResourceSchema, err error) {
	if liveName == "" && !p.NewIdentity {
		// Tenants' objects outlast the removal of their resource, and of the export.
		liveName, err = p.lastSchema(ctx, resourceOf(want))
	}
	if liveName == "" || liveName == want.Name {
		return want, err
	}
	live := &apisv1alpha1.APIResourceSchema{}
	if err := p.client.Get(ctx, client.ObjectKey{Name: liveName}, live); apierrors.IsNotFound(err) {
		reason := fmt.Sprintf("the live schema %s has been deleted, so there is nothing to compare with", liveName)
		p.plan.breaks = append(p.plan.breaks, resourceBreak{compat.Break{Reason: reason, Unsure: true}, resourceOf(want)})
		return want, nil
	} else if err != nil {
		return nil, err
	}
	breaks, newer, err := compareSchemas(live, want)
	if newer && p.KeepNewer {
		p.plan.warnings = append(p.plan.warnings, fmt.Sprintf("the live schema of %s stays, since it only adds to this one", resourceOf(want)))
		return live, nil
	}
	for _, b := range breaks {
		p.plan.breaks = append(p.plan.breaks, resourceBreak{b, resourceOf(want)})
	}
	return want, err
}

// compareSchemas returns what a move from live to want would break, and whether that is only because live adds to want.
// New fields often come with new validation rules, so those count as part of the addition.
func compareSchemas(live, want *apisv1alpha1.APIResourceSchema) (breaks []compat.Break, newer bool, err error) {
	sure := func(b compat.Break) bool { return !b.Unsure }
	if breaks, err = compat.Compare(&live.Spec, &want.Spec); len(breaks) == 0 {
		return nil, false, err
	}
	backwards, err := compat.Compare(&want.Spec, &live.Spec)
	return breaks, err == nil && (len(backwards) == 0 || slices.ContainsFunc(breaks, sure) && !slices.ContainsFunc(backwards, sure)), err
}

// planClaims is planResources for claims.
func (p *publisher) planClaims(export *unstructured.Unstructured, had sets.Set[string]) sets.Set[string] {
	live, has := map[string]map[string]any{}, sets.New[string]()
	for _, claim := range binding.Claims(export, "spec", "permissionClaims") {
		live[claim.Resource().String()] = claim
	}
	on := func(resource string) func(any) bool {
		return func(entry any) bool {
			claim, _ := entry.(map[string]any)
			return binding.Claim(claim).Resource().String() == resource
		}
	}
	for _, claim := range p.export.Claims {
		resource, want := claim.resource().String(), map[string]any{}
		has.Insert(resource)
		maps.Copy(want, live[resource])
		// A claim that somebody else needs too is never narrowed.
		if theirs, _, _ := unstructured.NestedStringSlice(want, "verbs"); len(claim.Verbs) > 0 && !had.Has(resource) {
			if claim.Verbs = slices.Concat(claim.Verbs, theirs); slices.Contains(claim.Verbs, "*") {
				claim.Verbs = nil
			}
		}
		// After a rollback, a wider claim stays: tenants have accepted that one.
		if want = claim.onto(want, p.hasVerbs); !reflect.DeepEqual(want, live[resource]) && (!p.KeepNewer || !covers(live[resource], want)) {
			replace(export, "permissionClaims", on(resource), want)
			p.plan.step("claim %s", binding.Claim(want))
			p.plan.addedClaims = append(p.plan.addedClaims, resource)
		}
	}
	for _, resource := range sets.List(had.Difference(has)) {
		switch {
		case live[resource] == nil:
		case p.PruneClaims:
			replace(export, "permissionClaims", on(resource))
			p.plan.step("remove the claim on %s", resource)
		default:
			has.Insert(resource)
			p.plan.warnings = append(p.plan.warnings, fmt.Sprintf("the claim on %s is no longer asked for, and stays until claims are pruned", resource))
		}
	}
	return has
}

func covers(live, want map[string]any) bool {
	granted, _, _ := unstructured.NestedStringSlice(live, "verbs")
	needed, _, _ := unstructured.NestedStringSlice(want, "verbs")
	return live != nil && live["identityHash"] == want["identityHash"] && (slices.Contains(granted, "*") || sets.New(granted...).HasAll(needed...))
}
