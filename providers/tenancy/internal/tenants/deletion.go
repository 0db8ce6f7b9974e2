package tenants

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-logr/logr"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

var cleanupsRefused = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "bindery_tenancy_cleanups_refused_total",
	Help: "Attempts to revoke the kubeconfig of a deleted Tenant, or to delete its workspace, for which the rights were lacking.",
})

// errOutOfReach says that neither the parent nor the workspace lets the owner in, as when the parent is being deleted.
var errUnreachable = pendingError("NotPermitted", "The provider may enter neither the workspace nor its parent.")

func (s *Controller) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	p := &reconciliation{request: req, managedWorkspace: &managedWorkspace{Controller: s}}
	err := p.load(ctx, req.Tenant.Cluster.String(), req.Object.Name)
	if err == nil && p.record != nil && p.record.Status.Tenant == string(req.Object.UID) {
		if p.record.Status.State == v1alpha1.RecordAttached || p.record.Status.State == v1alpha1.RecordEnding && p.record.Status.DeletionPolicy != req.Object.Spec.DeletionPolicy {
			err = p.edit(ctx, func(r *v1alpha1.WorkspaceRecord) {
				r.Status.State, r.Status.DeletionPolicy = v1alpha1.RecordEnding, req.Object.Spec.DeletionPolicy
			})
		}
		if err == nil {
			err = p.end(ctx)
		}
		// A parent that is being deleted waits for this finalizer. The record stays, and the leader goes on trying.
		if errors.Is(err, errUnreachable) {
			err = nil
		}
	}
	if err == nil {
		p.removeSecret(ctx)
	}
	return p.setStatus(err)
}

// removeSecret does at once what garbage collection would do. The token in it is dead, so a failure does not matter.
func (p *reconciliation) removeSecret(ctx context.Context) {
	secret := &corev1.Secret{}
	if p.Client.Get(ctx, p.secretKey(), secret) == nil && metav1.IsControlledBy(secret, p.Object) {
		_ = p.Client.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	}
}

// deleted is for a Tenant whose finalizer was taken off.
func (s *Controller) deleted(ctx context.Context, req request) error {
	managedWorkspace := &managedWorkspace{Controller: s}
	if err := managedWorkspace.load(ctx, req.Tenant.Cluster.String(), req.Object.Name); err != nil || managedWorkspace.record == nil || managedWorkspace.record.Status.Tenant != string(req.Object.UID) {
		return err
	}
	return managedWorkspace.markEnding(ctx, req.Object.Spec.DeletionPolicy)
}

// unseen is the policy for a Tenant whose deletion nobody has seen. A restore from a backup looks the same.
const unseen = v1alpha1.DeletionPolicyRetain

func (s *managedWorkspace) markEnding(ctx context.Context, policy v1alpha1.DeletionPolicy) error {
	if s.record.Status.State != v1alpha1.RecordAttached {
		return nil
	}
	return s.edit(ctx, func(r *v1alpha1.WorkspaceRecord) {
		r.Status.State, r.Status.DeletionPolicy = v1alpha1.RecordEnding, policy
	})
}

// tendRecord finishes, on the leader, what no finalizer has, and forgets retained workspaces once they are deleted.
func (s *Controller) reconcileRecord(ctx context.Context, req runtime.Request[*v1alpha1.WorkspaceRecord]) (reconcile.Result, error) {
	managedWorkspace := &managedWorkspace{Controller: s}
	if req.Object.Status.State == v1alpha1.RecordAttached {
		return reconcile.Result{}, nil
	}
	// From the cache, it could revoke the kubeconfig of a Tenant that has just been given the workspace.
	if err := managedWorkspace.load(ctx, req.Object.Spec.Parent, req.Object.Spec.Name); err != nil || managedWorkspace.record == nil || managedWorkspace.record.Status.State == v1alpha1.RecordAttached {
		return reconcile.Result{}, err
	}
	err := managedWorkspace.end(ctx)
	known, isSetback := errors.AsType[notReadyError](err)
	if err == nil {
		return reconcile.Result{RequeueAfter: s.nextRepair()}, nil
	} else if !isSetback {
		return reconcile.Result{}, err
	}
	if known.phase == v1alpha1.PhaseProvisioning {
		return reconcile.Result{RequeueAfter: min(retryPeriod, s.RepairPeriod)}, nil
	}
	if managedWorkspace.record.Status.State == v1alpha1.RecordEnding {
		cleanupsRefused.Inc()
		logr.FromContextOrDiscard(ctx).Info("A deleted Tenant cannot be cleaned up. If its parent is gone, delete its WorkspaceRecord", "path", managedWorkspace.path(), "cause", known.message)
	}
	return reconcile.Result{RequeueAfter: 10 * s.nextRepair()}, nil
}

// end lets go of a workspace whose Tenant is gone. It returns nil once the record is Retained, or dropped.
func (s *managedWorkspace) end(ctx context.Context) error {
	if err := s.markEnding(ctx, unseen); err != nil {
		return err
	}
	spec, status := s.record.Spec, s.record.Status
	workspace, errParent := s.getWorkspace(ctx, spec.Parent, spec.Name)
	switch {
	case errParent == nil && !s.made(workspace):
		return s.forget(ctx)
	case status.State == v1alpha1.RecordRetained:
		return errParent
	}
	// The kubeconfig is revoked first, whatever the policy: a deletion can take long.
	errRevoke := s.revoke(ctx)
	_, parentRefuses := errors.AsType[notReadyError](errParent)
	switch {
	case parentRefuses && (apierrors.IsForbidden(errRevoke) || status.Cluster == "" || s.owner == nil):
		return errUnreachable
	case status.DeletionPolicy == v1alpha1.DeletionPolicyDelete && errParent != nil:
		return errParent
	case status.DeletionPolicy == v1alpha1.DeletionPolicyDelete:
		return s.deleteWorkspace(ctx, workspace)
	case workspace != nil && workspace.DeletionTimestamp != nil:
		return deleting
	case apierrors.IsForbidden(errRevoke):
		return failedError("AccessLost", "The provider may not enter the workspace to revoke its kubeconfig. Restore its ClusterRoleBinding workspace-admin.")
	case errRevoke != nil:
		return errRevoke
	}
	return s.edit(ctx, func(r *v1alpha1.WorkspaceRecord) {
		r.Status.State, r.Status.Credentials = v1alpha1.RecordRetained, v1alpha1.Credentials{}
	})
}

// forget drops the record of a Workspace that is gone. One that was deleted without its finalizers has left its content behind, and a token that works there.
func (s *managedWorkspace) forget(ctx context.Context) error {
	if err := s.revoke(ctx); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		if _, refuses := errors.AsType[notReadyError](err); !refuses {
			return err
		}
	}
	return s.dropRecord(ctx)
}

var deleting = provisioningError("DeletingWorkspace", "kcp is deleting the workspace.")

func (s *managedWorkspace) revoke(ctx context.Context) error {
	if s.record.Status.Cluster == "" || s.owner == nil {
		return nil
	}
	if err := s.open(); err != nil {
		return err
	}
	_, err := s.revokeAllExcept(ctx, "")
	return err
}

func (s *managedWorkspace) deleteWorkspace(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if workspace.DeletionTimestamp != nil {
		return deleting
	}
	err := client.IgnoreNotFound(s.parent.Delete(ctx, workspace, client.Preconditions{UID: &workspace.UID}))
	if apierrors.IsForbidden(err) {
		return errNotPermitted
	}
	return cmp.Or(err, deleting)
}
