package ledger

import (
	"cmp"
	"time"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// nodeDeletionGracePeriod is how long the Node of a released instance may take to go before it counts as stuck.
const nodeDeletionGracePeriod = time.Minute

// NodeName returns the name of an instance's Node.
func NodeName(spec v1alpha1.InstanceSpec) string {
	return cmp.Or(spec.NodeName, spec.ID)
}

// ProviderID returns the spec.providerID of an instance's Node.
func ProviderID(spec v1alpha1.InstanceSpec) string {
	return cmp.Or(spec.ProviderID, "bindery://"+spec.ID)
}

// InService reports whether an instance may be sold whenever it has no holder.
func InService(i *v1alpha1.Instance) bool {
	return !i.Spec.Draining && !i.Spec.Removed
}

// NodeDeletionOverdue reports whether an instance still has its Node more than a minute after its release.
func NodeDeletionOverdue(i *v1alpha1.Instance) bool {
	if i.Status.Node == nil || i.Status.ReleasedAt == nil {
		return false
	}
	return time.Since(i.Status.ReleasedAt.Time) > nodeDeletionGracePeriod
}

// HolderOf returns the holder with which a transaction's current attempt claims an instance.
func HolderOf(t *v1alpha1.Transaction) *v1alpha1.Holder {
	return &v1alpha1.Holder{Transaction: t.Name, Nonce: t.Spec.Nonce, Attempt: t.Status.Attempt, Buyer: t.Spec.Buyer}
}

// Claims reports whether a transaction's current attempt is the holder of an instance that has not been released.
func Claims(t *v1alpha1.Transaction, i *v1alpha1.Instance) bool {
	holder := i.Status.Holder
	if holder == nil || i.Status.ReleasedAt != nil {
		return false
	}
	return holder.Nonce == t.Spec.Nonce && holder.Attempt == t.Status.Attempt
}

// Abandoned reports whether the holder of an instance will never use it again. t is the Transaction that the
// holder names.
//
// Once one of these reasons is true it stays true, so t may be a stale copy. The exception is a t that is nil or has
// another nonce: that must come from a live read, since a stale view may lack a Transaction that exists.
func Abandoned(i *v1alpha1.Instance, t *v1alpha1.Transaction) bool {
	holder := i.Status.Holder
	if t == nil || t.Spec.Nonce != holder.Nonce {
		return true // The Transaction has been deleted, and perhaps replaced by another of the same name.
	}
	startedAgain := t.Status.Attempt > holder.Attempt
	committedToOthers := Committed(t) && !Includes(t, i)
	return Ended(t) || startedAgain || committedToOthers
}
