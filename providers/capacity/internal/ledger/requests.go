package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// maxTransactionsPerBuyer limits the objects that one buyer can cause to be stored in the provider workspace.
const maxTransactionsPerBuyer = 10_000

// ErrTooManyTransactions is returned by Submit for a buyer who has reached that limit.
var ErrTooManyTransactions = fmt.Errorf(
	"the limit of %d reservations on record for one buyer is reached", maxTransactionsPerBuyer)

// Submit creates the Transaction for a request. If the buyer already has one with the same ID, it returns that.
func (l *Ledger) Submit(ctx context.Context, spec v1alpha1.TransactionSpec) (*v1alpha1.Transaction, error) {
	name := TransactionName(spec.Buyer, spec.ID)
	if existing := l.Transactions.Get(name); existing != nil {
		return existing, nil
	}
	if l.Transactions.Count(ByBuyer.Key(BuyerKey(spec.Buyer))) >= maxTransactionsPerBuyer {
		return nil, ErrTooManyTransactions
	}

	spec.Nonce = rand.Text()
	t := &v1alpha1.Transaction{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: buyerLabels(spec.Buyer)}, Spec: spec}
	err := l.Transactions.Create(ctx, t)
	if IsStale(err) {
		// Another replica was first, and Create has put that replica's object into the store.
		if existing := l.Transactions.Get(name); existing != nil {
			return existing, nil
		}
	}
	return t, err
}

func buyerLabels(buyer v1alpha1.Buyer) map[string]string {
	if buyer.Peer != "" {
		return map[string]string{v1alpha1.PeerLabel: buyer.Peer}
	}
	return map[string]string{v1alpha1.BuyerLabel: buyer.Cluster}
}

// Purchase sets spec.purchase, unless it is too late for that. It returns nil if the Transaction has been deleted.
func (l *Ledger) Purchase(ctx context.Context, t *v1alpha1.Transaction) (*v1alpha1.Transaction, error) {
	return l.updateWhile(ctx, t, canPurchase, func(t *v1alpha1.Transaction) {
		t.Spec.Purchase = true
	})
}

func canPurchase(t *v1alpha1.Transaction) bool {
	tooLate := t.Spec.Released || Ended(t) || PastDeadline(t, time.Now())
	return !t.Spec.Purchase && !tooLate
}

// Release records that the buyer gives a transaction up, and will not ask about it again. t may be nil.
func (l *Ledger) Release(ctx context.Context, t *v1alpha1.Transaction) error {
	notClosed := func(t *v1alpha1.Transaction) bool { return !t.Spec.Closed }
	_, err := l.updateWhile(ctx, t, notClosed, func(t *v1alpha1.Transaction) {
		t.Spec.Released = true
		t.Spec.Closed = true
	})
	return err
}

// updateWhile applies mutate if needed is true, and after a conflict tries again with a live copy. It returns nil if
// the Transaction has been deleted. The retries need no limit, because a Transaction changes only a few times.
func (l *Ledger) updateWhile(
	ctx context.Context,
	t *v1alpha1.Transaction,
	needed func(*v1alpha1.Transaction) bool,
	mutate func(*v1alpha1.Transaction),
) (*v1alpha1.Transaction, error) {
	for t != nil && needed(t) {
		updated, err := l.Transactions.Update(ctx, t, mutate)
		if !IsStale(err) {
			return updated, err
		}
		t, err = l.Transactions.GetLive(ctx, t.Name)
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}
