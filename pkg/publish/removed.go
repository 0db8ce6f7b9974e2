package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/release"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// controllerReactionTime is how long a controller that still runs is given to put its finalizers back.
const controllerReactionTime = 2 * time.Second

// releaseRemoved removes Bindery's finalizers from the objects of the resources that the plan removes. Tenants
// keep those objects, but the provider cannot reach them afterwards. A finalizer that stayed would keep its
// tenant from ever deleting the object, the binding or the workspace.
func (p *publisher) releaseRemoved(ctx context.Context) error {
	if len(p.plan.removed) == 0 {
		return nil
	}
	export, err := p.workspace.Export(ctx, p.export.Name)
	if err != nil {
		return err
	}
	errTenants := export.ConfirmTenants(ctx)
	if apierrors.IsForbidden(errTenants) {
		p.plan.addWarning("Bindery's finalizers stay on the objects of %s: %v; grant access to apiexports/content",
			strings.Join(p.plan.removed, " and "), errTenants)
		return nil
	}

	for _, resource := range p.plan.removed {
		err := errTenants
		if err == nil {
			err = p.releaseResource(ctx, export, schema.ParseGroupResource(resource))
		}
		if err != nil {
			return fmt.Errorf("%s stays, because Bindery's finalizers must first be removed from its objects: %w", resource, err)
		}
	}
	return nil
}

func (p *publisher) releaseResource(ctx context.Context, export *survey.Export, resource schema.GroupResource) error {
	hasResource := func(t *survey.Tenant) bool {
		_, found := t.BoundResource(resource)
		return found
	}
	if len(export.TenantsWhere(hasResource)) == 0 {
		return nil // There are no objects, and kcp would answer a list with 404.
	}
	targets, err := release.FindIn(ctx, export, resource)
	if err != nil || len(targets) == 0 {
		return err
	}

	// One object goes first. If a controller still runs, all others then keep the finalizers that it relies on.
	if err := removeFinalizers(ctx, targets[:1]); err != nil {
		return err
	}
	if err := kcpclient.Sleep(ctx, controllerReactionTime); err != nil {
		return err
	}
	rest, err := release.FindIn(ctx, export, resource)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(rest, func(t release.Target) bool { return t.Key() == targets[0].Key() }) {
		return fmt.Errorf("a controller has put one back on %s; stop that controller, and publish again", targets[0])
	}

	if err := removeFinalizers(ctx, rest); err != nil {
		return err
	}
	p.plan.addStep("remove Bindery's finalizers from %s of %s", pluralize(1+len(rest), "object"), resource)
	return nil
}

func removeFinalizers(ctx context.Context, targets []release.Target) error {
	for i, err := range release.RemoveAll(ctx, targets) {
		if release.NeedsAdmission(err) {
			return fmt.Errorf("%s: %w; \"bindery release\" gets past a webhook that is down", targets[i], err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", targets[i], err)
		}
	}
	return nil
}
