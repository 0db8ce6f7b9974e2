package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
	"github.com/bindery-kcp/bindery/runtime"
)

// ownerAccessTimeout is how long after its creation a workspace may still deny its owner access.
const ownerAccessTimeout = 5 * time.Minute

var tamperedWith = runtime.Evidence{Reason: "Tampered", Message: "Bindery has just created it, and a webhook has changed it"}

// connectToParent sets w.owner and w.parent, unless they are set already.
func (w *managedWorkspace) connectToParent(ctx context.Context, parent string) error {
	if w.parent != nil {
		return nil
	}

	o, err := w.Owners.Get(ctx, parent)
	switch {
	case errors.Is(err, owner.ErrServiceAccount):
		return errServiceAccount
	case apierrors.IsForbidden(err):
		return errNotPermitted
	case err != nil:
		return err
	}
	w.owner = o
	w.parent, err = o.Client(parent)
	return err
}

// connectToChild sets w.child to a client for the recorded cluster ID.
// It never uses the URL in the Workspace, because the parent's admin can change that.
func (w *managedWorkspace) connectToChild() error {
	var err error
	w.child, err = w.owner.Client(w.record.Status.Cluster)
	return err
}

// getWorkspace reads a Workspace in a parent. It returns nil, and no error, if there is none with that name.
func (w *managedWorkspace) getWorkspace(ctx context.Context, parent, name string) (*tenancyv1alpha1.Workspace, error) {
	if err := w.connectToParent(ctx, parent); err != nil {
		return nil, err
	}

	workspace := &tenancyv1alpha1.Workspace{}
	err := w.parent.Get(ctx, client.ObjectKey{Name: name}, workspace)
	kindNotServed := apierrors.IsNotFound(err) && !runtime.IsObjectNotFound(err)
	switch {
	case apierrors.IsForbidden(err):
		return nil, errNotPermitted
	case kindNotServed:
		return nil, failedError("NoWorkspaces", "This workspace cannot have children: it does not bind tenancy.kcp.io.")
	case err != nil:
		return nil, client.IgnoreNotFound(err)
	default:
		return workspace, nil
	}
}

// matchesRecord reports whether a Workspace exists and is the one that Bindery created for the record.
// Until the cluster ID is recorded, the proof is a nonce that nobody in the parent could know before that creation.
func (w *managedWorkspace) matchesRecord(workspace *tenancyv1alpha1.Workspace) bool {
	if workspace == nil {
		return false
	}
	if cluster := w.record.Status.Cluster; cluster != "" {
		return workspace.Spec.Cluster == cluster
	}
	return workspace.Annotations[v1alpha1.NonceAnnotation] == w.record.Spec.Nonce
}

// ensureWorkspace creates the Tenant's Workspace if need be. It returns that once it is ready and its cluster ID is
// recorded, and an error until then.
func (r *reconciliation) ensureWorkspace(ctx context.Context) (*tenancyv1alpha1.Workspace, error) {
	workspace, err := r.getWorkspace(ctx, r.record.Spec.Parent, r.record.Spec.Name)
	if err != nil {
		return nil, err
	}
	if workspace == nil && r.record.Status.Cluster == "" {
		return nil, r.createWorkspace(ctx)
	}
	if !r.matchesRecord(workspace) {
		return nil, r.handleLostWorkspace(ctx, workspace)
	}

	if workspace.DeletionTimestamp != nil {
		return nil, provisioningError("WorkspaceDeleted", "The workspace is being deleted. A new one is made once it is gone.")
	}
	if workspace.Status.Phase != corev1alpha1.LogicalClusterPhaseReady {
		if r.provisioned() {
			return nil, failedError("WorkspaceNotReady", "The workspace is %.40s.", workspace.Status.Phase)
		}
		return nil, errInitializing
	}

	if err := r.recordClusterID(ctx, workspace); err != nil {
		return nil, err
	}
	return workspace, nil
}

// handleLostWorkspace deletes the record of a workspace that is gone, so that the next reconcile starts afresh.
// replacement is the Workspace that has its name now, or nil. The result is never nil.
func (r *reconciliation) handleLostWorkspace(ctx context.Context, replacement *tenancyv1alpha1.Workspace) error {
	name := r.record.Spec.Name
	r.clearStatus()
	if err := r.forgetWorkspace(ctx); err != nil {
		return err
	}
	if replacement != nil {
		return nameTakenError(name)
	}
	return provisioningError("WorkspaceDeleted", "The workspace was deleted. A new one is being made.")
}

// createWorkspace creates the Workspace. After a success it returns errInitializing, so the result is never nil.
func (r *reconciliation) createWorkspace(ctx context.Context) error {
	if r.planErr != nil {
		return r.planErr
	}

	wantedType := workspaceType(r.plan)
	workspace := &tenancyv1alpha1.Workspace{
		ObjectMeta: metav1.ObjectMeta{
			Name:        r.record.Spec.Name,
			Annotations: map[string]string{v1alpha1.NonceAnnotation: r.record.Spec.Nonce},
		},
		Spec: tenancyv1alpha1.WorkspaceSpec{Type: new(wantedType)},
	}
	err := r.parent.Create(ctx, workspace)
	if isRejected(err) {
		return failedError("WorkspaceRefused",
			`kcp refuses the workspace; check its name, the Plan's type, and the rules of "bindery rbac --parent": %v`, err)
	}
	if err != nil {
		return err
	}

	// A mutating webhook in the parent may have changed the type.
	if workspace.Spec.Type == nil || *workspace.Spec.Type != wantedType {
		if err := runtime.Delete(ctx, r.parent, workspace, tamperedWith); err != nil {
			return err
		}
		return failedError("WorkspaceTampered", "A webhook here changes the type of the Workspace. Remove it.")
	}
	return errInitializing
}

// workspaceType returns the type for a new Workspace. It is always explicit: the parent's admin chooses the parent's
// default type, and a type can bind exports with the rights of the workspace's owner.
func workspaceType(plan *v1alpha1.PlanSpec) tenancyv1alpha1.WorkspaceTypeReference {
	if plan.WorkspaceType == nil {
		return tenancyv1alpha1.WorkspaceTypeReference{Path: "root", Name: "universal"}
	}
	return tenancyv1alpha1.WorkspaceTypeReference{
		Path: plan.WorkspaceType.Path,
		Name: tenancyv1alpha1.WorkspaceTypeName(plan.WorkspaceType.Name),
	}
}

// recordClusterID stores the workspace's cluster ID in the record, once. The parent's admin can write spec.cluster
// of a Workspace, and could point it at another team's. So the LogicalCluster must name this Workspace as its owner.
func (r *reconciliation) recordClusterID(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if r.record.Status.Cluster != "" {
		return nil
	}

	errTampered := failedError("WorkspaceTampered",
		"The Workspace %q points at a workspace that is not its own. Delete it.", workspace.Name)
	cluster := workspace.Spec.Cluster
	if !logicalcluster.Name(cluster).IsValid() {
		return errTampered
	}
	c, err := r.owner.Client(cluster)
	if err != nil {
		return err
	}

	logicalCluster := &corev1alpha1.LogicalCluster{}
	err = retryWhileProvisioning(ctx, func() error {
		err := c.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, logicalCluster)
		return r.explainForbidden(err, workspace)
	})
	if err != nil {
		return err
	}
	if logicalCluster.Spec.Owner == nil || logicalCluster.Spec.Owner.UID != workspace.UID {
		return errTampered
	}
	return r.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) { record.Status.Cluster = cluster })
}

// explainForbidden turns a 403 from inside the workspace into a reason. It returns any other error, and nil, as it is.
func (r *reconciliation) explainForbidden(err error, workspace *tenancyv1alpha1.Workspace) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	// kcp makes the owner an admin of a workspace only a moment after that has become ready.
	if !r.provisioned() && time.Since(workspace.CreationTimestamp.Time) < ownerAccessTimeout {
		return errInitializing
	}
	return failedError("AccessLost",
		"The provider has no access to the workspace. Restore its ClusterRoleBinding workspace-admin.")
}

// listNamespaces connects to the workspace and fills r.namespaces. That also shows that the owner still has access.
func (r *reconciliation) listNamespaces(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if err := r.connectToChild(); err != nil {
		return err
	}
	err := r.child.List(ctx, &r.namespaces)
	return r.explainForbidden(err, workspace)
}
