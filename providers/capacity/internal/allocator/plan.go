package allocator

import (
	"fmt"
	"slices"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A shelf is what is known of one offering.
type planner struct {
	name string
	// offering is nil if there is none of that name.
	offering *v1alpha1.Offering
	stock    int
	// free has enough instances for all who wait, or all that there are.
	free              []*v1alpha1.Instance
	settled, readable bool
	limits            func(v1alpha1.Buyer, *v1alpha1.Offering) v1alpha1.Limits
	// usage is by buyer, and claimed by transaction.
	usage   map[string]ledger.Usage
	claimed map[string][]*v1alpha1.Instance
}

// A verdict is what becomes of one transaction that waits.
type decision struct {
	transaction *v1alpha1.Transaction
	// instances are those that it gets. Without any, it has a phase, a reason and a message.
	instances       []*v1alpha1.Instance
	phase           v1alpha1.Phase
	reason, message string
}

// plan goes through the transactions in order of arrival, and uses up the shelf.
func (s *planner) plan(waiting []*v1alpha1.Transaction) (verdicts []decision) {
	for _, t := range slices.SortedFunc(slices.Values(waiting), ledger.ByArrival) {
		v := decision{transaction: t, phase: v1alpha1.PhaseFailed}
		if v.reason, v.message = s.refusal(t); v.reason == "" {
			buyer := ledger.BuyerKey(t.Spec.Buyer)
			s.usage[buyer] = s.usage[buyer].Plus(t)
			if v.instances = s.take(t); v.instances == nil {
				v.phase, v.reason, v.message = v1alpha1.PhasePending, "WaitingForStock", "Not enough instances are free. The reservation is served when there are."
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (s *planner) refusal(t *v1alpha1.Transaction) (reason, message string) {
	if s.offering == nil {
		return "UnknownOffering", fmt.Sprintf("There is no offering %q. A Discovery lists those that there are.", s.name)
	}
	if message := s.usage[ledger.BuyerKey(t.Spec.Buyer)].Refusal(t, s.limits(t.Spec.Buyer, s.offering)); message != "" {
		return "LimitExceeded", message
	}
	// A failure is final, so it must not rest on a file that has not been read.
	if int(t.Spec.Count) > s.stock && s.settled && (s.readable || s.stock > 0) {
		return "ExceedsStock", fmt.Sprintf("The offering %q has only %d instances in all.", s.name, s.stock)
	}
	return "", ""
}

func (s *planner) take(t *v1alpha1.Transaction) []*v1alpha1.Instance {
	claimed := s.claimed[t.Name]
	claimed = claimed[:min(len(claimed), int(t.Spec.Count))]
	missing := int(t.Spec.Count) - len(claimed)
	if missing > len(s.free) {
		if !s.settled {
			s.free = nil // More may be on its way in, so nobody overtakes yet.
		}
		return nil
	}
	taken := slices.Concat(claimed, s.free[:missing])
	s.free = s.free[missing:]
	return taken
}
