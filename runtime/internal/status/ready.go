package status

import (
	"cmp"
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

// Failed says nothing of the error, which may hold anything.
func Failed(reference string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: "ReconcileFailed", Message: failedMessage + reference + "."}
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
type Keeper struct {
	Shape

	mu      sync.Mutex
	dropped dropped
	learnt  time.Time
}

type dropped struct{ conditions, generation, conditionGeneration bool }

// Prepare readies the copy that a reconciler is about to get. It takes out a
// Ready that the reconciler set last time, since nothing else would tell
// setting the same one again from not setting it any more.
func (k *Keeper) Prepare(obj client.Object) {
	conditions := k.list(obj)
	if ready, i := conditions.ready(); i >= 0 && !own(ready) {
		conditions.store(conditions.without(i))
	}
}

// Settle gives obj, which was reconciled from stored, its Ready condition: the
// reconciler's if it set one, and otherwise outcome.
func (k *Keeper) Settle(stored, obj client.Object, outcome metav1.Condition) error {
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
	if from < 0 || same(ready, before) && (own(ready) || rewritten && outcome.Status != metav1.ConditionTrue) {
		ready = outcome
	}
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
	return conditions.put(ready, from, position)
}

func same(a, b metav1.Condition) bool {
	sameTime := a.LastTransitionTime.Equal(&b.LastTransitionTime)
	a.LastTransitionTime = b.LastTransitionTime
	return sameTime && a == b
}

// Learn looks at what the server kept of a settled status. A nil answer means
// that the kind has no status at all.
func (k *Keeper) Learn(answer client.Object) {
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
func (k *Keeper) Unstructured() bool { return k.unstructured }

func (k *Keeper) known() dropped {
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
