package allocator

import (
	"context"
	"slices"
	"time"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// retention is how long an ended transaction stays for billing, and for a peer that repeats a call.
// One that was sent to a seller stays as long as it does there, so that it counts against its tenant.
const retention = 24 * time.Hour

// advance moves a transaction on for any reason but stock.
func (a *Allocator) advance(ctx context.Context, name string) (time.Duration, error) {
	var edit func(*v1alpha1.Transaction)
	t := a.Ledger.Transactions.Get(name)
	switch {
	case t == nil:
		return 0, nil
	case ledger.Ended(t):
		return a.retire(ctx, t)
	case t.Spec.Seller != "":
		return 0, nil // It follows the peer's ledger.
	case t.Spec.Released:
		edit = ledger.EndReleased
	case ledger.PastDeadline(t, time.Now()):
		edit = ledger.EndAtDeadline
	case t.Status.Phase == v1alpha1.PhaseHeld && a.withdrawn(t):
		edit = func(t *v1alpha1.Transaction) {
			ledger.End(t, v1alpha1.PhaseExpired, "InstanceWithdrawn", "An instance of the hold is being taken out of service. Make another reservation.")
		}
	case t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase:
		edit = purchase
	case t.Status.ExpiresAt != nil:
		return max(time.Until(t.Status.ExpiresAt.Time), 1), nil
	default:
		return 0, nil
	}
	_, err := a.Ledger.Transactions.Update(ctx, t, edit)
	return 0, err
}

func (a *Allocator) withdrawn(t *v1alpha1.Transaction) bool {
	return slices.ContainsFunc(t.Status.Instances, func(item v1alpha1.SoldInstance) bool {
		i := a.Ledger.Instances.Get(ledger.InstanceName(item.ID))
		return i != nil && !ledger.InService(i)
	})
}

func purchase(t *v1alpha1.Transaction) {
	start := ledger.StoredTime(time.Now())
	t.Status.Phase, t.Status.PurchasedAt = v1alpha1.PhasePurchased, start
	if t.Status.Term != nil {
		t.Status.ExpiresAt = ledger.StoredTime(start.Add(t.Status.Term.Duration))
	}
}

// retire deletes an ended transaction once nothing needs it.
func (a *Allocator) retire(ctx context.Context, t *v1alpha1.Transaction) (time.Duration, error) {
	ofPeer := t.Spec.Buyer.Peer != ""
	// Without its record, a Reservation that still exists would be served again.
	if !ofPeer && !t.Spec.Closed {
		return 0, nil
	}
	if slices.ContainsFunc(a.Ledger.Instances.List(ledger.ClaimedBy.Of(t.Name)), func(i *v1alpha1.Instance) bool { return i.Status.ReleasedAt == nil }) {
		return 0, nil
	}
	if t.Status.EndedAt != nil && (ofPeer || t.Status.Sent || t.Status.PurchasedAt != nil) {
		if left := time.Until(t.Status.EndedAt.Add(retention)); left > 0 {
			return left, nil
		}
	}
	return 0, a.Ledger.Transactions.Delete(ctx, t)
}
