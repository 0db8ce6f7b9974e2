package status

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An unstructured kind may have no place for conditions or observedGeneration in its schema, and a provider
// with least privilege may not read that schema. So a ReadyUpdater first sends all of these fields, looks
// at which the server has pruned, and stops sending those. Otherwise every reconcile would write again.

// forgetPruningAfter is when all fields are sent again, since the schema may have changed.
const forgetPruningAfter = 10 * time.Minute

// prunedFields are the status fields that the server does not store.
type prunedFields struct {
	conditions         bool
	observedGeneration bool
	// conditionGeneration is the observedGeneration within a condition.
	conditionGeneration bool
}

type pruningTracker struct {
	mu         sync.Mutex
	pruned     prunedFields
	observedAt time.Time
}

// ObserveStored takes the server's answer to a status write that included the fields of SetReady.
func (u *ReadyUpdater) ObserveStored(answer client.Object) {
	content, ok := answer.(*unstructured.Unstructured)
	if !ok {
		return
	}
	ready, index := u.conditionsOf(content).find(u.conditionType())
	_, hasGeneration, _ := unstructured.NestedFieldNoCopy(content.Object, "status", "observedGeneration")
	u.recordPruned(prunedFields{
		conditions:          index == notFound,
		observedGeneration:  !hasGeneration,
		conditionGeneration: ready.ObservedGeneration == 0,
	})
}

// ObserveNoStatus records that the kind has no status subresource.
func (u *ReadyUpdater) ObserveNoStatus() {
	u.recordPruned(prunedFields{conditions: true})
}

func (u *ReadyUpdater) recordPruned(pruned prunedFields) {
	// A write that left the pruned fields out confirms nothing, so it must not postpone forgetPruningAfter.
	if !u.isUnstructured || pruned == u.prunedFields() {
		return
	}
	u.pruning.mu.Lock()
	defer u.pruning.mu.Unlock()
	u.pruning.pruned = pruned
	u.pruning.observedAt = time.Now()
}

func (u *ReadyUpdater) prunedFields() prunedFields {
	if !u.isUnstructured {
		return prunedFields{}
	}
	u.pruning.mu.Lock()
	defer u.pruning.mu.Unlock()
	if time.Since(u.pruning.observedAt) > forgetPruningAfter {
		return prunedFields{}
	}
	return u.pruning.pruned
}
