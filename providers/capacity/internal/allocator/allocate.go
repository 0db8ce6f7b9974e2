package allocator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

// concurrentClaims limits the concurrent writes of Instances for one transaction.
const concurrentClaims = 4

// allocate decides on all transactions that wait for one offering, and writes the decisions.
func (a *Allocator) allocate(ctx context.Context, offering string) (time.Duration, error) {
	waiting := a.Ledger.Transactions.List(ledger.WaitingByOffering.Key(offering))
	if len(waiting) == 0 {
		return 0, nil
	}

	p := a.newPlanner(offering, waiting)
	if p.offering == nil {
		// The transactions would fail for good, so make sure that the store is not merely behind.
		live, err := a.Ledger.Offerings.GetLive(ctx, offering)
		if err != nil || live != nil {
			return time.Second, err
		}
	}

	var group errgroup.Group
	group.SetLimit(work.Workers)
	for _, d := range p.plan(waiting) {
		if d.instances != nil {
			group.Go(func() error { return a.grant(ctx, d.transaction, p.offering, d.instances) })
			continue
		}
		hasClaims := a.hasClaims(d.transaction)
		if hasClaims || d.phase != d.transaction.Status.Phase {
			group.Go(func() error { return a.deny(ctx, d, hasClaims) })
		}
	}
	return 0, group.Wait()
}

// hasClaims reports whether the transaction's current attempt has claimed any instance.
func (a *Allocator) hasClaims(t *v1alpha1.Transaction) bool {
	instances := a.Ledger.Instances.List(ledger.ByHolder.Key(t.Name))
	return slices.ContainsFunc(instances, func(i *v1alpha1.Instance) bool { return ledger.Claims(t, i) })
}

// newPlanner takes a snapshot of everything that the decisions on one offering depend on.
func (a *Allocator) newPlanner(offering string, waiting []*v1alpha1.Transaction) *planner {
	p := &planner{
		offeringName: offering,
		offering:     a.Ledger.Offerings.Get(offering),
		limitsOf:     a.Ledger.LimitsOf,
		usage:        map[string]ledger.Usage{},
		claimed:      map[string][]*v1alpha1.Instance{},
	}

	// Read the inventory's state before the stock. If the state says up to date, a later count is complete.
	p.inventoryUpToDate, p.inventoryApplied = a.Inventory.State()
	p.stock = a.Ledger.Instances.Count(ledger.StockByOffering.Key(offering))

	needed := 0
	for _, t := range waiting {
		needed += int(t.Spec.Count)
		p.claimed[t.Name] = a.usableClaims(t, offering)

		buyer := ledger.BuyerKey(t.Spec.Buyer)
		if _, counted := p.usage[buyer]; !counted {
			p.usage[buyer] = a.usage(t.Spec.Buyer, offering)
		}
	}

	// An instance without a holder may still be sold, until restoreHolder has repaired it.
	free := a.Ledger.Instances.ListUpTo(ledger.FreeByOffering.Key(offering), needed)
	p.free = slices.DeleteFunc(free, func(i *v1alpha1.Instance) bool {
		return a.Ledger.Transactions.Count(ledger.CommittedByInstanceID.Key(i.Spec.ID)) > 0
	})
	return p
}

// usableClaims returns the instances that a transaction has claimed and that can still be sold as the offering.
func (a *Allocator) usableClaims(t *v1alpha1.Transaction, offering string) []*v1alpha1.Instance {
	var usable []*v1alpha1.Instance
	for _, i := range a.Ledger.Instances.List(ledger.ByHolder.Key(t.Name)) {
		if ledger.Claims(t, i) && ledger.InService(i) && i.Spec.Offering == offering {
			usable = append(usable, i)
		}
	}
	return usable
}

// usage counts the instances of an offering that a buyer has. It does not count those that the buyer waits for.
func (a *Allocator) usage(buyer v1alpha1.Buyer, offering string) ledger.Usage {
	var usage ledger.Usage
	for _, t := range a.Ledger.Transactions.List(ledger.ActiveByBuyer.Key(ledger.BuyerKey(buyer))) {
		isThisOffering := t.Spec.Seller == "" && t.Spec.Offering == offering
		if isThisOffering && ledger.Committed(t) && !t.Spec.Released {
			usage = usage.Plus(t)
		}
	}
	if buyer.Cluster == "" {
		return usage // A peer has no Nodes.
	}

	// A tenant can block the deletion of its Nodes, which keeps their instances from being sold. If those did not
	// count, one tenant could block the whole stock by buying and releasing it bit by bit.
	for _, i := range a.Ledger.Instances.List(ledger.ByWorkspace.Key(buyer.Cluster)) {
		if i.Spec.Offering == offering && ledger.NodeDeletionOverdue(i) {
			usage = usage.PlusStuckInstance()
		}
	}
	return usage
}

// grant claims the instances, and then commits the transaction to them.
// If it fails in between, the next attempt to allocate reuses the claims that were made.
func (a *Allocator) grant(
	ctx context.Context, t *v1alpha1.Transaction, offering *v1alpha1.Offering, instances []*v1alpha1.Instance,
) error {
	var claims errgroup.Group
	claims.SetLimit(concurrentClaims)
	for _, i := range instances {
		if i.Status.Holder == nil {
			claims.Go(func() error { return a.claim(ctx, t, i) })
		}
	}
	if err := claims.Wait(); err != nil {
		return err
	}

	_, err := a.Ledger.Transactions.Update(ctx, t, func(t *v1alpha1.Transaction) {
		markHeld(t, offering, instances)
		if t.Spec.Purchase {
			markPurchased(t)
		}
	})
	return err
}

// claim makes a transaction the holder of a free instance.
func (a *Allocator) claim(ctx context.Context, t *v1alpha1.Transaction, free *v1alpha1.Instance) error {
	_, err := a.Ledger.Instances.Update(ctx, free, func(i *v1alpha1.Instance) {
		i.Status = v1alpha1.InstanceStatus{Holder: ledger.HolderOf(t)}
	})
	return err
}

// markHeld sets the status of a transaction that has claimed all its instances. That fixes its price and its term.
func markHeld(t *v1alpha1.Transaction, offering *v1alpha1.Offering, instances []*v1alpha1.Instance) {
	var sold []v1alpha1.SoldInstance
	for _, i := range instances {
		sold = append(sold, v1alpha1.SoldInstance{ID: i.Spec.ID, NodeName: ledger.NodeName(i.Spec)})
	}
	slices.SortFunc(sold, func(a, b v1alpha1.SoldInstance) int { return cmp.Compare(a.ID, b.ID) })

	// A stored time is rounded down to whole seconds. The extra second keeps the hold from being shorter than promised.
	expiresAt := time.Now().Add(offering.Spec.HoldFor.Duration + time.Second)
	t.Status = v1alpha1.TransactionStatus{
		Phase:     v1alpha1.PhaseHeld,
		Attempt:   t.Status.Attempt,
		Instances: sold,
		Price:     new(offering.Spec.Price),
		Term:      new(offering.Spec.Term),
		ExpiresAt: ledger.StoredTime(expiresAt),
	}
}

// deny records why a transaction gets no instances. If it keeps waiting and has claims from an interrupted grant,
// deny starts a new attempt, which abandons those claims.
func (a *Allocator) deny(ctx context.Context, d decision, hasClaims bool) error {
	_, err := a.Ledger.Transactions.Update(ctx, d.transaction, func(t *v1alpha1.Transaction) {
		if d.phase == v1alpha1.PhaseFailed {
			ledger.End(t, d.phase, d.reason, d.message)
			return
		}
		t.Status.Phase = d.phase
		t.Status.Reason = d.reason
		t.Status.Message = d.message
		if hasClaims {
			t.Status.Attempt++
		}
	})
	return err
}
