// Package allocator decides, on the leader, who gets which instance and when it goes back.
// One decider gives an order of arrival and exact limits. Safety does not depend on it: see package ledger.
package allocator

import (
	"cmp"
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

// stepTimeout bounds one step. One that is cut short carries on where it was.
const stepTimeout = 30 * time.Second

// An Inventory says how far the ledger's Instances can be trusted to be all there are.
type Inventory interface {
	// State is settled unless the file is about to be applied, and readable if it was accepted.
	State() (settled, readable bool)
}

// An Allocator runs for one term as leader at a time.
type Allocator struct {
	Ledger    *ledger.Ledger
	Client    client.Client
	Inventory Inventory
	// Settled rings when the inventory's state has changed.
	Settled work.Signal
}

// Run works until ctx ends.
func (a *Allocator) Run(ctx context.Context) {
	l, bell := a.Ledger, work.NewSignal()
	transactions, instances, offerings := work.New(ctx, "transaction", bell), work.New(ctx, "instance", bell), work.New(ctx, "offering", bell)
	lookAt := func(key ledger.Key) {
		for _, i := range l.Instances.List(key) {
			instances.Add(i.Name)
		}
	}
	l.Transactions.ObserveObjects(ctx, func(t *v1alpha1.Transaction) {
		if transactions.Add(t.Name); t.Spec.Seller == "" && t.Spec.Offering != "" {
			lookAt(ledger.ClaimedBy.Of(t.Name))
			offerings.Add(t.Spec.Offering)
		}
	})
	l.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) {
		instances.Add(i.Name)
		if offerings.Add(i.Spec.Offering); i.Status.Holder != nil {
			transactions.Add(i.Status.Holder.Transaction)
		}
	})
	l.Offerings.Observe(ctx, func(before, after *v1alpha1.Offering) {
		if o := cmp.Or(after, before); before == nil || after == nil || before.Generation != after.Generation {
			offerings.Add(o.Name)
			lookAt(ledger.Returning.Of(o.Name))
		}
	})
	l.Clusters.Observe(ctx, func(before, after *v1alpha1.TenantCluster) {
		if after == nil {
			lookAt(ledger.NodeIn.Of(before.Name))
			lookAt(ledger.Workspace.Of(before.Spec.Workspace))
		}
	})

	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { a.keepCounts(ctx) })
	beside.Go(func() {
		for a.Settled.Wait(ctx) {
			for _, o := range l.Offerings.All() {
				offerings.Add(o.Name)
			}
		}
	})
	// In this order, all that a transaction gives back is free before the first who waits is served.
	for bell.Wait(ctx) {
		transactions.Work(ctx, limited(a.advance))
		instances.Work(ctx, limited(a.recover))
		offerings.Work(ctx, limited(a.serve))
	}
}

func limited(step work.Step) work.Step {
	return func(ctx context.Context, name string) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		return step(ctx, name)
	}
}
