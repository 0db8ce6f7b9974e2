package allocator

import (
	"context"
	"slices"
	"time"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// retention is how long an ended Transaction is kept, if needsRetention is true for it.
const retention = 24 * time.Hour

// syncTransaction makes every change of phase that needs no free instance: release, expiry, purchase and deletion.
func (a *Allocator) syncTransaction(ctx context.Context, name string) (time.Duration, error) {
	t := a.Ledger.Transactions.Get(name)
	if t == nil {
		return 0, nil
	}
	if ledger.Ended(t) {
		return a.deleteIfUnneeded(ctx, t)
	}
	if t.Spec.Seller != "" {
		return 0, nil // Package peers copies its phase from the seller.
	}

	if transition := a.nextTransition(t); transition != nil {
		_, err := a.Ledger.Transactions.Update(ctx, t, transition)
		return 0, err
	}
	if t.Status.ExpiresAt == nil {
		return 0, nil
	}
	// The delay must be above zero, which would mean no requeue.
	return max(time.Until(t.Status.ExpiresAt.Time), time.Nanosecond), nil
}

// nextTransition returns the change that is due for a transaction, or nil if there is none.
func (a *Allocator) nextTransition(t *v1alpha1.Transaction) func(*v1alpha1.Transaction) {
	isHeld := t.Status.Phase == v1alpha1.PhaseHeld
	switch {
	case t.Spec.Released:
		return ledger.EndReleased
	case ledger.PastDeadline(t, time.Now()):
		return ledger.EndAtDeadline
	case isHeld && a.hasWithdrawnInstance(t):
		return endWithdrawn
	case isHeld && t.Spec.Purchase:
		return markPurchased
	default:
		return nil
	}
}

// hasWithdrawnInstance reports whether one of a transaction's instances is draining or has been removed.
func (a *Allocator) hasWithdrawnInstance(t *v1alpha1.Transaction) bool {
	return slices.ContainsFunc(t.Status.Instances, func(sold v1alpha1.SoldInstance) bool {
		i := a.Ledger.Instances.Get(ledger.InstanceName(sold.ID))
		return i != nil && !ledger.InService(i)
	})
}

func endWithdrawn(t *v1alpha1.Transaction) {
	const message = "An instance of the hold is being taken out of service. Make another reservation."
	ledger.End(t, v1alpha1.PhaseExpired, "InstanceWithdrawn", message)
}

// markPurchased turns a hold into a contract that starts now.
func markPurchased(t *v1alpha1.Transaction) {
	start := ledger.StoredTime(time.Now())
	t.Status.Phase = v1alpha1.PhasePurchased
	t.Status.PurchasedAt = start
	if t.Status.Term != nil {
		t.Status.ExpiresAt = ledger.StoredTime(start.Add(t.Status.Term.Duration))
	}
}

// deleteIfUnneeded deletes an ended transaction once nothing depends on it.
func (a *Allocator) deleteIfUnneeded(ctx context.Context, t *v1alpha1.Transaction) (time.Duration, error) {
	// If a tenant's Reservation still exists, deleting its Transaction would make it a new request.
	reservationExists := t.Spec.Buyer.Peer == "" && !t.Spec.Closed
	if reservationExists {
		return 0, nil
	}

	// To release an instance, syncInstance reads from the Transaction whether the instance was used.
	for _, i := range a.Ledger.Instances.List(ledger.ByHolder.Key(t.Name)) {
		if i.Status.ReleasedAt == nil {
			return 0, nil
		}
	}

	if t.Status.EndedAt != nil && needsRetention(t) {
		if remaining := time.Until(t.Status.EndedAt.Add(retention)); remaining > 0 {
			return remaining, nil
		}
	}
	evidence := runtime.Evidence{Reason: "TransactionEnded", Message: "it has ended, holds no instance, and need not be kept"}
	return 0, a.Ledger.Transactions.Delete(ctx, t, evidence)
}

// needsRetention reports whether an ended transaction is kept for a while. A purchase is kept for billing. A peer's
// request is kept so that a repeated call gets the same answer. A request that was sent to a seller is kept as long
// as the seller keeps it, so that it counts against the tenant's share of the seller's records.
func needsRetention(t *v1alpha1.Transaction) bool {
	return t.Status.PurchasedAt != nil || t.Spec.Buyer.Peer != "" || t.Status.Sent
}
