package tenants

import (
	"context"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// cleanUp revokes the kubeconfig of a workspace whose Tenant is gone, and then deletes or retains the workspace.
// It returns nil once the record is in the state Retained, or has been deleted.
func (w *managedWorkspace) cleanUp(ctx context.Context) error {
	if err := w.detach(ctx, unobservedDeletionPolicy); err != nil {
		return err
	}

	workspace, parentErr := w.getWorkspace(ctx, w.record.Spec.Parent, w.record.Spec.Name)
	if parentErr == nil && !w.matchesRecord(workspace) {
		return w.forgetWorkspace(ctx)
	}
	if w.record.Status.State == v1alpha1.RecordRetained {
		return parentErr
	}

	// Revoke first, whatever the policy is, because deleting a workspace can take long.
	revokeErr := w.revokeKubeconfig(ctx)
	childUnreachable := !w.canConnectToChild() || apierrors.IsForbidden(revokeErr)
	if isNotReady(parentErr) && childUnreachable {
		return errUnreachable
	}

	if w.record.Status.DeletionPolicy != v1alpha1.DeletionPolicyDelete {
		return w.retainWorkspace(ctx, workspace, revokeErr)
	}
	if parentErr != nil {
		return parentErr
	}
	return w.deleteWorkspace(ctx, workspace)
}

// retainWorkspace puts the record into the state Retained, provided that the revocation has succeeded.
// workspace is nil if the parent could not be read.
func (w *managedWorkspace) retainWorkspace(ctx context.Context, workspace *tenancyv1alpha1.Workspace, revokeErr error) error {
	switch {
	case workspace != nil && workspace.DeletionTimestamp != nil:
		return errDeleting
	case apierrors.IsForbidden(revokeErr):
		return failedError("AccessLost", "The provider has no access to the workspace, and cannot revoke its kubeconfig. "+
			"Restore its ClusterRoleBinding workspace-admin.")
	case revokeErr != nil:
		return revokeErr
	}

	return w.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) {
		record.Status.State = v1alpha1.RecordRetained
		record.Status.Credentials = v1alpha1.Credentials{}
	})
}

// deleteWorkspace deletes the Workspace. After a success it returns errDeleting:
// the cleanup is complete only when a later call of cleanUp finds the Workspace gone.
func (w *managedWorkspace) deleteWorkspace(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if workspace.DeletionTimestamp != nil {
		return errDeleting
	}

	evidence := runtime.Evidence{Reason: "OwnerDeleted", Message: "its Tenant was seen being deleted, with the deletion policy Delete"}
	err := runtime.Delete(ctx, w.parent, workspace, evidence)
	if apierrors.IsForbidden(err) {
		return errNotPermitted
	}
	if err != nil {
		return err
	}
	return errDeleting
}

// forgetWorkspace deletes the record of a Workspace that is gone. It first tries to revoke the kubeconfig, because
// a Workspace whose finalizers were removed leaves its logical cluster behind, where the token still works.
func (w *managedWorkspace) forgetWorkspace(ctx context.Context) error {
	err := w.revokeKubeconfig(ctx)
	// These errors are expected from a logical cluster that is gone too, and a retry would not change them.
	isFinal := apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || isNotReady(err)
	if err != nil && !isFinal {
		return err
	}
	return w.deleteRecord(ctx)
}

// canConnectToChild reports whether there is an owner, and a recorded cluster ID to connect to.
func (w *managedWorkspace) canConnectToChild() bool {
	return w.record != nil && w.record.Status.Cluster != "" && w.owner != nil
}

// revokeKubeconfig revokes every token that Bindery has issued for the workspace.
func (w *managedWorkspace) revokeKubeconfig(ctx context.Context) error {
	if !w.canConnectToChild() {
		return nil
	}
	if err := w.connectToChild(); err != nil {
		return err
	}
	_, err := w.revokeAllExcept(ctx, "")
	return err
}
