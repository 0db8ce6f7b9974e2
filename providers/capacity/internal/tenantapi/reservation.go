package tenantapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Reservation]

// fallbackRequeue is the requeue delay of a pending Reservation. A change of its Transaction enqueues it sooner.
const fallbackRequeue = time.Hour

// errSubmitted is the outcome for a Reservation on which the leader has not decided yet.
var errSubmitted = runtime.WaitingError{
	Reason:  "Submitted",
	Message: "The reservation waits for the provider's decision.",
	After:   fallbackRequeue,
}

func buyerOf(tenant runtime.Tenant) v1alpha1.Buyer {
	return v1alpha1.Buyer{Cluster: tenant.Cluster.String(), Path: tenant.Path.String()}
}

func transactionName(req request) string {
	return ledger.TransactionName(buyerOf(req.Tenant), string(req.Object.UID))
}

// reconcileReservation submits a Reservation, and replaces its status with what the ledger says.
func (c *Controller) reconcileReservation(ctx context.Context, req request) (reconcile.Result, error) {
	r := req.Object
	t, err := c.ensureTransaction(ctx, req)
	if _, waiting := errors.AsType[runtime.WaitingError](err); waiting {
		r.Status = v1alpha1.ReservationStatus{Phase: v1alpha1.PhasePending, Conditions: r.Status.Conditions}
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	r.Status = v1alpha1.ReservationStatus{
		Phase:      cmp.Or(t.Status.Phase, v1alpha1.PhasePending),
		Price:      t.Status.Price.DeepCopy(),
		ExpiresAt:  ledger.EndTime(t),
		Conditions: r.Status.Conditions,
	}
	if t.Status.PurchasedAt != nil {
		r.Status.Contract = r.Name
		if err := c.ensureContract(ctx, req, t); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, reportPhase(r, t)
}

// reportPhase returns the outcome from which the runtime sets the Reservation's Ready condition.
func reportPhase(r *v1alpha1.Reservation, t *v1alpha1.Transaction) error {
	switch {
	case ledger.Ended(t):
		// The condition is set directly, because a returned error would be logged, and the provider has not failed.
		meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{
			Type:    "Ready",
			Status:  metav1.ConditionFalse,
			Reason:  t.Status.Reason,
			Message: t.Status.Message,
		})
		return nil
	case ledger.Committed(t):
		return nil
	case t.Status.Reason != "":
		return runtime.WaitingError{Reason: t.Status.Reason, Message: t.Status.Message, After: fallbackRequeue}
	default:
		return errSubmitted
	}
}

// ensureTransaction returns the Transaction of a Reservation. It creates that, and records a purchase in it, as needed.
func (c *Controller) ensureTransaction(ctx context.Context, req request) (*v1alpha1.Transaction, error) {
	if err := c.Ledger.WaitForLoad(ctx); err != nil {
		return nil, err
	}
	// The sweeper has to know the tenant first. Otherwise nothing would release the Transaction if the tenant left.
	if c.Ledger.Transactions.Get(transactionName(req)) == nil {
		if err := c.sweeper.Await(ctx, req.Tenant); err != nil {
			return nil, err
		}
		// The Transaction records the path, which decides into which TenantCluster the machines go.
		if err := c.tenants.CheckPath(ctx, req.Tenant); err != nil {
			return nil, err
		}
	}

	t, err := c.Ledger.Submit(ctx, transactionSpec(req))
	if errors.Is(err, ledger.ErrTooManyTransactions) {
		message := "The reservation waits, since " + err.Error() + "."
		return nil, runtime.WaitingError{Reason: "TooManyReservations", Message: message, After: 5 * time.Minute}
	}
	if err != nil {
		return nil, err
	}
	if !req.Object.Spec.Purchase {
		return t, nil
	}

	t, err = c.Ledger.Purchase(ctx, t)
	if err != nil {
		return nil, err
	}
	if t == nil {
		return nil, errSubmitted // The Transaction has just been deleted, which enqueues the Reservation again.
	}
	return t, nil
}

func transactionSpec(req request) v1alpha1.TransactionSpec {
	r := req.Object
	return v1alpha1.TransactionSpec{
		Buyer:     buyerOf(req.Tenant),
		ID:        string(r.UID),
		Namespace: r.Namespace,
		Name:      r.Name,
		ArrivedAt: metav1.NewMicroTime(arrivalTime(r, time.Now())),
		Seller:    r.Spec.Peer,
		Offering:  r.Spec.Offering,
		Count:     r.Spec.Count,
		Purchase:  r.Spec.Purchase,
	}
}

// arrivalTime returns a Reservation's place in the order of arrival. That is normally the current time, because
// creationTimestamp has only whole seconds. After an outage Reservations are reconciled in any order,
// so the result is never later than the end of the second in which the Reservation was created.
func arrivalTime(r *v1alpha1.Reservation, now time.Time) time.Time {
	latest := r.CreationTimestamp.Add(time.Second)
	if now.After(latest) {
		return latest
	}
	return now
}

func (c *Controller) finalizeReservation(ctx context.Context, req request) (reconcile.Result, error) {
	if err := c.release(ctx, req); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, deleteContract(ctx, req)
}

// release releases the Transaction of a Reservation. It reads that live, since another replica may just have created it.
func (c *Controller) release(ctx context.Context, req request) error {
	t, err := c.Ledger.Transactions.GetLive(ctx, transactionName(req))
	if err != nil {
		return err
	}
	return c.Ledger.Release(ctx, t)
}
