package controller

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// HandleUndecodable implements cache.UndecodableHandler.
func (s *tenantSubscription) HandleUndecodable(key client.ObjectKey) { s.enqueue(key, normalPriority) }

// reportUndecodable tells the tenant, in the Ready condition, that its object does not fit the Go type.
// Such an object is neither reconciled nor finalized, since either could do harm with an old or empty spec.
func (r *reconciliation) reportUndecodable(ctx context.Context, decodeErr error) error {
	if !r.controller.ManageReady {
		return nil
	}
	gvk := r.controller.Kind.GroupVersionKind
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(gvk)
	if err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, stored); err != nil {
		return client.IgnoreNotFound(err)
	}

	updater := status.ReadyUpdater{Accessor: status.AccessorFor(stored, gvk)}
	obj := stored.DeepCopy()
	updater.ClearPreviousReady(obj)
	err := updater.SetReady(stored, obj, status.Outcome{
		Status:  metav1.ConditionFalse,
		Reason:  "Undecodable",
		Message: fmt.Sprintf("The provider cannot read this object, and leaves it alone until it is corrected: %.300s", decodeErr),
	})
	if err != nil {
		return err
	}
	patch, err := updater.Patch(stored, obj)
	if err != nil || patch == nil {
		return err
	}
	return client.IgnoreNotFound(tenantclient.New(r.tenant).Status().Patch(ctx, obj, patch))
}
