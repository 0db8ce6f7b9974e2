package survey

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// objectCounts holds, for each tenant, how many objects of an export's kinds it has and how many are not ready.
type objectCounts struct {
	all      map[*Tenant]int
	notReady map[*Tenant]int
}

// countObjects adds the objects of one of the export's schemas to counts. It judges as EachWithReadiness does, but keeps no object.
func (e *Export) countObjects(ctx context.Context, schemaName string, counts objectCounts) error {
	withoutCondition := map[*Tenant]int{}
	sawCondition := false
	err := e.EachObject(ctx, kcpapi.ResourceOfSchema(schemaName).WithVersion(""), func(obj Object) {
		counts.all[obj.Tenant]++
		hasCondition := obj.HasReadyCondition()
		sawCondition = sawCondition || hasCondition
		if !obj.Readiness(false).IsReady {
			counts.notReady[obj.Tenant]++
		} else if !hasCondition {
			withoutCondition[obj.Tenant]++
		}
	})

	if len(withoutCondition) > 0 && (sawCondition || e.workspace.MayHaveConditions(ctx, schemaName)) {
		for tenant, count := range withoutCondition {
			counts.notReady[tenant] += count
		}
	}
	return err
}

// EachWithReadiness is EachObject for the objects of one of the export's schemas. Those without a Ready condition come last,
// because another object can show that the kind has conditions where its schema does not.
func (e *Export) EachWithReadiness(ctx context.Context, schemaName string, visit func(Object, Readiness)) error {
	var withoutCondition []Object
	sawCondition := false
	err := e.EachObject(ctx, kcpapi.ResourceOfSchema(schemaName).WithVersion(""), func(obj Object) {
		if !obj.HasReadyCondition() {
			withoutCondition = append(withoutCondition, obj)
			return
		}
		sawCondition = true
		visit(obj, obj.Readiness(true))
	})

	kindHasConditions := len(withoutCondition) > 0 && (sawCondition || e.workspace.MayHaveConditions(ctx, schemaName))
	for _, obj := range withoutCondition {
		visit(obj, obj.Readiness(kindHasConditions))
	}
	return err
}

// A Readiness says whether an object is ready, and if not, why. Its text is bounded, and safe to print on a terminal.
type Readiness struct {
	IsReady bool
	Reason  string
	Message string
	// Reference leads to the cause in the provider's log. It may be empty.
	Reference string
}

// pausedReason is the reason of the Ready condition while an operator has paused the tenant.
const pausedReason = "PausedByProvider"

var logReference = regexp.MustCompile(`reference ([0-9a-f]{8})\b`)

// HasReadyCondition reports whether the object has a condition that says whether it is ready.
func (obj Object) HasReadyCondition() bool { return readyCondition(obj) != nil }

// Readiness judges an object by its conditions. One without any has not been reconciled yet, unless its kind has none.
func (obj Object) Readiness(kindHasConditions bool) Readiness {
	condition := readyCondition(obj)
	reason, _ := condition["reason"].(string)
	message, _ := condition["message"].(string)

	r := Readiness{Reason: fmt.Sprintf("%.64s", terminal.Line(reason)), Message: terminal.Line(fmt.Sprintf("%.1000s", message))}
	if match := logReference.FindStringSubmatch(message); match != nil {
		r.Reference = match[1]
	}
	switch {
	case reason == pausedReason && obj.GetDeletionTimestamp() != nil:
		r.Message = "It is being deleted, which goes on when the pause ends."
	case condition != nil && condition["status"] != "True":
		r.Reason = cmp.Or(r.Reason, "NoReason")
	case obj.GetDeletionTimestamp() != nil:
		message := "It waits for the finalizers " + terminal.Summarize(obj.GetFinalizers()) + "."
		r = Readiness{Reason: "Terminating", Message: message}
	case condition == nil && kindHasConditions:
		r = Readiness{Reason: "NotReconciled", Message: "It has no Ready condition yet."}
	case condition != nil && !isReady(condition, obj.GetGeneration()):
		r = Readiness{Reason: "NotReconciled", Message: "Its Ready condition is about an earlier spec."}
	default:
		r.IsReady = true
	}
	return r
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

// MayHaveConditions reports whether a schema has status.conditions. It assumes so if the schema cannot be read.
func (w *Workspace) MayHaveConditions(ctx context.Context, schemaName string) bool {
	var stored apisv1alpha1.APIResourceSchema
	if err := w.Get(ctx, client.ObjectKey{Name: schemaName}, &stored); err != nil {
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
