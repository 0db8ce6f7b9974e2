package tenants

import (
	"context"
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// getPlan returns the Tenant's Plan, if that exists and the Tenant's parent may use it.
func (r *reconciliation) getPlan(ctx context.Context) (*v1alpha1.PlanSpec, error) {
	name := r.Object.Spec.Plan
	plan := &v1alpha1.Plan{}
	err := r.providerClient.Get(ctx, client.ObjectKey{Name: name}, plan)
	if apierrors.IsNotFound(err) {
		return nil, failedError("PlanNotFound", "There is no Plan %q. Ask the provider which Plans it offers.", name)
	}
	if err != nil {
		return nil, err
	}

	providerPath, err := r.providerPath(ctx)
	if err != nil {
		return nil, err
	}
	allowed, err := parentAllowed(plan.Spec.Parents, providerPath, r.Tenant.Path)
	if err != nil {
		return nil, err
	}
	if !allowed {
		return nil, failedError("PlanNotAllowed",
			"The Plan %q may not be used in %s. The provider can add that path to the Plan's parents.", name, r.Tenant.Path)
	}
	return &plan.Spec, nil
}

// parentAllowed reports whether a parent matches the patterns in a Plan's spec.parents.
//
// The default is the parent of the provider workspace and everything below it. Patterns that only exclude narrow
// that default. On their own, they would let in every other workspace.
func parentAllowed(patterns []string, providerPath, parent logicalcluster.Path) (bool, error) {
	includes := func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }
	if !slices.ContainsFunc(patterns, includes) {
		top, hasParent := providerPath.Parent()
		if !hasParent {
			top = providerPath
		}
		patterns = append([]string{top.String(), top.String() + ":**"}, patterns...)
	}

	matches, err := provider.WorkspaceFilter(patterns)
	if err != nil {
		return false, err
	}
	return matches(parent.String()), nil
}
