package ledger

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// Ended reports whether a transaction is in a final phase.
func Ended(t *v1alpha1.Transaction) bool {
	return t.Status.Phase == v1alpha1.PhaseExpired || t.Status.Phase == v1alpha1.PhaseFailed
}

// Committed reports whether a transaction holds instances or has purchased them.
func Committed(t *v1alpha1.Transaction) bool {
	return t.Status.Phase == v1alpha1.PhaseHeld || t.Status.Phase == v1alpha1.PhasePurchased
}

// Includes reports whether an instance is among those that a transaction was committed to.
func Includes(t *v1alpha1.Transaction, i *v1alpha1.Instance) bool {
	return slices.ContainsFunc(t.Status.Instances, func(sold v1alpha1.SoldInstance) bool { return sold.ID == i.Spec.ID })
}

// PastDeadline reports whether a hold or a contract has reached status.expiresAt.
func PastDeadline(t *v1alpha1.Transaction, now time.Time) bool {
	if !Committed(t) || t.Status.ExpiresAt == nil {
		return false
	}
	// A purchase that was requested during the hold is honoured, even if the leader sees it only later.
	if t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase {
		return false
	}
	return !now.Before(t.Status.ExpiresAt.Time)
}

// EndTime returns when a hold or a contract will end or has ended: at its deadline, or earlier if it was cut short.
func EndTime(t *v1alpha1.Transaction) *metav1.Time {
	if t.Status.EndedAt.Before(t.Status.ExpiresAt) {
		return t.Status.EndedAt.DeepCopy()
	}
	return t.Status.ExpiresAt.DeepCopy()
}

// CompareArrival orders transactions by their time of arrival, and then by name.
func CompareArrival(a, b *v1alpha1.Transaction) int {
	return cmp.Or(a.Spec.ArrivedAt.Compare(b.Spec.ArrivedAt.Time), cmp.Compare(a.Name, b.Name))
}

// StoredTime returns a time as the API server stores it, in whole seconds.
func StoredTime(t time.Time) *metav1.Time {
	return new(metav1.NewTime(t).Rfc3339Copy())
}

// End puts a transaction into a final phase, Expired or Failed. It does not write the object.
func End(t *v1alpha1.Transaction, phase v1alpha1.Phase, reason, message string) {
	t.Status.Phase = phase
	t.Status.Reason = reason
	t.Status.Message = message
	t.Status.EndedAt = StoredTime(time.Now())
}

// EndReleased ends a transaction that has been released.
func EndReleased(t *v1alpha1.Transaction) {
	End(t, v1alpha1.PhaseExpired, "Released", "The reservation was released.")
}

// EndAtDeadline ends a transaction for which PastDeadline is true.
func EndAtDeadline(t *v1alpha1.Transaction) {
	if t.Status.Phase == v1alpha1.PhaseHeld {
		End(t, v1alpha1.PhaseExpired, "HoldExpired", "The hold has expired without a purchase. Make another reservation.")
		return
	}
	End(t, v1alpha1.PhaseExpired, "TermEnded", "The contract has reached its end. Make another reservation.")
}
