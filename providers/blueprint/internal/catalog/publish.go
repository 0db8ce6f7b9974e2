package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// publish creates or updates the Blueprint's APIExport, and turns a failure into the reason of its Ready condition.
func (r reconciler) publish(
	ctx context.Context, req request, g *graph.Graph, claims []publish.Claim, revisions []v1alpha1.BlueprintRevision,
) error {
	live, err := offering.LiveSchema(ctx, req.APIReader, g.Name, g.Kind.GroupKind())
	if err != nil {
		return err
	}
	export := publish.Export{
		Name:   g.Name,
		CRDs:   []*apiextensionsv1.CustomResourceDefinition{withEarlierAPIVersions(g, live, revisions)},
		Claims: claims,
		Labels: map[string]string{v1alpha1.BlueprintLabel: g.Name},
	}
	result, err := publishOptions(req.Object, g).Apply(ctx, r.manager.ProviderConfig(), export)
	for resource, tenants := range result.Unaccepted {
		req.Eventf(corev1.EventTypeWarning, "ClaimAdded",
			"%d tenants have yet to accept the claim on %s.", len(tenants), resource)
	}

	switch {
	case err == nil:
		return nil
	case errors.Is(err, publish.ErrVersionInUse):
		return offering.Stalled("BreakingChange", fmt.Errorf("spec.api: %w", err)) // No annotation overrides this.
	case errors.Is(err, publish.ErrBreaking):
		return offering.Stalled("BreakingChange", fmt.Errorf("spec.api: if this change is intended, annotate the Blueprint %s=%s: %w",
			v1alpha1.AllowBreakingAnnotation, g.Spec.Version, err))
	case errors.Is(err, publish.ErrNotInForce):
		// The export has been written. Bindings that are slow to follow do not hold back the version.
		req.Eventf(corev1.EventTypeWarning, "NotInForce", "%.900s", err)
		return nil
	case apierrors.IsInvalid(err):
		return offering.Stalled("Invalid", fmt.Errorf("spec.api: %w", err))
	default:
		return runtime.RetryError{Reason: "PublishFailed", Message: err.Error(), After: offering.RetryInterval}
	}
}

// publishOptions returns the options with which to publish g, the compiled spec of b.
func publishOptions(b *v1alpha1.Blueprint, g *graph.Graph) publish.Options {
	options := publish.Options{
		AllowBreaking: b.Annotations[v1alpha1.AllowBreakingAnnotation] == g.Spec.Version,
		Wait:          2 * time.Minute,
	}

	// A version that is not above the one in service may be a rollback. It keeps the newer schema, because
	// instances may already use the newer fields.
	inService, err := semver.NewVersion(b.Status.Version)
	if err == nil && !g.Version.GreaterThan(inService) {
		options.KeepNewer = !options.AllowBreaking
	}
	return options
}
