package survey

import (
	"cmp"
	"context"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// objectCounts holds, for each tenant, how many objects of an export's kinds it has and how many are not ready.
type objectCounts struct {
	all      map[*Tenant]int
	notReady map[*Tenant]int
}

// countObjects adds the objects of one of the export's schemas to counts.
func (e *Export) countObjects(ctx context.Context, schemaName string, counts objectCounts) error {
	withoutCondition := map[*Tenant]int{}
	sawCondition := false

	resource := kcpapi.ResourceOfSchema(schemaName).WithVersion("")
	err := e.EachObject(ctx, resource, func(obj Object) {
		counts.all[obj.Tenant]++
		condition := readyCondition(obj)
		if condition == nil {
			withoutCondition[obj.Tenant]++
			return
		}
		sawCondition = true
		if !isReady(condition, obj.GetGeneration()) {
			counts.notReady[obj.Tenant]++
		}
	})

	// An object without a Ready condition has not been reconciled yet, unless its kind has no conditions at all.
	if len(withoutCondition) > 0 && (sawCondition || e.mayHaveConditions(ctx, schemaName)) {
		for tenant, count := range withoutCondition {
			counts.notReady[tenant] += count
		}
	}
	return err
}

// Failure returns the reason of the object's Ready condition if the object is failing, and otherwise "". It is failing
// if it has stalled, if its reconcile has failed, or if it has not been ready for longer than waitLimit.
func (obj Object) Failure(waitLimit time.Duration) (reason string, hasCondition bool) {
	ready := readyCondition(obj)
	if ready == nil || ready["status"] == "True" {
		return "", ready != nil
	}
	reason, _ = ready["reason"].(string)
	transition, _ := ready["lastTransitionTime"].(string)
	since, _ := time.Parse(time.RFC3339, transition) // A missing time counts as long ago.
	hasStalled := findCondition(obj, "Stalled")["status"] == "True"
	if hasStalled || reason == "ReconcileFailed" || time.Since(since) > waitLimit {
		return cmp.Or(reason, "no reason"), true
	}
	return "", true
}

// syncedCondition is Bindery's own condition on an object of the sync service, whose Ready is its operator's.
const syncedCondition = "sync.bindery.dev/Synced"

// readyCondition returns the fields of the condition that says whether an object is ready, or nil if it has none.
func readyCondition(obj Object) map[string]any {
	ready, synced := findCondition(obj, "Ready"), findCondition(obj, syncedCondition)
	if synced != nil && (ready == nil || !isReady(synced, obj.GetGeneration())) {
		return synced
	}
	return ready
}

func findCondition(obj Object, conditionType string) map[string]any {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	items, _ := field.([]any)
	for _, item := range items {
		condition, _ := item.(map[string]any)
		if condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}

// isReady reports whether a Ready condition is true, and not left over from an earlier generation.
func isReady(condition map[string]any, generation int64) bool {
	observed, hasObserved := condition["observedGeneration"].(int64)
	isStale := hasObserved && observed < generation
	return condition["status"] == "True" && !isStale
}

// mayHaveConditions reports whether a schema has status.conditions. It assumes so if the schema cannot be read.
func (e *Export) mayHaveConditions(ctx context.Context, schemaName string) bool {
	var stored apisv1alpha1.APIResourceSchema
	if err := e.workspace.Get(ctx, client.ObjectKey{Name: schemaName}, &stored); err != nil {
		return true
	}
	for _, version := range stored.Spec.Versions {
		root, _ := version.GetSchema() // kcp has validated it.
		if root != nil && root.Properties["status"].Properties["conditions"].Type != "" {
			return true
		}
	}
	return false
}
