package peers

import (
	"context"
	"fmt"
	"slices"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// maxSentPerTenant limits the Transactions that one tenant has with one seller. The seller keeps a limited number of
// records for this whole installation, and one tenant must get only a small share of those.
const maxSentPerTenant = 200

// admit decides whether a new transaction is sent to its seller, and sets its status to Pending or to a final phase.
// It applies this installation's own limits per tenant, since the seller's limits cover all tenants together.
func (s *Sellers) admit(ctx context.Context, t *v1alpha1.Transaction) error {
	if t.Spec.Released {
		ledger.EndReleased(t)
		return nil
	}

	// A failure is final, so the Peer is read live.
	peer, err := s.ledger.Peers.GetLive(ctx, t.Spec.Seller)
	if err != nil {
		return err
	}
	if peer == nil || peer.Spec.Seller == nil {
		message := fmt.Sprintf("There is no peer %q that sells. A Discovery lists the peers' offerings.", t.Spec.Seller)
		ledger.End(t, v1alpha1.PhaseFailed, "UnknownPeer", message)
		return nil
	}

	ofTenant := s.ledger.Transactions.List(ledger.ByBuyer.Key(ledger.BuyerKey(t.Spec.Buyer)))
	if violation := limitViolation(t, ofTenant, peer.Spec.Seller.PerTenant); violation != "" {
		ledger.End(t, v1alpha1.PhaseFailed, "LimitExceeded", violation)
		return nil
	}
	t.Status.Phase = v1alpha1.PhasePending
	t.Status.Sent = true
	return nil
}

// limitViolation returns a message if t exceeds a limit, given all transactions of its tenant, and "" otherwise.
func limitViolation(t *v1alpha1.Transaction, ofTenant []*v1alpha1.Transaction, limits v1alpha1.Limits) string {
	var usage ledger.Usage
	var earlierUndecided []*v1alpha1.Transaction
	sent := 0
	for _, other := range ofTenant {
		if other.Spec.Seller != t.Spec.Seller {
			continue
		}
		if other.Status.Sent {
			sent++
		}
		if other.Name == t.Name || other.Spec.Released || ledger.Ended(other) {
			continue
		}

		switch {
		case other.Status.Phase != "":
			usage = usage.Plus(other)
		case ledger.CompareArrival(other, t) < 0:
			earlierUndecided = append(earlierUndecided, other)
		}
	}

	// The earlier transactions are being admitted concurrently. Count those that the same rule will let in.
	slices.SortFunc(earlierUndecided, ledger.CompareArrival)
	for _, other := range earlierUndecided {
		if usage.LimitViolation(other, limits) == "" {
			usage = usage.Plus(other)
		}
	}

	if violation := usage.LimitViolation(t, limits); violation != "" {
		return violation
	}
	if sent+len(earlierUndecided) >= maxSentPerTenant {
		return fmt.Sprintf("One tenant may have %d reservations with one peer, counting those that have ended in the last day.",
			maxSentPerTenant)
	}
	return ""
}
