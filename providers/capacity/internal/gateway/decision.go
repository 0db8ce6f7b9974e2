package gateway

import (
	"context"
	"time"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

const (
	// decisionTimeout is how long a call waits for the allocator, which may run on another replica.
	decisionTimeout = 5 * time.Second
	// decisionPollInterval can be short, because a poll reads only memory.
	decisionPollInterval = 10 * time.Millisecond
)

// waitForDecision returns the Transaction once the allocator has acted on what submitted asks for.
// After decisionTimeout, it returns submitted.
func (s *service) waitForDecision(ctx context.Context, submitted *v1alpha1.Transaction) *v1alpha1.Transaction {
	ctx, cancel := context.WithTimeout(ctx, decisionTimeout)
	defer cancel()

	current := submitted
	for !isDecided(submitted, current) {
		if !work.Sleep(ctx, decisionPollInterval) {
			return submitted
		}
		current = s.ledger.Transactions.Get(submitted.Name)
	}
	return current
}

// isDecided reports whether current shows the allocator's answer to submitted. current may be nil or out of date.
func isDecided(submitted, current *v1alpha1.Transaction) bool {
	if current == nil || current.Spec.Nonce != submitted.Spec.Nonce {
		return false
	}
	if ledger.Ended(current) {
		return true
	}
	if submitted.Spec.Released {
		return false // The only answer to a release is the end.
	}

	seenByAllocator := current.Status.Phase != ""
	isSameRequest := current.Spec.Purchase == submitted.Spec.Purchase
	return seenByAllocator && isSameRequest && !purchaseIsPending(current)
}

// purchaseIsPending reports whether the buyer has asked to purchase a hold, and the allocator has not yet acted on that.
func purchaseIsPending(t *v1alpha1.Transaction) bool {
	return t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase
}
