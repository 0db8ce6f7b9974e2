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

// errNoProofYet means that only the Tenant's own Workspace can confirm the parent's path, and does not exist yet.
// It may be created. The Plan is applied in a later reconcile, when the Workspace is ready, and so after the proof.
var errNoProofYet = errors.New("the Workspace that would confirm the path does not exist yet")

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
	cluster, err := r.clusterAtParentPath(ctx)
	if errors.Is(err, errNoProofYet) {
		return nil
	}
	if err != nil {
		return err
	}
	if cluster != parent.Cluster {
		return failedError("PathNotConfirmed",
			"This workspace shows the path %s, which does not lead to it. Correct the annotation kcp.io/path on its LogicalCluster and its APIBindings.",
			parent.Path)
	}
	r.confirmedPaths.Store(parent.Cluster, parent.Path)
	return nil
}

// clusterAtParentPath returns the cluster to which the parent's path leads, or "" if it cannot be the parent.
func (r *reconciliation) clusterAtParentPath(ctx context.Context) (logicalcluster.Name, error) {
	path := r.Tenant.Path
	atPath, err := r.owner.Client(path.String())
	if err != nil {
		return "", err
	}
	var found corev1alpha1.LogicalCluster
	err = atPath.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, &found)
	if !isDeniedOrMissing(err) {
		return logicalcluster.From(&found), err
	}

	// The rule for that read is missing in a parent that has the RBAC of an earlier release. Its own parent may tell.
	if above, name := path.Split(); !above.Empty() {
		workspace, err := r.readWorkspace(ctx, above.String(), name)
		if !isDeniedOrMissing(err) {
			return logicalcluster.Name(workspace.Spec.Cluster), err
		}
	}
	return r.clusterOfWorkspaceAtPath(ctx)
}

// clusterOfWorkspaceAtPath reads the Tenant's Workspace through the parent's path, which every release's RBAC allows.
// kcp's answer names the cluster that it comes from.
func (r *reconciliation) clusterOfWorkspaceAtPath(ctx context.Context) (logicalcluster.Name, error) {
	inParent, err := r.getWorkspace(ctx, r.Tenant.Cluster.String(), r.Object.Name)
	if err != nil {
		return "", err
	}
	atPath, err := r.readWorkspace(ctx, r.Tenant.Path.String(), r.Object.Name)
	switch {
	case inParent == nil && lacksObject(err, r.Object.Name):
		return "", errNoProofYet
	case isDeniedOrMissing(err):
		return "", nil
	default:
		return logicalcluster.From(atPath), err
	}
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
