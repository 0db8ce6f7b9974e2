package peers

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

const (
	// The interval at which a seller is asked about a reservation grows with its age, between these bounds.
	minPollInterval = time.Second
	maxPollInterval = time.Minute

	// syncsPerSecond limits how often one seller is asked about reservations. The seller's rate limit covers this
	// whole installation, so this stays well below its default, and leaves room for polling the catalog.
	syncsPerSecond = 20

	// unknownSellers names the one worker that handles the transactions of all sellers that have no Peer.
	// With a worker for each such name, tenants could start any number of goroutines.
	unknownSellers = ""
)

// RunBroker keeps the Transactions that name a seller in step with that seller, until ctx ends. It runs on the leader.
func (s *Sellers) RunBroker(ctx context.Context) {
	workers := work.NewGroup(ctx, s.runBrokerWorker)
	workers.Sync(unknownSellers, func() bool { return true })
	s.ledger.Peers.ObserveObjects(ctx, func(peer *v1alpha1.Peer) {
		workers.Sync(peer.Name, s.isSeller(peer.Name))
	})
	workers.Wait()
}

// A brokerWorker handles the transactions of one seller, so that a slow seller delays no other.
type brokerWorker struct {
	*Sellers
	// peer is the name of the seller, or unknownSellers.
	peer    string
	queue   *work.Queue
	limiter *rate.Limiter
}

func (s *Sellers) runBrokerWorker(ctx context.Context, peer string, signal work.Signal) {
	w := &brokerWorker{
		Sellers: s,
		peer:    peer,
		queue:   work.NewQueue(ctx, "transaction", signal),
		limiter: rate.NewLimiter(syncsPerSecond, syncsPerSecond),
	}
	s.ledger.Transactions.Observe(ctx, w.onTransaction)
	if peer == unknownSellers {
		s.ledger.Peers.Observe(ctx, w.onPeer)
	}
	w.queue.Run(ctx, 0, w.sync)
}

// onTransaction enqueues a transaction that is new, has a new spec, or has just been admitted. Any other change of the
// status is the worker's own copy of the seller's answer, after which the next call waits for the poll interval.
func (w *brokerWorker) onTransaction(before, after *v1alpha1.Transaction) {
	if after == nil {
		return
	}
	if before == nil || before.Spec != after.Spec || before.Status.Phase == "" {
		w.enqueueIfHandled(after)
	}
}

// onPeer takes over the transactions of a Peer that has been deleted or no longer sells.
func (w *brokerWorker) onPeer(before, after *v1alpha1.Peer) {
	if before == nil {
		return
	}
	deleted := after == nil
	stoppedSelling := !deleted && before.Spec.Seller != nil && after.Spec.Seller == nil
	if !deleted && !stoppedSelling {
		return
	}
	for _, t := range w.ledger.Transactions.All() {
		w.enqueueIfHandled(t)
	}
}

func (w *brokerWorker) enqueueIfHandled(t *v1alpha1.Transaction) {
	if t.Spec.Seller != "" && w.handles(t) {
		w.queue.Add(t.Name)
	}
}

// handles reports whether this worker is responsible for a transaction with a seller now.
func (w *brokerWorker) handles(t *v1alpha1.Transaction) bool {
	if ledger.Ended(t) {
		return false
	}
	if w.sellerSpec(t.Spec.Seller) == nil {
		return w.peer == unknownSellers
	}
	return w.peer == t.Spec.Seller
}

// sync advances one transaction by one step, and stores its status if that has changed.
func (w *brokerWorker) sync(ctx context.Context, name string) (time.Duration, error) {
	stored := w.ledger.Transactions.Get(name)
	if stored == nil || !w.handles(stored) {
		return 0, nil
	}

	t := stored.DeepCopy()
	var err error
	switch {
	case t.Status.Phase == "":
		// The admission is stored before the first call, so that a release always knows whether to tell the seller.
		err = w.admit(ctx, t)
	case ledger.PastDeadline(t, time.Now()):
		ledger.EndAtDeadline(t)
	case w.sellerSpec(t.Spec.Seller) == nil:
		markPeerMissing(ctx, t)
	default:
		if err := w.limiter.Wait(ctx); err != nil {
			return 0, ctx.Err()
		}
		err = w.askSeller(ctx, t)
	}

	// A failed call can change the status too, so this comes before the error is returned.
	if !equality.Semantic.DeepEqual(t.Status, stored.Status) {
		_, updateErr := w.ledger.Transactions.Update(ctx, stored, func(updated *v1alpha1.Transaction) {
			updated.Status = t.Status
		})
		if err == nil {
			err = updateErr
		}
	}
	return pollInterval(t), err
}

// markPeerMissing does not end the transaction: the seller still has its record, so it waits for the Peer to return.
func markPeerMissing(ctx context.Context, t *v1alpha1.Transaction) {
	const reason = "PeerMissing"
	if t.Status.Reason != reason {
		logr.FromContextOrDiscard(ctx).Error(errNoSeller, "A reservation cannot be updated or released",
			"peer", t.Spec.Seller, "transaction", t.Name)
	}
	t.Status.Reason = reason
	t.Status.Message = fmt.Sprintf("The provider no longer has the peer %q.", t.Spec.Seller)
}

// askSeller calls the seller, and puts the answer, or the fact that there was none, into t's status.
func (w *brokerWorker) askSeller(ctx context.Context, t *v1alpha1.Transaction) error {
	err := w.call(ctx, t.Spec.Seller, func(ctx context.Context, gateway gatewayv1.GatewayServiceClient) error {
		return forward(ctx, gateway, t)
	})
	if err != nil && t.Status.Phase == v1alpha1.PhasePending {
		t.Status.Reason = "PeerUnavailable"
		t.Status.Message = fmt.Sprintf("The peer %q gives no usable answer. It is asked again.", t.Spec.Seller)
	}
	return err
}

// pollInterval returns when to ask about a transaction again: after a tenth of its age, or at its deadline if sooner.
func pollInterval(t *v1alpha1.Transaction) time.Duration {
	interval := min(time.Since(t.Spec.ArrivedAt.Time)/10, maxPollInterval)
	if t.Status.ExpiresAt != nil {
		interval = min(interval, time.Until(t.Status.ExpiresAt.Time))
	}
	return max(interval, minPollInterval)
}
