// Package tenantapi is what tenants see. It enters their Reservations in the ledger, and copies the outcome back.
// Nothing is read from a tenant's workspace but the spec of a Reservation, and whether that exists.
package tenantapi

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// countsPeriod is the least time between two rounds of all Discoveries, however fast the stock changes.
const countsPeriod = 5 * time.Second

// A Storefront runs on every replica, for the tenants that it serves.
type Controller struct {
	Ledger *ledger.Ledger
	Peers  *peers.Sellers

	provider                  client.Reader
	sweeper                   provider.Sweeper
	reservations, discoveries chan runtime.Target
}

// Register adds the controllers, and the hook that notices a tenant's leaving.
func (s *Controller) Register(m *runtime.Manager) error {
	s.sweeper = provider.Sweeper{Name: "capacity", Export: v1alpha1.Export, List: &v1alpha1.ReservationList{}, Recorded: s.recorded}
	s.provider, s.reservations, s.discoveries = m.ProviderReader(), make(chan runtime.Target), make(chan runtime.Target)
	_, errReservations := runtime.Register(m, runtime.Controller[*v1alpha1.Reservation]{
		Name: "capacity-reservations", Export: v1alpha1.Export,
		Watches: []runtime.Watch{{Channel: s.reservations}, {
			// Not Owns: a tenant can take the owner reference off.
			Object: &v1alpha1.Contract{},
			Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
				return []runtime.Target{{Namespace: req.Object.GetNamespace(), Name: req.Object.GetName()}}, nil
			},
		}},
		Reconcile: s.reserve, Finalize: s.finalize, Deleted: s.release,
	})
	_, errDiscoveries := runtime.Register(m, runtime.Controller[*v1alpha1.Discovery]{
		Name: "capacity-discoveries", Export: v1alpha1.Export, Watches: []runtime.Watch{{Channel: s.discoveries}}, Reconcile: s.discover,
	})
	return errors.Join(errReservations, errDiscoveries, s.sweeper.Register(m))
}

func wake(ctx context.Context, controller chan<- runtime.Target, target runtime.Target) {
	select {
	case controller <- target:
	case <-ctx.Done():
	}
}

// Run wakes tenants' objects as the ledger changes, until ctx ends.
func (s *Controller) Run(ctx context.Context) {
	l, stock := s.Ledger, work.NewSignal()
	changed := func(t *v1alpha1.Transaction) {
		if t != nil && t.Spec.Buyer.Cluster != "" {
			wake(ctx, s.reservations, runtime.Target{Cluster: logicalcluster.Name(t.Spec.Buyer.Cluster), Namespace: t.Spec.Namespace, Name: t.Spec.Name})
		}
	}
	l.Transactions.Observe(ctx, func(before, after *v1alpha1.Transaction) { changed(cmp.Or(after, before)) })
	l.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) {
		if stock.Notify(); i.Status.Holder != nil {
			changed(l.Transactions.Get(i.Status.Holder.Transaction))
		}
	})
	l.Offerings.ObserveObjects(ctx, func(*v1alpha1.Offering) { stock.Notify() })
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { s.Peers.Follow(ctx, stock.Notify) })
	for stock.Wait(ctx) {
		wake(ctx, s.discoveries, runtime.Target{})
		work.Sleep(ctx, countsPeriod)
	}
}
