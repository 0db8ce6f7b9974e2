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

// entering is the answer until the ledger has another. A change of the ledger ends the wait.
var entering = runtime.WaitingError{Reason: "Submitted", Message: "The reservation is being looked at.", After: time.Hour}

func buyerOf(t runtime.Tenant) v1alpha1.Buyer {
	return v1alpha1.Buyer{Cluster: t.Cluster.String(), Path: t.Path.String()}
}

func transactionName(req request) string {
	return ledger.TransactionName(buyerOf(req.Tenant), string(req.Object.UID))
}

func (s *Controller) reserve(ctx context.Context, req request) (reconcile.Result, error) {
	t, err := s.transaction(ctx, req)
	if r := req.Object; t != nil {
		r.Status = v1alpha1.ReservationStatus{Phase: cmp.Or(t.Status.Phase, v1alpha1.PhasePending), Price: t.Status.Price.DeepCopy(), ExpiresAt: ledger.EndOf(t), Conditions: r.Status.Conditions}
		if t.Status.PurchasedAt != nil {
			r.Status.Contract, err = r.Name, s.copyContract(ctx, req, t)
		}
	} else if _, waiting := errors.AsType[runtime.WaitingError](err); waiting {
		r.Status = v1alpha1.ReservationStatus{Phase: v1alpha1.PhasePending, Conditions: r.Status.Conditions}
	}
	switch {
	case err != nil:
	case ledger.Ended(t):
		// An expiry or a refusal is no error of the provider's, and must not be logged as one.
		meta.SetStatusCondition(&req.Object.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: t.Status.Reason, Message: t.Status.Message})
	case ledger.Committed(t):
	case t.Status.Reason != "":
		err = runtime.WaitingError{Reason: t.Status.Reason, Message: t.Status.Message, After: entering.After}
	default:
		err = entering
	}
	return reconcile.Result{}, err
}

// transaction returns a Reservation's record, which it makes or amends as needed.
func (s *Controller) transaction(ctx context.Context, req request) (*v1alpha1.Transaction, error) {
	if err := s.Ledger.Await(ctx); err != nil {
		return nil, err
	}
	r := req.Object
	if s.Ledger.Transactions.Get(transactionName(req)) == nil {
		if err := s.sweeper.Await(ctx, req.Tenant); err != nil {
			return nil, err
		}
	}
	// After an outage, Reservations are met in any order. The server's stamp has only whole seconds.
	arrived := time.Now()
	if latest := r.CreationTimestamp.Add(time.Second); arrived.After(latest) {
		arrived = latest
	}
	t, err := s.Ledger.Submit(ctx, v1alpha1.TransactionSpec{
		Buyer: buyerOf(req.Tenant), ID: string(r.UID), Namespace: r.Namespace, Name: r.Name, ArrivedAt: metav1.NewMicroTime(arrived),
		Seller: r.Spec.Peer, Offering: r.Spec.Offering, Count: r.Spec.Count, Purchase: r.Spec.Purchase,
	})
	if err == nil && r.Spec.Purchase {
		t, err = s.Ledger.Purchase(ctx, t)
	}
	switch {
	case errors.Is(err, ledger.ErrFull):
		return nil, runtime.WaitingError{Reason: "TooManyReservations", Message: "It waits, since " + err.Error() + ".", After: 5 * time.Minute}
	case err != nil:
		return nil, err
	case t == nil:
		return nil, entering
	}
	return t, nil
}

func (s *Controller) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	if err := s.release(ctx, req); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, removeContract(ctx, req)
}

// release asks the server: the record may have been made by another replica a moment ago.
func (s *Controller) release(ctx context.Context, req request) error {
	t, err := s.Ledger.Transactions.GetLive(ctx, transactionName(req))
	if err != nil {
		return err
	}
	return s.Ledger.Release(ctx, t)
}
