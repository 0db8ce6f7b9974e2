package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These are the condition types that kstatus reads. kstatus treats Stalled=True as failed, and Ready=False as in progress.
const (
	readyType   = "Ready"
	stalledType = "Stalled"
)

// A ReadyUpdater maintains the Ready and Stalled conditions and observedGeneration for one kind. If the
// reconciler sets Ready itself, that takes precedence over the runtime's Outcome.
type ReadyUpdater struct {
	Accessor
	// Type, if set, is maintained in place of Ready. Stalled and observedGeneration are then left alone.
	Type    string
	pruning pruningTracker
}

func (u *ReadyUpdater) conditionType() string { return cmp.Or(u.Type, readyType) }

// ClearPreviousReady removes the Ready condition from the copy that the reconciler is about to get, so that SetReady
// can tell afterwards whether the reconciler has set it. A Ready with one of the runtime's fixed messages stays.
func (u *ReadyUpdater) ClearPreviousReady(obj client.Object) {
	conditions := u.conditionsOf(obj)
	ready, index := conditions.find(u.conditionType())
	if index != notFound && !hasRuntimeMessage(ready) {
		conditions.remove(index)
	}
}

// SetReady sets the conditions and observedGeneration in obj. stored is the object as it was last read, and obj is
// the copy that the reconciler has changed.
func (u *ReadyUpdater) SetReady(stored, obj client.Object, outcome Outcome) error {
	pruned := u.prunedFields() // These are the fields that the kind's schema drops.
	if pruned.conditions {
		return nil
	}
	previous, previousIndex := u.conditionsOf(stored).find(u.conditionType())
	conditions := u.conditionsOf(obj)
	ready, index := conditions.find(u.conditionType())

	wroteObject := obj.GetResourceVersion() != stored.GetResourceVersion()
	stalled := false
	if index == notFound || isCarriedOver(ready, previous, wroteObject, outcome) {
		ready = metav1.Condition{Type: u.conditionType(), Status: outcome.Status, Reason: outcome.Reason, Message: outcome.Message}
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

	if u.Type != "" {
		return conditions.set(ready, index, previousIndex)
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

// isCarriedOver reports whether the Ready condition in the reconciler's copy was carried over from the stored
// object, and was not set by this reconcile.
func isCarriedOver(ready, previous metav1.Condition, wroteObject bool, outcome Outcome) bool {
	if !equalConditions(ready, previous) {
		return false
	}
	if hasRuntimeMessage(ready) {
		return true
	}
	// An Update by the reconciler has overwritten the copy's status with the stored one, so it is unknown whether the
	// reconciler also set Ready. A failure is reported now. After a success, the controller reconciles once more.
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

// removeRuntimeStalled removes a Stalled condition that setStalled added earlier. Such a condition has the same
// reason and message as the stored Ready. A reconciler's own Stalled is left alone.
func (u *ReadyUpdater) removeRuntimeStalled(stored, obj client.Object) {
	conditions := u.conditionsOf(obj)
	stalled, index := conditions.find(stalledType)
	if index == notFound {
		return
	}
	storedStalled, _ := u.conditionsOf(stored).find(stalledType)
	storedReady, _ := u.conditionsOf(stored).find(u.conditionType())
	unchanged := equalConditions(stalled, storedStalled)
	mirrorsReady := stalled.Reason == storedReady.Reason && stalled.Message == storedReady.Message
	if unchanged && mirrorsReady && stalled.Status == metav1.ConditionTrue {
		conditions.remove(index)
	}
}

// IsReady reports whether obj's Ready condition is true.
func (u *ReadyUpdater) IsReady(obj client.Object) bool {
	ready, _ := u.conditionsOf(obj).find(u.conditionType())
	return ready.Status == metav1.ConditionTrue
}

// ReadyMatches reports whether obj's Ready condition has the reason and message of an outcome.
func (u *ReadyUpdater) ReadyMatches(obj client.Object, outcome Outcome) bool {
	ready, _ := u.conditionsOf(obj).find(u.conditionType())
	return ready.Reason == outcome.Reason && ready.Message == outcome.Message
}

func equalConditions(a, b metav1.Condition) bool {
	// Times must be compared with Equal. The other fields can be compared with ==.
	sameTime := a.LastTransitionTime.Equal(&b.LastTransitionTime)
	a.LastTransitionTime = b.LastTransitionTime
	return sameTime && a == b
}
