package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"
	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

// A seller is asked about a reservation after a tenth of its age, within these bounds.
const leastPoll, mostPoll = time.Second, time.Minute

// What a seller allows is for all tenants here together. So calls stay well below its default rate, which
// leaves room for the catalogs, and one tenant gets a small share of the records that it keeps.
const callsPerSecond, maxSent = 20, 200

// Broker makes the transactions that name a seller follow that seller's ledger, until ctx ends. It runs on the leader.
func (d *Sellers) Broker(ctx context.Context) {
	l := d.Ledger
	// The name "" stands for all sellers that have no Peer, so that tenants cannot start goroutines by naming some.
	lane := func(t *v1alpha1.Transaction) string {
		if d.seller(t.Spec.Seller) == nil {
			return ""
		}
		return t.Spec.Seller
	}
	crew := work.NewGroup(ctx, func(ctx context.Context, peer string, bell work.Signal) {
		due, pace := work.New(ctx, "transaction", bell), rate.NewLimiter(callsPerSecond, callsPerSecond)
		add := func(t *v1alpha1.Transaction) {
			if t != nil && t.Spec.Seller != "" && !ledger.Ended(t) && lane(t) == peer {
				due.Add(t.Name)
			}
		}
		l.Transactions.Observe(ctx, func(before, after *v1alpha1.Transaction) {
			if before == nil || after == nil || before.Spec != after.Spec || before.Status.Phase == "" {
				add(after)
			}
		})
		if peer == "" {
			l.Peers.Observe(ctx, func(before, after *v1alpha1.Peer) {
				if before != nil && (after == nil || after.Spec.Seller == nil && before.Spec.Seller != nil) {
					for _, t := range l.Transactions.All() {
						add(t)
					}
				}
			})
		}
		due.Pace(ctx, 0, func(ctx context.Context, name string) (time.Duration, error) {
			if t := l.Transactions.Get(name); t != nil && !ledger.Ended(t) && lane(t) == peer {
				return d.follow(ctx, t, pace)
			}
			return 0, nil
		})
	})
	crew.Set("", func() bool { return true })
	l.Peers.ObserveObjects(ctx, func(p *v1alpha1.Peer) { crew.Set(p.Name, func() bool { return d.seller(p.Name) != nil }) })
	crew.Wait()
}

func (d *Sellers) follow(ctx context.Context, stored *v1alpha1.Transaction, pace *rate.Limiter) (again time.Duration, err error) {
	t := stored.DeepCopy()
	switch {
	case t.Status.Phase == "":
		// The seller is first called after this is stored, so that a release knows whether it has to be told.
		err = d.admit(ctx, t)
	case ledger.PastDeadline(t, time.Now()):
		ledger.EndAtDeadline(t)
	case d.seller(t.Spec.Seller) == nil:
		// The seller's record lives on, so this one waits for the Peer to come back.
		if t.Status.Reason, t.Status.Message = "PeerMissing", fmt.Sprintf("The peer %q is no longer known here.", t.Spec.Seller); stored.Status.Reason != t.Status.Reason {
			logr.FromContextOrDiscard(ctx).Error(errNoSeller, "A reservation cannot be followed or released", "peer", t.Spec.Seller, "transaction", t.Name)
		}
	case pace.Wait(ctx) != nil:
		return 0, ctx.Err()
	default:
		err = d.call(ctx, t.Spec.Seller, func(ctx context.Context, gateway gatewayv1.GatewayServiceClient) error {
			return exchange(ctx, gateway, t)
		})
		if err != nil && t.Status.Phase == v1alpha1.PhasePending {
			t.Status.Reason, t.Status.Message = "PeerUnavailable", fmt.Sprintf("The peer %q gives no usable answer. It is asked again.", t.Spec.Seller)
		}
	}
	if !equality.Semantic.DeepEqual(t.Status, stored.Status) {
		_, errStore := d.Ledger.Transactions.Update(ctx, stored, func(to *v1alpha1.Transaction) { to.Status = t.Status })
		err = cmp.Or(err, errStore)
	}
	again = min(max(time.Since(t.Spec.ArrivedAt.Time)/10, leastPoll), mostPoll)
	if t.Status.ExpiresAt != nil {
		again = min(again, max(time.Until(t.Status.ExpiresAt.Time), leastPoll))
	}
	return again, err
}

// admit applies the limits here. The seller's are for this installation as a whole, which one tenant should not use up.
func (d *Sellers) admit(ctx context.Context, t *v1alpha1.Transaction) error {
	if t.Spec.Released {
		ledger.EndReleased(t)
		return nil
	}
	peer, err := d.Ledger.Peers.GetLive(ctx, t.Spec.Seller)
	if err != nil {
		return err
	}
	if peer == nil || peer.Spec.Seller == nil {
		ledger.End(t, v1alpha1.PhaseFailed, "UnknownPeer", fmt.Sprintf("There is no peer %q that sells. A Discovery lists those that there are.", t.Spec.Seller))
		return nil
	}
	var usage ledger.Usage
	var undecided []*v1alpha1.Transaction
	sent := 0
	for _, other := range d.Ledger.Transactions.List(ledger.BoughtBy.Of(ledger.BuyerKey(t.Spec.Buyer))) {
		if other.Spec.Seller == t.Spec.Seller && other.Status.Sent {
			sent++
		}
		switch {
		case other.Spec.Seller != t.Spec.Seller || other.Name == t.Name || other.Spec.Released || ledger.Ended(other):
		case other.Status.Phase != "":
			usage = usage.Plus(other)
		case ledger.ByArrival(other, t) < 0:
			undecided = append(undecided, other)
		}
	}
	// Those that came earlier are being admitted beside this one, by the same rule.
	for _, other := range slices.SortedFunc(slices.Values(undecided), ledger.ByArrival) {
		if usage.Refusal(other, peer.Spec.Seller.PerTenant) == "" {
			usage = usage.Plus(other)
		}
	}
	if refusal := usage.Refusal(t, peer.Spec.Seller.PerTenant); refusal != "" {
		ledger.End(t, v1alpha1.PhaseFailed, "LimitExceeded", refusal)
	} else if sent+len(undecided) >= maxSent {
		ledger.End(t, v1alpha1.PhaseFailed, "LimitExceeded", fmt.Sprintf("One tenant may have %d reservations with one peer, counting those that have ended in the last day.", maxSent))
	} else {
		t.Status.Phase, t.Status.Sent = v1alpha1.PhasePending, true
	}
	return nil
}

// exchange tells the seller what the tenant wants, and puts its answer into t.
func exchange(ctx context.Context, gateway gatewayv1.GatewayServiceClient, t *v1alpha1.Transaction) error {
	if t.Spec.Released {
		_, err := gateway.Release(ctx, &gatewayv1.ReleaseRequest{Id: t.Name})
		if err == nil {
			ledger.EndReleased(t)
		}
		return err
	}
	reservation, err := ask(ctx, gateway, t)
	if connect.CodeOf(err) == connect.CodeNotFound && connect.IsWireError(err) && ledger.Committed(t) {
		ledger.End(t, v1alpha1.PhaseExpired, "UnknownToPeer", "The peer has no record of the reservation any more.")
		return nil
	} else if err != nil {
		return err
	}
	status, err := statusOf(reservation, t.Spec.Count)
	switch {
	case err != nil:
	case status.Phase == v1alpha1.PhaseExpired || status.Phase == v1alpha1.PhaseFailed:
		ledger.End(t, status.Phase, status.Reason, status.Message)
	case status.Phase == v1alpha1.PhasePurchased || t.Status.Phase == v1alpha1.PhasePending:
		t.Status = status // A phase never goes back, although a replica of the seller may lag.
	}
	return err
}

func ask(ctx context.Context, gateway gatewayv1.GatewayServiceClient, t *v1alpha1.Transaction) (*gatewayv1.Reservation, error) {
	if t.Status.Phase == v1alpha1.PhasePending {
		answer, err := gateway.Reserve(ctx, &gatewayv1.ReserveRequest{
			Id: t.Name, Offering: t.Spec.Offering, Count: t.Spec.Count, Purchase: t.Spec.Purchase, Customer: t.Spec.Buyer.Cluster,
		})
		return answer.GetReservation(), err
	}
	if t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase {
		// If it is too late, the reservation says so.
		if _, err := gateway.Purchase(ctx, &gatewayv1.PurchaseRequest{Id: t.Name}); err != nil && connect.CodeOf(err) != connect.CodeFailedPrecondition {
			return nil, err
		}
	}
	answer, err := gateway.GetReservation(ctx, &gatewayv1.GetReservationRequest{Id: t.Name})
	return answer.GetReservation(), err
}
