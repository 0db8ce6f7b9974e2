package ledger

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// The default limits on instances that are held without a purchase. A peer's is higher, because a peer buys for
// many tenants, and one of those must not be able to use up the whole limit.
const (
	defaultUnpaidPerTenant = 10
	defaultUnpaidPerPeer   = 100
)

// LimitsOf returns the limits of a buyer for one of this installation's offerings.
func (l *Ledger) LimitsOf(buyer v1alpha1.Buyer, offering *v1alpha1.Offering) v1alpha1.Limits {
	if buyer.Peer == "" {
		return offering.Spec.PerTenant
	}

	var limits v1alpha1.Limits
	if peer := l.Peers.Get(buyer.Peer); peer != nil && peer.Spec.Buyer != nil {
		limits = peer.Spec.Buyer.PerOffering
	}
	if limits.Instances == nil {
		limits.Instances = offering.Spec.PerTenant.Instances
	}
	if limits.Unpaid == nil {
		limits.Unpaid = new(int32(defaultUnpaidPerPeer))
	}
	return limits
}

// A Usage counts the instances that one buyer has or waits for.
type Usage struct {
	total  int32
	unpaid int32
}

// Plus returns the usage with a transaction added.
func (u Usage) Plus(t *v1alpha1.Transaction) Usage {
	u.total += t.Spec.Count
	if !t.Spec.Purchase {
		u.unpaid += t.Spec.Count
	}
	return u
}

// PlusStuckInstance returns the usage with one instance added that the buyer has released, but whose Node remains.
func (u Usage) PlusStuckInstance() Usage {
	u.total++
	return u
}

// LimitViolation returns a message for the buyer if adding t would exceed the limits, and "" otherwise.
func (u Usage) LimitViolation(t *v1alpha1.Transaction, limits v1alpha1.Limits) string {
	after := u.Plus(t)
	if limits.Instances != nil && after.total > *limits.Instances {
		return fmt.Sprintf("This would make %d instances, and the limit for one buyer is %d.", after.total, *limits.Instances)
	}

	maxUnpaid := ptr.Deref(limits.Unpaid, defaultUnpaidPerTenant)
	if !t.Spec.Purchase && after.unpaid > maxUnpaid {
		return fmt.Sprintf("This would make %d unpaid instances, and the limit for one buyer is %d. Purchase, or release some.",
			after.unpaid, maxUnpaid)
	}
	return ""
}
