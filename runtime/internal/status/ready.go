package status

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The Ready conditions that the runtime sets of its own accord.
var (
	Reconciled = metav1.Condition{Status: metav1.ConditionTrue, Reason: "Reconciled", Message: "The object is up to date."}
	Finalizing = metav1.Condition{Status: metav1.ConditionFalse, Reason: "Finalizing", Message: "The object is being deleted."}
)

const failedMessage = "The provider could not reconcile this object. Its log has the cause under reference "

// maxMessage is well below the 32 KiB that a condition and the 1 KiB that an event may hold.
const maxMessage = 900

var reasonForm = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$`)

// Failed has only the words that are marked for the tenant. An error may hold anything.
func FailedCondition(failure *Error, reference string) metav1.Condition {
	c := metav1.Condition{Status: metav1.ConditionFalse, Reason: failure.Reason, Message: fmt.Sprintf("%.*s", maxMessage, failure.Message)}
	if failure.Class == Stalled {
		c.Type = stalledType
	}
	// The server would refuse the whole status for a reason of another form.
	if !reasonForm.MatchString(c.Reason) {
		c.Reason = map[Class]string{Waiting: "Waiting", Retry: "ReconcileFailed", Stalled: "ReconcileFailed"}[failure.Class]
	}
	switch {
	case failure.Class == Waiting:
	case c.Message == "":
		c.Message = failedMessage + reference + "."
	case failure.Cause != nil:
		c.Message += " (reference " + reference + ")"
	}
	return c
}

// own goes by the message, since reconcilers choose the same reasons.
func own(ready metav1.Condition) bool {
	return ready.Message == Reconciled.Message || ready.Message == Finalizing.Message || strings.HasPrefix(ready.Message, failedMessage)
}

// relearnAfter is how long a Keeper trusts what it has learnt of a schema, which may change.
const relearnAfter = 10 * time.Minute

// A Keeper maintains Ready and observedGeneration for one kind.
//
// A provider's least privilege does not include reading schemas. So for
// unstructured objects the Keeper sends every field, and stops sending those
// that the server drops.
type ReadyUpdater struct {
	Accessor

	mu      sync.Mutex
	dropped dropped
	learnt  time.Time
}

type dropped struct{ conditions, generation, conditionGeneration bool }

// Prepare readies the copy that a reconciler is about to get. It takes out a
// Ready that the reconciler set last time, since nothing else would tell
// setting the same one again from not setting it any more.
func (k *ReadyUpdater) ClearReconcilerReady(obj client.Object) {
	conditions := k.list(obj)
	if ready, i := conditions.ready(); i >= 0 && !own(ready) {
		conditions.store(conditions.without(i))
	}
}

// Settle gives obj, which was reconciled from stored, its Ready condition: the
// reconciler's if it set one, and otherwise verdict. A verdict of the type
// Stalled is a false Ready, and a true Stalled with the same words.
func (k *ReadyUpdater) SetReady(stored, obj client.Object, verdict metav1.Condition) error {
	dropped := k.known()
	if dropped.conditions {
		return nil
	}
	conditions := k.list(obj)
	before, position := k.list(stored).ready()
	ready, from := conditions.ready()
	// A write by the reconciler fills obj with what is stored, so its old Ready may or may not
	// have been set again. It is not made true on a guess: that write brings another reconcile.
	rewritten := obj.GetResourceVersion() != stored.GetResourceVersion()
	if from < 0 || same(ready, before) && (own(ready) || rewritten && verdict.Status != metav1.ConditionTrue) {
		ready = verdict
	}
	stalled := ready.Type == stalledType
	ready.Type, ready.Reason, ready.ObservedGeneration = readyType, cmp.Or(ready.Reason, "Unspecified"), stored.GetGeneration()
	if dropped.conditionGeneration {
		ready.ObservedGeneration = 0
	}
	if ready.LastTransitionTime = before.LastTransitionTime; ready.Status != before.Status || ready.LastTransitionTime.IsZero() {
		ready.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	if !dropped.generation {
		k.setObservedGeneration(obj, stored.GetGeneration())
	}
	if err := conditions.put(ready, from, position); err != nil {
		return err
	}
	return k.settleStalled(stored, obj, ready, stalled)
}

// settleStalled knows its own Stalled by its words, which are those of Ready, and leaves a reconciler's alone.
func (k *ReadyUpdater) settleStalled(stored, obj client.Object, ready metav1.Condition, stalled bool) error {
	conditions := k.list(obj)
	current, from := conditions.find(stalledType)
	if from < 0 && !stalled {
		return nil
	}
	before, position := k.list(stored).find(stalledType)
	if !stalled {
		if wasReady, _ := k.list(stored).ready(); same(current, before) && before.Status == metav1.ConditionTrue && before.Reason == wasReady.Reason && before.Message == wasReady.Message {
			conditions.store(conditions.without(from))
		}
		return nil
	}
	ready.Type, ready.Status = stalledType, metav1.ConditionTrue
	if ready.LastTransitionTime = before.LastTransitionTime; before.Status != metav1.ConditionTrue {
		ready.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	return conditions.put(ready, from, position)
}

// Says reports whether obj's Ready condition has the words of verdict.
func (k *ReadyUpdater) HasReady(obj client.Object, verdict metav1.Condition) bool {
	ready, _ := k.list(obj).ready()
	return ready.Reason == verdict.Reason && ready.Message == verdict.Message
}

func same(a, b metav1.Condition) bool {
	sameTime := a.LastTransitionTime.Equal(&b.LastTransitionTime)
	a.LastTransitionTime = b.LastTransitionTime
	return sameTime && a == b
}

// Learn looks at what the server kept of a settled status. A nil answer means
// that the kind has no status at all.
func (k *ReadyUpdater) ObserveStored(answer client.Object) {
	if !k.unstructured {
		return
	}
	found := dropped{conditions: true}
	if u, ok := answer.(*unstructured.Unstructured); ok {
		ready, i := k.list(u).ready()
		_, hasGeneration, _ := unstructured.NestedFieldNoCopy(u.Object, "status", "observedGeneration")
		found = dropped{conditions: i < 0, generation: !hasGeneration, conditionGeneration: ready.ObservedGeneration == 0}
	}
	known := k.known()
	k.mu.Lock()
	defer k.mu.Unlock()
	if found != known {
		k.dropped, k.learnt = found, time.Now()
	}
}

// Unstructured reports whether the Keeper has to learn what the kind can hold.
func (k *ReadyUpdater) Unstructured() bool { return k.unstructured }

func (k *ReadyUpdater) known() dropped {
	if !k.unstructured {
		return dropped{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.learnt) > relearnAfter {
		return dropped{}
	}
	return k.dropped
}
