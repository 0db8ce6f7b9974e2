package ledger

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// IDForm is that of an instance's ID, and of the IDs that peers choose.
var IDForm = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9._:/]{0,127}$`)

// IDRule says IDForm in words.
const IDRule = "up to 128 letters, digits and . _ : / -, starting with a letter or digit"

// IsName reports whether text can name an Offering.
func IsName(text string) bool {
	return len(text) <= 63 && len(validation.IsDNS1123Subdomain(text)) == 0
}

// InstanceName returns the name of an instance's record. It is stored, so it must never change.
func InstanceName(id string) string {
	if len(validation.IsDNS1123Subdomain(id)) == 0 {
		return id
	}
	return "id-" + digest(id)
}

// TransactionName returns the name of a reservation's record. It is stored, so it must never change.
func TransactionName(buyer v1alpha1.Buyer, id string) string {
	if buyer.Peer != "" {
		return "peer." + buyer.Peer + "." + digest(id)
	}
	return buyer.Cluster + "." + id
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

// NodeName returns the name of the Node that belongs to an instance.
func NodeName(i *v1alpha1.Instance) string { return cmp.Or(i.Spec.NodeName, i.Spec.ID) }

// InService reports whether an instance may be sold once it has no holder.
func InService(i *v1alpha1.Instance) bool { return !i.Spec.Draining && !i.Spec.Removed }

// NodeLingers reports whether an instance was released over a minute ago, and still has its Node.
func NodeDeletionOverdue(i *v1alpha1.Instance) bool {
	return i.Status.Node != nil && i.Status.ReleasedAt != nil && time.Since(i.Status.ReleasedAt.Time) > time.Minute
}

// ProviderID returns that of the Node that belongs to an instance.
func ProviderID(spec v1alpha1.InstanceSpec) string {
	return cmp.Or(spec.ProviderID, "bindery://"+spec.ID)
}

// EndOf returns when a hold or a contract ends, or has ended.
func EndOf(t *v1alpha1.Transaction) *metav1.Time {
	if t.Status.EndedAt.Before(t.Status.ExpiresAt) {
		return t.Status.EndedAt.DeepCopy()
	}
	return t.Status.ExpiresAt.DeepCopy()
}

// Over reports whether a transaction has ended for good.
func Ended(t *v1alpha1.Transaction) bool {
	return t.Status.Phase == v1alpha1.PhaseExpired || t.Status.Phase == v1alpha1.PhaseFailed
}

// Committed reports whether a transaction holds instances, or has purchased them.
func Committed(t *v1alpha1.Transaction) bool {
	return t.Status.Phase == v1alpha1.PhaseHeld || t.Status.Phase == v1alpha1.PhasePurchased
}

// Lists reports whether a transaction was committed to an instance.
func Includes(t *v1alpha1.Transaction, i *v1alpha1.Instance) bool {
	return slices.ContainsFunc(t.Status.Instances, func(item v1alpha1.SoldInstance) bool { return item.ID == i.Spec.ID })
}

// HolderOf returns the claim of a transaction's present attempt.
func HolderOf(t *v1alpha1.Transaction) *v1alpha1.Holder {
	return &v1alpha1.Holder{Transaction: t.Name, Nonce: t.Spec.Nonce, Attempt: t.Status.Attempt, Buyer: t.Spec.Buyer}
}

// Claims reports whether an instance is claimed by a transaction's present attempt.
func Claims(t *v1alpha1.Transaction, i *v1alpha1.Instance) bool {
	h := i.Status.Holder
	return h != nil && i.Status.ReleasedAt == nil && h.Nonce == t.Spec.Nonce && h.Attempt == t.Status.Attempt
}

// Abandoned reports whether the holder of an instance, t, will never use it again. Once true it stays true,
// so t may be of any age. A nil t must come from a live read.
func Abandoned(i *v1alpha1.Instance, t *v1alpha1.Transaction) bool {
	return t == nil || t.Spec.Nonce != i.Status.Holder.Nonce || Ended(t) || t.Status.Attempt > i.Status.Holder.Attempt || Committed(t) && !Includes(t, i)
}

// ByArrival orders transactions.
func ByArrival(a, b *v1alpha1.Transaction) int {
	return cmp.Or(a.Spec.ArrivedAt.Compare(b.Spec.ArrivedAt.Time), cmp.Compare(a.Name, b.Name))
}

// Stamp returns a time as the server stores it.
func StoredTime(t time.Time) *metav1.Time { return new(metav1.NewTime(t).Rfc3339Copy()) }

// End makes a transaction Expired or Failed.
func End(t *v1alpha1.Transaction, phase v1alpha1.Phase, reason, message string) {
	t.Status.Phase, t.Status.Reason, t.Status.Message, t.Status.EndedAt = phase, reason, message, StoredTime(time.Now())
}

// EndReleased ends a transaction that was released.
func EndReleased(t *v1alpha1.Transaction) {
	End(t, v1alpha1.PhaseExpired, "Released", "The reservation was released.")
}

// EndLapsed ends a transaction whose time is up.
func EndAtDeadline(t *v1alpha1.Transaction) {
	if t.Status.Phase == v1alpha1.PhaseHeld {
		End(t, v1alpha1.PhaseExpired, "HoldExpired", "The hold has expired without a purchase. Make another reservation.")
	} else {
		End(t, v1alpha1.PhaseExpired, "TermEnded", "The contract has reached its end. Make another reservation.")
	}
}

// Lapsed reports whether a hold or a contract is past its time. A purchase that was recorded during the hold still counts.
func PastDeadline(t *v1alpha1.Transaction, now time.Time) bool {
	return Committed(t) && t.Status.ExpiresAt != nil && !now.Before(t.Status.ExpiresAt.Time) && (t.Status.Phase == v1alpha1.PhasePurchased || !t.Spec.Purchase)
}
