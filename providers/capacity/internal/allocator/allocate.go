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

// serve decides on all who wait for one offering.
func (a *Allocator) serve(ctx context.Context, name string) (time.Duration, error) {
	waiting := a.Ledger.Transactions.List(ledger.Waiting.Of(name))
	if len(waiting) == 0 {
		return 0, nil
	}
	s := a.survey(name, waiting)
	if s.offering == nil {
		if live, err := a.Ledger.Offerings.GetLive(ctx, name); err != nil || live != nil {
			return time.Second, err
		}
	}
	var group errgroup.Group
	group.SetLimit(work.Workers)
	for _, v := range s.plan(waiting) {
		if t := v.transaction; v.instances != nil {
			group.Go(func() error { return a.grant(ctx, t, s.offering, v.instances) })
		} else if partial := a.Ledger.Instances.List(ledger.ClaimedBy.Of(t.Name)); v.phase != t.Status.Phase || claimsAny(t, partial) {
			group.Go(func() error { return a.deny(ctx, v, claimsAny(t, partial)) })
		}
	}
	return 0, group.Wait()
}

func claimsAny(t *v1alpha1.Transaction, instances []*v1alpha1.Instance) bool {
	return slices.ContainsFunc(instances, func(i *v1alpha1.Instance) bool { return ledger.Claims(t, i) })
}

func (a *Allocator) survey(name string, waiting []*v1alpha1.Transaction) *planner {
	l, wanted := a.Ledger, 0
	s := &planner{name: name, offering: l.Offerings.Get(name), limits: l.LimitsOf, usage: map[string]ledger.Usage{}, claimed: map[string][]*v1alpha1.Instance{}}
	// The state is read first: once it is settled, the stock is whole.
	s.settled, s.readable = a.Inventory.State()
	s.stock = l.Instances.Count(ledger.Stock.Of(name))
	for _, t := range waiting {
		wanted += int(t.Spec.Count)
		s.claimed[t.Name] = slices.DeleteFunc(l.Instances.List(ledger.ClaimedBy.Of(t.Name)), func(i *v1alpha1.Instance) bool {
			return !ledger.Claims(t, i) || !ledger.InService(i) || i.Spec.Offering != name
		})
		if _, known := s.usage[ledger.BuyerKey(t.Spec.Buyer)]; !known {
			s.usage[ledger.BuyerKey(t.Spec.Buyer)] = a.usage(t.Spec.Buyer, name)
		}
	}
	// An Instance that was deleted by hand comes back from the file without its holder.
	s.free = slices.DeleteFunc(l.Instances.ListUpTo(ledger.Free.Of(name), wanted), func(i *v1alpha1.Instance) bool {
		return l.Transactions.Count(ledger.Granted.Of(i.Spec.ID)) > 0
	})
	return s
}

// usage counts what a buyer has of an offering, without what it waits for.
func (a *Allocator) usage(buyer v1alpha1.Buyer, offering string) (usage ledger.Usage) {
	for _, t := range a.Ledger.Transactions.List(ledger.Open.Of(ledger.BuyerKey(buyer))) {
		if ledger.Committed(t) && !t.Spec.Released && t.Spec.Seller == "" && t.Spec.Offering == offering {
			usage = usage.Plus(t)
		}
	}
	if buyer.Cluster == "" {
		return usage
	}
	// A tenant can keep its Node from going. Were that free, it could take the whole stock off the market.
	for _, i := range a.Ledger.Instances.List(ledger.Workspace.Of(buyer.Cluster)) {
		if i.Spec.Offering == offering && ledger.NodeDeletionOverdue(i) {
			usage = usage.Keeping()
		}
	}
	return usage
}

// grant claims the instances, and then commits the transaction to them. After a failure, the next try keeps what was claimed.
func (a *Allocator) grant(ctx context.Context, t *v1alpha1.Transaction, offering *v1alpha1.Offering, instances []*v1alpha1.Instance) error {
	var claims errgroup.Group
	claims.SetLimit(4)
	var items []v1alpha1.SoldInstance
	for _, i := range instances {
		if items = append(items, v1alpha1.SoldInstance{ID: i.Spec.ID, NodeName: ledger.NodeName(i)}); i.Status.Holder == nil {
			claims.Go(func() error {
				_, err := a.Ledger.Instances.Update(ctx, i, func(i *v1alpha1.Instance) { i.Status = v1alpha1.InstanceStatus{Holder: ledger.HolderOf(t)} })
				return err
			})
		}
	}
	if err := claims.Wait(); err != nil {
		return err
	}
	slices.SortFunc(items, func(a, b v1alpha1.SoldInstance) int { return cmp.Compare(a.ID, b.ID) })
	_, err := a.Ledger.Transactions.Update(ctx, t, func(t *v1alpha1.Transaction) {
		t.Status = v1alpha1.TransactionStatus{
			Phase: v1alpha1.PhaseHeld, Attempt: t.Status.Attempt, Instances: items, Price: new(offering.Spec.Price), Term: new(offering.Spec.Term),
			// Stored times have whole seconds, and a hold should not be shorter than promised.
			ExpiresAt: ledger.StoredTime(time.Now().Add(offering.Spec.HoldFor.Duration + time.Second)),
		}
		if t.Spec.Purchase {
			purchase(t)
		}
	})
	return err
}

// deny stores why a transaction gets nothing. With giveBack, it also abandons what an interrupted grant has claimed.
func (a *Allocator) deny(ctx context.Context, v decision, giveBack bool) error {
	_, err := a.Ledger.Transactions.Update(ctx, v.transaction, func(t *v1alpha1.Transaction) {
		if v.phase == v1alpha1.PhaseFailed {
			ledger.End(t, v.phase, v.reason, v.message)
		} else if t.Status.Phase, t.Status.Reason, t.Status.Message = v.phase, v.reason, v.message; giveBack {
			t.Status.Attempt++
		}
	})
	return err
}
