// Package tenantapi has the controllers for the kinds that tenants use: Reservation, Contract and Discovery.
//
// They submit each Reservation to the ledger as a Transaction, and copy the outcome back into the tenant's workspace.
// They decide nothing themselves: packages allocator and peers do. A tenant can write anything in its workspace,
// so all that is read from there is whether a Reservation exists, and its spec.
package tenantapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// tenants is the part of *runtime.Manager that a Controller uses after Register.
type tenants interface {
	CheckPath(context.Context, runtime.Tenant) error
	List(ctx context.Context, export string, list client.ObjectList, opts ...client.ListOption) ([]runtime.Tenant, error)
}

// A Controller reconciles Reservations and Discoveries. Each replica runs one, for the tenants that it serves.
type Controller struct {
	Ledger  *ledger.Ledger
	Sellers *peers.Sellers

	tenants tenants
	// providerReader reads the provider workspace without a cache.
	providerReader client.Reader
	// sweeper releases the Transactions of Reservations that disappeared without their finalizer running.
	sweeper provider.Sweeper

	enqueueReservation chan runtime.Target
	enqueueDiscovery   chan runtime.Target

	// shown is the market at the last refresh of all Discoveries.
	shown atomic.Pointer[market]
	// discoveriesDiverged is set if a Discovery has since been written from a different market.
	discoveriesDiverged atomic.Bool
}

// Register adds the two controllers and the sweeper to a manager.
func (c *Controller) Register(m *runtime.Manager) error {
	c.tenants = m
	c.providerReader = m.ProviderReader()
	c.enqueueReservation = make(chan runtime.Target)
	c.enqueueDiscovery = make(chan runtime.Target)
	c.sweeper = provider.Sweeper{
		Name:     "capacity",
		Export:   v1alpha1.Export,
		List:     &v1alpha1.ReservationList{},
		Recorded: c.openTransactions,
	}

	_, reservationsErr := runtime.Register(m, runtime.Controller[*v1alpha1.Reservation]{
		Name:   "capacity-reservations",
		Export: v1alpha1.Export,
		Watches: []runtime.Watch{
			{Channel: c.enqueueReservation},
			// Contracts are mapped by name, not with Owns, because a tenant can remove the owner reference.
			{Object: &v1alpha1.Contract{}, Map: reservationOfContract},
		},
		Reconcile: c.reconcileReservation,
		Finalize:  c.finalizeReservation,
		Deleted:   c.release,
	})
	_, discoveriesErr := runtime.Register(m, runtime.Controller[*v1alpha1.Discovery]{
		Name:      "capacity-discoveries",
		Export:    v1alpha1.Export,
		Watches:   []runtime.Watch{{Channel: c.enqueueDiscovery}},
		Reconcile: c.reconcileDiscovery,
	})
	return errors.Join(reservationsErr, discoveriesErr, c.sweeper.Register(m))
}

func reservationOfContract(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	return []runtime.Target{{Namespace: req.Object.GetNamespace(), Name: req.Object.GetName()}}, nil
}

// Run enqueues Reservations and Discoveries when the ledger or a seller's offerings change, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	listingsChanged := work.NewSignal()
	c.Ledger.Transactions.Observe(ctx, func(before, after *v1alpha1.Transaction) {
		if after == nil {
			c.enqueueReservationOf(ctx, before)
			return
		}
		c.enqueueReservationOf(ctx, after)
	})
	c.Ledger.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) {
		listingsChanged.Notify()
		// A Contract shows which of its instances are draining or removed.
		if i.Status.Holder != nil {
			c.enqueueReservationOf(ctx, c.Ledger.Transactions.Get(i.Status.Holder.Transaction))
		}
	})
	c.Ledger.Offerings.ObserveObjects(ctx, func(*v1alpha1.Offering) { listingsChanged.Notify() })

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { c.Sellers.PollCatalogs(ctx, listingsChanged.Notify) })

	c.refreshDiscoveries(ctx, listingsChanged, c.currentMarket)
}

// enqueueReservationOf enqueues the Reservation of a transaction. It ignores nil, and the transactions of peers.
func (c *Controller) enqueueReservationOf(ctx context.Context, t *v1alpha1.Transaction) {
	if t == nil || t.Spec.Buyer.Cluster == "" {
		return
	}
	send(ctx, c.enqueueReservation, runtime.Target{
		Cluster:   logicalcluster.Name(t.Spec.Buyer.Cluster),
		Namespace: t.Spec.Namespace,
		Name:      t.Spec.Name,
	})
}

func send(ctx context.Context, channel chan<- runtime.Target, target runtime.Target) {
	select {
	case channel <- target:
	case <-ctx.Done():
	}
}
