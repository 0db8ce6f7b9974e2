package allocator

import (
	"fmt"
	"slices"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A planner decides on the waiting transactions of one offering, from a snapshot of the ledger. It writes nothing.
type planner struct {
	offeringName string
	// offering is nil if it does not exist.
	offering *v1alpha1.Offering
	// stock is the number of the offering's instances in the inventory.
	stock int
	// free has the free instances, though no more than all waiting transactions need together.
	free []*v1alpha1.Instance
	// inventoryUpToDate and inventoryApplied are the result of Inventory.State.
	inventoryUpToDate bool
	inventoryApplied  bool

	limitsOf func(v1alpha1.Buyer, *v1alpha1.Offering) v1alpha1.Limits
	// usage is keyed by ledger.BuyerKey.
	usage map[string]ledger.Usage
	// claimed has, by the name of a transaction, the instances that an interrupted grant has already claimed for it.
	claimed map[string][]*v1alpha1.Instance
}

// A decision is the outcome for one waiting transaction.
type decision struct {
	transaction *v1alpha1.Transaction
	// instances are those that it gets. If there are none, the other fields say why.
	instances []*v1alpha1.Instance

	phase   v1alpha1.Phase
	reason  string
	message string
}

// plan decides on the transactions in their order of arrival. It can be called only once.
func (p *planner) plan(waiting []*v1alpha1.Transaction) []decision {
	var decisions []decision
	for _, t := range slices.SortedFunc(slices.Values(waiting), ledger.CompareArrival) {
		decisions = append(decisions, p.decide(t))
	}
	return decisions
}

func (p *planner) decide(t *v1alpha1.Transaction) decision {
	if reason, message := p.rejection(t); reason != "" {
		return decision{transaction: t, phase: v1alpha1.PhaseFailed, reason: reason, message: message}
	}

	// A transaction counts against its buyer's limits even while it waits.
	buyer := ledger.BuyerKey(t.Spec.Buyer)
	p.usage[buyer] = p.usage[buyer].Plus(t)

	if instances := p.take(t); instances != nil {
		return decision{transaction: t, instances: instances}
	}
	return decision{
		transaction: t,
		phase:       v1alpha1.PhasePending,
		reason:      "WaitingForStock",
		message:     "Not enough instances are free. The reservation is filled as soon as enough are.",
	}
}

// rejection returns why a transaction fails, or two empty strings if it does not.
func (p *planner) rejection(t *v1alpha1.Transaction) (reason, message string) {
	if p.offering == nil {
		return "UnknownOffering", fmt.Sprintf("There is no offering %q. A Discovery lists the offerings.", p.offeringName)
	}

	usage := p.usage[ledger.BuyerKey(t.Spec.Buyer)]
	if violation := usage.LimitViolation(t, p.limitsOf(t.Spec.Buyer, p.offering)); violation != "" {
		return "LimitExceeded", violation
	}

	// A failure is final, so the stock must be known. An empty stock may only mean that no file was ever applied.
	stockIsKnown := p.inventoryUpToDate && (p.inventoryApplied || p.stock > 0)
	if stockIsKnown && int(t.Spec.Count) > p.stock {
		return "ExceedsStock", fmt.Sprintf("The offering %q has only %d instances in all.", p.offeringName, p.stock)
	}
	return "", ""
}

// take returns all instances for a transaction and removes them from the free ones. It returns nil if too few are free.
func (p *planner) take(t *v1alpha1.Transaction) []*v1alpha1.Instance {
	count := int(t.Spec.Count)
	claimed := p.claimed[t.Name]
	claimed = claimed[:min(len(claimed), count)]

	missing := count - len(claimed)
	if missing > len(p.free) {
		if !p.inventoryUpToDate {
			p.free = nil // The file may add instances for this transaction, so no later one may overtake it yet.
		}
		return nil
	}

	taken := slices.Concat(claimed, p.free[:missing])
	p.free = p.free[missing:]
	return taken
}
