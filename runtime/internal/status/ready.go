package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These are the condition types that kstatus reads. To it, Stalled=True means failed, and Ready=False
// means in progress.
const (
	readyType   = "Ready"
	stalledType = "Stalled"
)

// A ReadyUpdater maintains the Ready and Stalled conditions and observedGeneration for one kind. If the
// reconciler sets Ready itself, that takes precedence over the runtime's Outcome.
type ReadyUpdater struct {
	Accessor
	pruning pruningTracker
}

// ClearReconcilerReady removes a Ready condition that the reconciler set earlier, from the copy that it is
// about to get. Otherwise, setting the same condition again would look like no longer setting it.
func (u *ReadyUpdater) ClearReconcilerReady(obj client.Object) {
	conditions := u.conditionsOf(obj)
	ready, index := conditions.find(readyType)
	if index != notFound && !hasRuntimeMessage(ready) {
		conditions.remove(index)
	}
}

// SetReady sets the conditions and observedGeneration in obj, which is the reconciler's copy of stored.
func (u *ReadyUpdater) SetReady(stored, obj client.Object, outcome Outcome) error {
	pruned := u.prunedFields()
	if pruned.conditions {
		return nil
	}
	previous, previousIndex := u.conditionsOf(stored).find(readyType)
	conditions := u.conditionsOf(obj)
	ready, index := conditions.find(readyType)

	wroteObject := obj.GetResourceVersion() != stored.GetResourceVersion()
	stalled := false
	if index == notFound || isLeftOver(ready, previous, wroteObject, outcome) {
		ready = metav1.Condition{Type: readyType, Status: outcome.Status, Reason: outcome.Reason, Message: outcome.Message}
		stalled = outcome.Stalled
	}

	ready.Reason = cmp.Or(ready.Reason, "Unspecified")
	ready.ObservedGeneration = stored.GetGeneration()
	if pruned.conditionGeneration {
		ready.ObservedGeneration = 0
	}
	ready.LastTransitionTime = previous.LastTransitionTime
	if ready.Status != previous.Status || ready.LastTransitionTime.IsZero() {
		ready.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}

	if !pruned.observedGeneration {
		u.setObservedGeneration(obj, stored.GetGeneration())
	}
	if err := conditions.set(ready, index, previousIndex); err != nil {
		return err
	}
	if stalled {
		return u.setStalled(stored, obj, ready)
	}
	u.removeRuntimeStalled(stored, obj)
	return nil
}

// isLeftOver reports whether the Ready condition in the reconciler's copy is only the stored one, and was
// not set by this reconcile.
func isLeftOver(ready, previous metav1.Condition, wroteObject bool, outcome Outcome) bool {
	if !equalConditions(ready, previous) {
		return false
	}
	if hasRuntimeMessage(ready) {
		return true
	}
	// If the reconciler wrote its object, the server's answer has put the stored Ready back into the copy,
	// and it is unknown whether the reconciler also set it. A failure replaces it. A success does not, so
	// that Ready never turns true on a guess. The write causes another reconcile, which settles the question.
	return wroteObject && outcome.Status != metav1.ConditionTrue
}

// setStalled sets Stalled=True with the reason and message of ready.
func (u *ReadyUpdater) setStalled(stored, obj client.Object, ready metav1.Condition) error {
	previous, previousIndex := u.conditionsOf(stored).find(stalledType)
	stalled := ready
	stalled.Type = stalledType
	stalled.Status = metav1.ConditionTrue
	stalled.LastTransitionTime = previous.LastTransitionTime
	if previous.Status != metav1.ConditionTrue {
		stalled.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}

	conditions := u.conditionsOf(obj)
	_, index := conditions.find(stalledType)
	return conditions.set(stalled, index, previousIndex)
}

// removeRuntimeStalled removes a Stalled condition that setStalled added earlier, which it recognizes by
// the reason and message of the stored Ready. It leaves a reconciler's own Stalled alone.
func (u *ReadyUpdater) removeRuntimeStalled(stored, obj client.Object) {
	conditions := u.conditionsOf(obj)
	stalled, index := conditions.find(stalledType)
	if index == notFound {
		return
	}
	storedStalled, _ := u.conditionsOf(stored).find(stalledType)
	storedReady, _ := u.conditionsOf(stored).find(readyType)
	unchanged := equalConditions(stalled, storedStalled)
	mirrorsReady := stalled.Reason == storedReady.Reason && stalled.Message == storedReady.Message
	if unchanged && mirrorsReady && stalled.Status == metav1.ConditionTrue {
		conditions.remove(index)
	}
}

// Shows reports whether obj's Ready condition has the reason and message of an outcome.
func (u *ReadyUpdater) Shows(obj client.Object, outcome Outcome) bool {
	ready, _ := u.conditionsOf(obj).find(readyType)
	return ready.Reason == outcome.Reason && ready.Message == outcome.Message
}

func equalConditions(a, b metav1.Condition) bool {
	// Times must be compared with Equal. The other fields can be compared with ==.
	sameTime := a.LastTransitionTime.Equal(&b.LastTransitionTime)
	a.LastTransitionTime = b.LastTransitionTime
	return sameTime && a == b
}
