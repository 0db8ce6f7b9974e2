package tenants

import (
	"context"
	"errors"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// confirmParentPath checks that the parent's path leads to the parent. Its admin can forge that path, in order to
// use a Plan that is meant for others. A success is remembered, so each parent is checked once.
func (r *reconciliation) confirmParentPath(ctx context.Context) error {
	parent := r.Tenant
	if confirmed, _ := r.confirmedPaths.Load(parent.Cluster); confirmed == parent.Path {
		return nil
	}
	if err := r.connectToParent(ctx, parent.Cluster.String()); err != nil {
		return err
	}
	leadsToParent, err := r.pathLeadsToParent(ctx)
	if err != nil {
		return err
	}
	if !leadsToParent {
		return failedError("PathNotConfirmed",
			"This workspace shows the path %s, which does not lead to it. Correct the annotation kcp.io/path on its LogicalCluster.",
			parent.Path)
	}
	r.confirmedPaths.Store(parent.Cluster, parent.Path)
	return nil
}

func (r *reconciliation) pathLeadsToParent(ctx context.Context) (bool, error) {
	parent := r.Tenant
	atPath, err := r.owner.Client(parent.Path.String())
	if err != nil {
		return false, err
	}
	var found corev1alpha1.LogicalCluster
	err = atPath.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, &found)
	if !isDeniedOrMissing(err) {
		return logicalcluster.From(&found) == parent.Cluster, err
	}

	// The rule for that read is missing in a parent that has the RBAC of an earlier release. Its own parent may tell.
	if above, name := parent.Path.Split(); !above.Empty() {
		workspace, err := r.readWorkspace(ctx, above.String(), name)
		if !isDeniedOrMissing(err) {
			return workspace.Spec.Cluster == parent.Cluster.String(), err
		}
	}
	return r.answersAlike(ctx)
}

// answersAlike is the weakest check. The owner may read Workspaces in the parent, so it also may at the parent's
// true path. Another parent's path passes too, but the runtime lets no newcomer take that.
func (r *reconciliation) answersAlike(ctx context.Context) (bool, error) {
	if _, err := r.getWorkspace(ctx, r.Tenant.Cluster.String(), r.Object.Name); err != nil {
		return false, err
	}
	_, err := r.readWorkspace(ctx, r.Tenant.Path.String(), r.Object.Name)
	if err == nil || lacksObject(err, r.Object.Name) {
		return true, nil
	}
	if isDeniedOrMissing(err) {
		return false, nil
	}
	return false, err
}

func (r *reconciliation) readWorkspace(ctx context.Context, in, name string) (*tenancyv1alpha1.Workspace, error) {
	workspace := &tenancyv1alpha1.Workspace{}
	c, err := r.owner.Client(in)
	if err != nil {
		return workspace, err
	}
	return workspace, c.Get(ctx, client.ObjectKey{Name: name}, workspace)
}

func isDeniedOrMissing(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
}

// lacksObject reports whether err says that the named object is missing. For a path that leads nowhere, newer
// versions of kcp say that of a Workspace which is named like the whole path.
func lacksObject(err error, name string) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && runtime.IsObjectNotFound(err) && answer.ErrStatus.Details.Name == name
}
