package ledger

import (
	"cmp"
	"fmt"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// A peer buys for many tenants, of whom one should not be able to use its limit up.
const defaultUnpaid, defaultUnpaidOfPeer = 10, 100

// LimitsOf returns those of a buyer for an offering here.
func (l *Ledger) LimitsOf(buyer v1alpha1.Buyer, offering *v1alpha1.Offering) v1alpha1.Limits {
	if buyer.Peer == "" {
		return offering.Spec.PerTenant
	}
	var own v1alpha1.Limits
	if peer := l.Peers.Get(buyer.Peer); peer != nil && peer.Spec.Buyer != nil {
		own = peer.Spec.Buyer.PerOffering
	}
	return v1alpha1.Limits{Instances: cmp.Or(own.Instances, offering.Spec.PerTenant.Instances), Unpaid: cmp.Or(own.Unpaid, new(int32(defaultUnpaidOfPeer)))}
}

// A Usage is how many instances a buyer has, or waits for.
type Usage struct{ all, unpaid int32 }

// Plus counts a transaction in.
func (u Usage) Plus(t *v1alpha1.Transaction) Usage {
	if u.all += t.Spec.Count; !t.Spec.Purchase {
		u.unpaid += t.Spec.Count
	}
	return u
}

// Keeping counts one instance in that the buyer has released, and still keeps off the market.
func (u Usage) Keeping() Usage { return Usage{u.all + 1, u.unpaid} }

// Refusal returns why one more transaction would pass the limits, or nothing.
func (u Usage) Refusal(t *v1alpha1.Transaction, limits v1alpha1.Limits) string {
	unpaid := int32(defaultUnpaid)
	if limits.Unpaid != nil {
		unpaid = *limits.Unpaid
	}
	switch then := u.Plus(t); {
	case limits.Instances != nil && then.all > *limits.Instances:
		return fmt.Sprintf("This would make %d instances, and the limit for one buyer is %d.", then.all, *limits.Instances)
	case !t.Spec.Purchase && then.unpaid > unpaid:
		return fmt.Sprintf("This would make %d unpaid instances, and the limit for one buyer is %d. Purchase, or release some.", then.unpaid, unpaid)
	}
	return ""
}
