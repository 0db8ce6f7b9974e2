package publish

import (
	"context"
	"errors"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// applyExport writes the schemas and the APIExport. After a conflict it starts over with a new plan, so that
// the check for breaking changes is always made against the export that is replaced.
func (p *publisher) applyExport(ctx context.Context) error {
	err := retryOnRace(func() error { return p.tryApplyExport(ctx) })

	// A dry run also shows the plan that it would refuse.
	refusedInDryRun := p.DryRun && errors.Is(err, ErrBreaking)
	if err == nil || refusedInDryRun {
		p.result.Steps = append(p.result.Steps, p.plan.steps...)
		p.result.Warnings = append(p.result.Warnings, p.plan.warnings...)
	}
	return err
}

func (p *publisher) tryApplyExport(ctx context.Context) error {
	// A 404 from a kcp that is starting does no harm here, because the creation of the export would fail.
	live, err := p.workspace.UnstructuredExport(ctx, p.export.Name)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	desired := live.DeepCopy()
	if isNew(live) {
		if err := p.restoreIdentity(ctx, desired); err != nil {
			return err
		}
	}
	if err := p.makePlan(ctx, desired); err != nil {
		return err
	}
	if isNew(live) {
		p.plan.steps = slices.Insert(p.plan.steps, 0, "create the export "+p.export.Name)
	} else if len(p.plan.steps) == 0 && !reflect.DeepEqual(live, desired) {
		p.plan.addStep("update the export's labels and annotations")
	}

	// All three checks run before the first write. The result lists the breaking changes even if the
	// server refuses something else.
	errSchemas := p.dryRunSchemas(ctx)
	errExport := p.writeExport(ctx, live, desired, metav1.DryRunAll)
	errBreaking := p.checkBreakingChanges(ctx)
	if err := firstError(errSchemas, errExport, errBreaking); err != nil {
		return err
	}

	// The schemas come first, so that the export never refers to one that is missing.
	if err := p.applySchemas(ctx); err != nil {
		return err
	}
	if p.DryRun {
		return nil
	}
	if err := p.releaseRemoved(ctx); err != nil {
		return err
	}
	return p.writeExport(ctx, live, desired)
}

func isNew(export *unstructured.Unstructured) bool { return export.GetResourceVersion() == "" }

// writeExport creates or updates the export, unless it is as desired already.
func (p *publisher) writeExport(ctx context.Context, live, desired *unstructured.Unstructured, dryRun ...string) error {
	if isNew(live) {
		err := p.workspace.Create(ctx, desired.DeepCopy(), &client.CreateOptions{DryRun: dryRun})
		return explainClaimError(err, desired)
	}
	if reflect.DeepEqual(live, desired) {
		return nil
	}
	err := p.workspace.Update(ctx, desired.DeepCopy(), &client.UpdateOptions{DryRun: dryRun})
	return explainClaimError(err, desired)
}
