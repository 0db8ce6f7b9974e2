package tenantapi

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// copyContract does not use Apply, which would leave a forged Contract in place, and keep fields that the tenant has added.
func (s *Controller) copyContract(ctx context.Context, req request, t *v1alpha1.Transaction) error {
	r, sold := req.Object, t.Status.DeepCopy()
	want := &v1alpha1.Contract{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Reservation", Name: r.Name, UID: r.UID, Controller: new(true),
		}}},
		Spec: v1alpha1.ContractSpec{
			Transaction: t.Name, Offering: t.Spec.Offering, Peer: t.Spec.Seller,
			Instances: sold.Instances, Price: sold.Price, StartsAt: sold.PurchasedAt, EndsAt: ledger.EndOf(t),
		},
		Status: v1alpha1.ContractStatus{Phase: sold.Phase, Notices: s.Ledger.Notices(t)},
	}
	have, same := &v1alpha1.Contract{}, equality.Semantic.DeepEqual
	// Any other error may come of an edit that no longer fits the type, which the patch mends.
	switch err := req.Client.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		return client.IgnoreAlreadyExists(req.Client.Create(ctx, want))
	case err == nil && same(have.Spec, want.Spec) && same(have.Status, want.Status) && same(have.OwnerReferences, want.OwnerReferences):
		return nil
	}
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"add", "/spec", want.Spec}, {"add", "/status", want.Status}, {"add", "/metadata/ownerReferences", want.OwnerReferences}})
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(req.Client.Patch(ctx, want, client.RawPatch(types.JSONPatchType, patch)))
}

// removeContract does at once what garbage collection would do, unless the Reservation is deleted with orphans.
func removeContract(ctx context.Context, req request) error {
	contract := &v1alpha1.Contract{}
	if req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), contract) != nil || contract.Spec.Transaction != transactionName(req) {
		return nil
	}
	return client.IgnoreNotFound(req.Client.Delete(ctx, contract, client.Preconditions{UID: &contract.UID}))
}
