package tenants

import (
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// This file has the three ways in which the deletion of a Tenant is noticed: its finalizer, a deletion event, and the
// sweeper. Each puts the record into the state Ending. The finalizer, or else reconcileRecord, then calls cleanUp.

var cleanupsRefused = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "bindery_tenancy_cleanups_refused_total",
	Help: "Attempts to revoke the kubeconfig of a deleted Tenant, or to delete its workspace, for which the rights were lacking.",
})

// unobservedDeletionPolicy applies to a Tenant that is missing although nobody saw its deletion.
// Its workspace is kept, because a restore from an older backup looks the same.
const unobservedDeletionPolicy = v1alpha1.DeletionPolicyRetain

func (c *Controller) finalizeTenant(ctx context.Context, req request) (reconcile.Result, error) {
	r := c.newReconciliation(req)
	err := r.finalize(ctx)
	if err == nil {
		r.deleteSecret(ctx)
	}
	return r.setStatus(err)
}

func (r *reconciliation) finalize(ctx context.Context) error {
	tenant := r.Object
	if err := r.loadRecord(ctx, r.Tenant.Cluster.String(), tenant.Name); err != nil {
		return err
	}
	if !r.belongsTo(tenant.UID) {
		return nil
	}

	// The policy can still be changed while the Tenant is being deleted.
	state := r.record.Status.State
	if state == v1alpha1.RecordAttached || state == v1alpha1.RecordEnding {
		if err := r.setEnding(ctx, tenant.Spec.DeletionPolicy); err != nil {
			return err
		}
	}

	err := r.cleanUp(ctx)
	if errors.Is(err, errUnreachable) {
		// If the parent is being deleted, it waits for this finalizer. The record stays, and the leader keeps trying.
		return nil
	}
	return err
}

// deleteSecret deletes the kubeconfig's Secret without waiting for the garbage collector.
// Errors are ignored: the token has been revoked, and the garbage collector is the fallback.
func (r *reconciliation) deleteSecret(ctx context.Context) {
	if slices.Contains(r.Object.Finalizers, metav1.FinalizerOrphanDependents) {
		return
	}
	secret := &corev1.Secret{}
	if err := r.Client.Get(ctx, r.secretKey(), secret); err != nil {
		return
	}
	if metav1.IsControlledBy(secret, r.Object) {
		evidence := runtime.Evidence{Reason: "OwnerDeleted", Message: "its Tenant has a deletion timestamp"}
		// The cache may not show yet that the garbage collector has orphaned the Secret.
		_ = runtime.Delete(ctx, r.Client, secret, evidence, client.Preconditions{ResourceVersion: &secret.ResourceVersion})
	}
}

// tenantDeleted handles a Tenant that has gone, in case somebody removed its finalizer.
func (c *Controller) tenantDeleted(ctx context.Context, req request) error {
	w := &managedWorkspace{Controller: c}
	if err := w.loadRecord(ctx, req.Tenant.Cluster.String(), req.Object.Name); err != nil {
		return err
	}
	if !w.belongsTo(req.Object.UID) {
		return nil
	}
	// A deletion marks an object that has finalizers before it goes. Without that mark, it has only vanished from a list.
	if len(req.Object.Finalizers) > 0 && req.Object.DeletionTimestamp == nil {
		return w.detach(ctx, unobservedDeletionPolicy)
	}
	return w.detach(ctx, req.Object.Spec.DeletionPolicy)
}

// attachedRecords implements provider.Sweeper.Recorded. For each attached record of a parent,
// it returns the UID of the Tenant and a function that detaches the record.
func (c *Controller) attachedRecords(ctx context.Context, sweep provider.Sweep) (provider.Records, error) {
	parent := sweep.Tenant.Cluster.String()
	var list v1alpha1.WorkspaceRecordList
	var err error
	if sweep.Last {
		// No sweep follows the last one, so that one must also find what the cache does not have yet.
		err = c.providerReader.List(ctx, &list, client.MatchingLabels{v1alpha1.ParentLabel: parent})
	} else {
		err = c.providerClient.List(ctx, &list, client.MatchingFields{parentIndex: parent})
	}
	if err != nil {
		return nil, err
	}

	records := provider.Records{}
	for _, record := range list.Items {
		if record.Status.State != v1alpha1.RecordAttached {
			continue
		}
		records[types.UID(record.Status.Tenant)] = func(ctx context.Context) error {
			w := &managedWorkspace{Controller: c, record: &record}
			return w.detach(ctx, unobservedDeletionPolicy)
		}
	}
	return records, nil
}

// detach puts an attached record into the state Ending. It leaves a record in any other state as it is.
func (w *managedWorkspace) detach(ctx context.Context, policy v1alpha1.DeletionPolicy) error {
	if w.record.Status.State != v1alpha1.RecordAttached {
		return nil
	}
	return w.setEnding(ctx, policy)
}

func (w *managedWorkspace) setEnding(ctx context.Context, policy v1alpha1.DeletionPolicy) error {
	return w.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) {
		record.Status.State = v1alpha1.RecordEnding
		record.Status.DeletionPolicy = policy
	})
}

// reconcileRecord runs on the leader. It finishes the cleanups that no finalizer has finished,
// and deletes the record of a retained workspace once that workspace has been deleted.
func (c *Controller) reconcileRecord(
	ctx context.Context, req runtime.Request[*v1alpha1.WorkspaceRecord],
) (reconcile.Result, error) {
	if req.Object.Status.State == v1alpha1.RecordAttached {
		return reconcile.Result{}, nil
	}

	// Acting on the cached record could revoke the kubeconfig of a Tenant that has just adopted the workspace.
	w := &managedWorkspace{Controller: c}
	if err := w.loadRecord(ctx, req.Object.Spec.Parent, req.Object.Spec.Name); err != nil {
		return reconcile.Result{}, err
	}
	if w.record == nil || w.record.Status.State == v1alpha1.RecordAttached {
		return reconcile.Result{}, nil
	}

	err := w.cleanUp(ctx)
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: c.nextRepair()}, nil
	case !isNotReady(err):
		return reconcile.Result{}, err
	case isProvisioning(err):
		return reconcile.Result{RequeueAfter: min(retryPeriod, c.RepairPeriod)}, nil
	}

	// Access is denied. That may last for ever, if the parent has been deleted, so retry only rarely.
	if w.record.Status.State == v1alpha1.RecordEnding {
		cleanupsRefused.Inc()
		logr.FromContextOrDiscard(ctx).Info(
			"A deleted Tenant cannot be cleaned up. If its parent is gone, delete its WorkspaceRecord",
			"path", w.path(), "cause", err.Error())
	}
	return reconcile.Result{RequeueAfter: 10 * c.nextRepair()}, nil
}
