package tenantapi

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// ensureContract makes the Contract of a Reservation an exact copy of what the ledger says. It does not use
// Request.Apply, which would leave a Contract that the tenant has created in place, and keep fields that it has added.
func (c *Controller) ensureContract(ctx context.Context, req request, t *v1alpha1.Transaction) error {
	desired := c.desiredContract(req.Object, t)
	existing := &v1alpha1.Contract{}
	err := req.Client.Get(ctx, client.ObjectKeyFromObject(desired), existing)
	if apierrors.IsNotFound(err) {
		return client.IgnoreAlreadyExists(req.Client.Create(ctx, desired))
	}
	if err == nil && sameContract(existing, desired) {
		return nil
	}

	// The Get may have failed because a tenant's edit made the object undecodable. The patch repairs that too.
	patch, err := overwritePatch(desired)
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(req.Client.Patch(ctx, desired, patch))
}

func (c *Controller) desiredContract(r *v1alpha1.Reservation, t *v1alpha1.Transaction) *v1alpha1.Contract {
	owner := metav1.OwnerReference{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       "Reservation",
		Name:       r.Name,
		UID:        r.UID,
		Controller: new(true),
	}
	status := t.Status.DeepCopy()
	return &v1alpha1.Contract{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec: v1alpha1.ContractSpec{
			Transaction: t.Name,
			Offering:    t.Spec.Offering,
			Peer:        t.Spec.Seller,
			Instances:   status.Instances,
			Price:       status.Price,
			StartsAt:    status.PurchasedAt,
			EndsAt:      ledger.EndTime(t),
		},
		Status: v1alpha1.ContractStatus{Phase: status.Phase, InstanceIDs: summarizeIDs(status.Instances), Notices: c.Ledger.Notices(t)},
	}
}

// maxSummarizedIDs limits the IDs in a Contract's status.instanceIDs.
const maxSummarizedIDs = 5

func summarizeIDs(instances []v1alpha1.SoldInstance) string {
	var ids []string
	for _, instance := range instances[:min(len(instances), maxSummarizedIDs)] {
		ids = append(ids, instance.ID)
	}
	if omitted := len(instances) - len(ids); omitted > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(ids, ","), omitted)
	}
	return strings.Join(ids, ",")
}

func sameContract(a, b *v1alpha1.Contract) bool {
	return equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		equality.Semantic.DeepEqual(a.Status, b.Status) &&
		equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}

// overwritePatch returns a JSON patch that replaces the whole spec, status and owner references of a Contract.
func overwritePatch(desired *v1alpha1.Contract) (client.Patch, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	// "add" replaces a value that exists, and unlike "replace" also works if it does not.
	data, err := json.Marshal([]operation{
		{Op: "add", Path: "/spec", Value: desired.Spec},
		{Op: "add", Path: "/status", Value: desired.Status},
		{Op: "add", Path: "/metadata/ownerReferences", Value: desired.OwnerReferences},
	})
	return client.RawPatch(types.JSONPatchType, data), err
}

// deleteContract deletes the Contract of a Reservation that is being deleted. The garbage collector would do so only
// later, and not at all after a deletion that orphans dependents.
func deleteContract(ctx context.Context, req request) error {
	contract := &v1alpha1.Contract{}
	err := req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), contract)
	isOurs := err == nil && contract.Spec.Transaction == transactionName(req)
	if !isOurs {
		return nil // A Contract that cannot be read must not block the deletion of the Reservation.
	}
	evidence := runtime.Evidence{Reason: "OwnerDeleted", Message: "its Reservation has a deletion timestamp"}
	return runtime.Delete(ctx, req.Client, contract, evidence)
}
