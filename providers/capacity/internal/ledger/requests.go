package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// maxRecords bounds what one buyer can put into the provider workspace.
const maxRecords = 10_000

// ErrFull is the answer to a buyer who has reached that.
var ErrFull = fmt.Errorf("the limit of %d reservations on record for one buyer is reached", maxRecords)

// Enter records a request, unless one with its ID is there, and returns the record.
func (l *Ledger) Submit(ctx context.Context, spec v1alpha1.TransactionSpec) (*v1alpha1.Transaction, error) {
	name := TransactionName(spec.Buyer, spec.ID)
	if t := l.Transactions.Get(name); t != nil {
		return t, nil
	}
	if l.Transactions.Count(BoughtBy.Of(BuyerKey(spec.Buyer))) >= maxRecords {
		return nil, ErrFull
	}
	labels := map[string]string{v1alpha1.BuyerLabel: spec.Buyer.Cluster}
	if spec.Buyer.Peer != "" {
		labels = map[string]string{v1alpha1.PeerLabel: spec.Buyer.Peer}
	}
	spec.Nonce = rand.Text()
	t := &v1alpha1.Transaction{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: spec}
	err := l.Transactions.Create(ctx, t)
	if other := l.Transactions.Get(name); IsStale(err) && other != nil {
		return other, nil
	}
	return t, err
}

// Purchase records the wish to purchase, unless it comes too late.
func (l *Ledger) Purchase(ctx context.Context, t *v1alpha1.Transaction) (*v1alpha1.Transaction, error) {
	return l.amend(ctx, t, func(spec *v1alpha1.TransactionSpec) { spec.Purchase = true }, func(t *v1alpha1.Transaction) bool {
		return !t.Spec.Purchase && !t.Spec.Released && !Ended(t) && !PastDeadline(t, time.Now())
	})
}

// Release records that the buyer is done with a transaction.
func (l *Ledger) Release(ctx context.Context, t *v1alpha1.Transaction) error {
	_, err := l.amend(ctx, t, func(spec *v1alpha1.TransactionSpec) { spec.Released, spec.Closed = true, true }, func(t *v1alpha1.Transaction) bool { return !t.Spec.Closed })
	return err
}

// amend returns nil if the transaction is gone. A race ends soon, since a transaction changes only a few times.
func (l *Ledger) amend(ctx context.Context, t *v1alpha1.Transaction, edit func(*v1alpha1.TransactionSpec), needed func(*v1alpha1.Transaction) bool) (*v1alpha1.Transaction, error) {
	for t != nil && needed(t) {
		stored, err := l.Transactions.Update(ctx, t, func(t *v1alpha1.Transaction) { edit(&t.Spec) })
		if !IsStale(err) {
			return stored, err
		}
		if t, err = l.Transactions.GetLive(ctx, t.Name); err != nil {
			return nil, err
		}
	}
	return t, nil
}
