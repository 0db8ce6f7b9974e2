package ledger

import (
	"fmt"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

const defaultUnpaid = 10

// A Usage is how many instances a buyer has, or waits for.
type Usage struct{ all, unpaid int32 }

// Plus counts a transaction in.
func (u Usage) Plus(t *v1alpha1.Transaction) Usage {
	if u.all += t.Spec.Count; !t.Spec.Purchase {
		u.unpaid += t.Spec.Count
	}
	return u
}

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
