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

// HandleUnfit implements router.UnfitHandler.
func (m *tenantSubscription) HandleUndecodable(key client.ObjectKey) { m.enqueue(key, 0) }

// HandleUnfit keeps a child from being taken for one of the member's own objects.
func (owner) HandleUndecodable(client.ObjectKey) {}

// reportUnfit tells a tenant that its object cannot be decoded. The object is
// neither reconciled nor finalized: from an old or empty spec, either could do harm.
func (m *tenantSubscription) reportUnfit(ctx context.Context, key client.ObjectKey, cause error) error {
	if !m.controller.ManageReady {
		return nil
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(m.controller.Kind.GroupVersionKind)
	if err := tenantclient.APIReader(m.tenant).Get(ctx, key, stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	keeper, obj := status.ReadyUpdater{Accessor: status.AccessorFor(stored, stored.GroupVersionKind())}, stored.DeepCopy()
	keeper.ClearReconcilerReady(obj)
	err := keeper.SetReady(stored, obj, metav1.Condition{
		Status: metav1.ConditionFalse, Reason: "Undecodable",
		Message: fmt.Sprintf("The provider cannot read this object, and leaves it alone until it is corrected: %.300s", cause),
	})
	if err != nil {
		return err
	}
	patch, err := keeper.Patch(stored, obj)
	if patch == nil || err != nil {
		return err
	}
	return client.IgnoreNotFound(tenantclient.New(m.tenant).Status().Patch(ctx, obj, patch))
}
