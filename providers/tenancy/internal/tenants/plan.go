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

	if err := r.checkParent(ctx, plan); err != nil {
		return nil, err
	}
	return &plan.Spec, nil
}

// checkParent returns an error unless the Plan's spec.parents allows the Tenant's parent.
func (r *reconciliation) checkParent(ctx context.Context, plan *v1alpha1.Plan) error {
	errNotAllowed := failedError("PlanNotAllowed",
		"The Plan %q may not be used in %s. The provider can add that path to the Plan's parents.", plan.Name, r.Tenant.Path)

	// A cluster ID cannot be forged, and decides alone.
	clusterID := r.Tenant.Cluster.String()
	if slices.Contains(plan.Spec.Parents, "!"+clusterID) {
		return errNotAllowed
	}
	if slices.Contains(plan.Spec.Parents, clusterID) {
		return nil
	}

	providerPath, err := r.providerPath(ctx)
	if err != nil {
		return err
	}
	allowed, err := parentAllowed(plan.Spec.Parents, providerPath, r.Tenant.Path)
	if err != nil {
		return err
	}
	if !allowed {
		return errNotAllowed
	}
	return r.confirmParentPath(ctx)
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

	if hidesPlace(parent, patterns) {
		return false, nil
	}

	matches, err := provider.WorkspaceFilter(patterns)
	if err != nil {
		return false, err
	}
	return matches(parent.String()), nil
}

// hidesPlace reports whether a parent could escape the patterns with a path that starts with a cluster ID. Such a path
// may well lead to the parent, but does not show where that is under root. So a pattern must name that ID, unless
// the patterns allow everything.
func hidesPlace(parent logicalcluster.Path, patterns []string) bool {
	top, _, _ := strings.Cut(parent.String(), ":")
	if top == "root" || top == "user" {
		return false
	}
	namesTop := func(pattern string) bool { return pattern == top || strings.HasPrefix(pattern, top+":") }
	excludesPaths := func(pattern string) bool {
		return strings.HasPrefix(pattern, "!") && strings.ContainsAny(pattern, ":*")
	}
	allowsEverything := slices.Contains(patterns, "**") && !slices.ContainsFunc(patterns, excludesPaths)
	return !allowsEverything && !slices.ContainsFunc(patterns, namesTop)
}
