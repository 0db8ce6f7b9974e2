package publish

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A plan describes the changes from the live export to the desired one.
type plan struct {
	// schemas must exist before the export is written.
	schemas []*apisv1alpha1.APIResourceSchema
	// steps and warnings go into the Result once the plan is carried out.
	steps    []string
	warnings []string
	findings []compat.Finding
	// moves are the resources whose objects get another schema.
	moves []move
	// unconverted are the resources whose live schema KeepNewer cannot keep, because of its conversion webhook.
	unconverted []string
	// removed are the resources that the export loses.
	removed []string
	// changedClaims are the resources of the claims that are new or changed.
	changedClaims []string
	// schemasChanged is true if a resource is added or gets another schema.
	schemasChanged bool
}

// A move is the change of one resource from a schema to another.
type move struct {
	// from is nil if the live schema has been deleted.
	from *apisv1alpha1.APIResourceSchema
	to   *apisv1alpha1.APIResourceSchema
}

func (p *plan) addStep(format string, args ...any) {
	p.steps = append(p.steps, fmt.Sprintf(format, args...))
}

func (p *plan) addWarning(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *plan) addMove(m move, findings []compat.Finding) {
	p.moves = append(p.moves, m)
	p.findings = append(p.findings, findings...)
}

// makePlan edits a copy of the live export into the desired one, and describes the edits in p.plan.
func (p *publisher) makePlan(ctx context.Context, export *unstructured.Unstructured) error {
	p.plan = &plan{}
	p.result.Schemas = nil
	spec := exportSpec{export: export, v1alpha2: p.hasV1alpha2}
	ownedResources, ownedClaims := ownedOnlyBy(p.export.Publisher, export)

	resources, err := p.planResources(ctx, spec, ownedResources)
	if err != nil {
		return err
	}
	claims := p.planClaims(spec, ownedClaims)
	if err := p.updateMigrations(export); err != nil {
		return err
	}

	if p.export.MaximalPermissionPolicy && !spec.hasMaximalPermissionPolicy() {
		spec.setMaximalPermissionPolicy()
		p.plan.addStep("turn on the maximal permission policy")
	}
	if len(p.export.Labels) > 0 {
		export.SetLabels(labels.Merge(export.GetLabels(), p.export.Labels))
	}
	return setOwnership(p.export.Publisher, export, resources, claims)
}

// planResources sets the schema of each given resource, and removes the owned resources that are no longer
// given. It returns the resources that this publisher owns afterwards.
func (p *publisher) planResources(ctx context.Context, spec exportSpec, owned sets.Set[string]) (sets.Set[string], error) {
	liveNames := spec.schemaNames()
	published := sets.New[string]()

	for _, given := range p.schemas {
		resource := resourceOf(given)
		published.Insert(resource)

		liveName := liveNames[resource]
		schema, err := p.chooseSchema(ctx, liveName, given)
		if err != nil {
			return nil, err
		}
		p.plan.schemas = append(p.plan.schemas, schema)
		p.result.Schemas = append(p.result.Schemas, schema.Name)
		if schema.Name == liveName {
			continue
		}

		spec.setSchema(schema)
		p.plan.schemasChanged = true
		if liveName == "" {
			p.plan.addStep("add the resource %s", resource)
		} else {
			p.plan.addStep("move %s from the schema %s to %s", resource, liveName, schema.Name)
		}
	}

	for _, resource := range sets.List(owned.Difference(published)) {
		if liveNames[resource] == "" {
			continue // Somebody has removed it already.
		}
		removal := removalOf(resource)
		if p.KeepNewer && !p.accepts(removal) {
			published.Insert(resource)
			p.plan.addWarning("the resource %s stays, although it is no longer published", resource)
			continue
		}
		spec.removeSchema(resource)
		p.plan.addStep("remove the resource %s", resource)
		p.plan.findings = append(p.plan.findings, removal)
		p.plan.removed = append(p.plan.removed, resource)
	}
	return published, nil
}

// chooseSchema returns the schema to publish for a resource: the given one, or the live one if KeepNewer
// applies. It adds the breaking changes of a move to the given schema to the plan.
func (p *publisher) chooseSchema(
	ctx context.Context, liveName string, given *apisv1alpha1.APIResourceSchema,
) (*apisv1alpha1.APIResourceSchema, error) {
	resource := resourceOf(given)
	if liveName == "" && !p.NewIdentity {
		// Tenants' objects outlive the removal of their resource and the deletion of the export, so a
		// resource that comes back is compared with the schema that it last had.
		pastName, err := p.newestPastSchema(ctx, resource)
		if err != nil {
			return nil, err
		}
		liveName = pastName
	}
	if liveName == "" || liveName == given.Name {
		return given, nil
	}

	live, err := p.workspace.Schema(ctx, liveName)
	if errors.Is(err, survey.ErrSchemaNotFound) {
		reason := fmt.Sprintf("the live schema %s has been deleted, so there is nothing to compare with", liveName)
		findings := compat.Fold(resource, []compat.Break{{Code: "schema", Reason: reason, Unsure: true}})
		p.plan.addMove(move{to: given}, findings)
		return given, nil
	}
	if err != nil {
		return nil, err
	}

	findings, liveIsNewer, err := p.compareSchemas(live, given)
	if err != nil {
		return nil, err
	}
	if liveIsNewer && p.KeepNewer {
		p.plan.addWarning("the live schema of %s stays, since it only adds to this one", resource)
		return live, nil
	}
	if p.KeepNewer && compat.LacksConversion(&live.Spec, &given.Spec) {
		p.plan.unconverted = append(p.plan.unconverted, resource)
	}
	p.plan.addMove(move{from: live, to: given}, findings)
	return given, nil
}

// planClaims sets each given claim and, with PruneClaims, removes the owned claims that are no longer given.
// It returns the claims that this publisher owns afterwards.
func (p *publisher) planClaims(spec exportSpec, owned sets.Set[string]) sets.Set[string] {
	liveClaims := spec.claims()
	published := sets.New[string]()

	for _, claim := range p.export.Claims {
		resource := claim.groupResource().String()
		published.Insert(resource)

		live := liveClaims[resource]
		if !owned.Has(resource) {
			claim = claim.withVerbsOf(live) // Somebody else may need the verbs that are there.
		}
		desired := claim.toEntry(live, p.hasV1alpha2)
		if reflect.DeepEqual(desired, live) {
			continue
		}
		if p.KeepNewer && covers(live, desired) {
			continue // After a rollback the wider claim stays, because that is the one that tenants have accepted.
		}

		spec.setClaim(desired)
		p.plan.addStep("claim %s", desired)
		p.plan.changedClaims = append(p.plan.changedClaims, resource)
	}

	for _, resource := range sets.List(owned.Difference(published)) {
		if liveClaims[resource] == nil {
			continue // Somebody has removed it already.
		}
		if !p.PruneClaims {
			published.Insert(resource)
			p.plan.addWarning("the claim on %s is no longer asked for, and stays until claims are pruned", resource)
			continue
		}
		spec.removeClaim(resource)
		p.plan.addStep("remove the claim on %s", resource)
	}
	return published
}
