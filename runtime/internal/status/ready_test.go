package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func conditionsText(w *fakekcp.Widget) string {
	var parts []string
	for _, c := range w.Status.Conditions {
		parts = append(parts, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return strings.Join(parts, " ")
}

func TestStalledComesAndGoesWithItsOutcome(t *testing.T) {
	stalled := Failed(&Error{Class: Stalled, Reason: "Invalid", Message: "It is invalid."}, "ref")
	usersOwn := metav1.Condition{Type: stalledType, Status: metav1.ConditionTrue, Reason: "Mine"}
	for reason, c := range map[string]struct {
		initial  []metav1.Condition
		outcomes []Outcome
		want     string
	}{
		"a stall sets both conditions": {outcomes: []Outcome{stalled}, want: "Ready=False/Invalid Stalled=True/Invalid"},
		"a success removes Stalled":    {outcomes: []Outcome{stalled, Reconciled}, want: "Ready=True/Reconciled"},
		"a reconciler's Stalled is left alone": {
			initial:  []metav1.Condition{usersOwn},
			outcomes: []Outcome{Reconciled},
			want:     "Stalled=True/Mine Ready=True/Reconciled",
		},
	} {
		updater := &ReadyUpdater{Accessor: AccessorFor(&fakekcp.Widget{}, fakekcp.WidgetKind)}
		stored := &fakekcp.Widget{Status: fakekcp.WidgetStatus{Conditions: c.initial}}
		for _, outcome := range c.outcomes {
			obj, _ := stored.DeepCopyObject().(*fakekcp.Widget)
			updater.ClearPreviousReady(obj)
			fakekcp.ExpectError(t, updater.SetReady(stored, obj, outcome), "")
			stored = obj
		}
		if got := conditionsText(stored); got != c.want {
			t.Errorf("%s: got %s, want %s", reason, got, c.want)
		}
	}
}

func TestFieldsThatTheServerPrunesAreNotSentForAWhile(t *testing.T) {
	for reason, pruned := range map[string][]string{
		"a schema without observedGeneration": {"status", "observedGeneration"},
		"a schema without any of the fields":  {"status"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stored := &unstructured.Unstructured{}
				stored.SetGeneration(1)
				updater := &ReadyUpdater{Accessor: AccessorFor(stored, custom)}
				reconcileWrites := func() bool {
					obj := stored.DeepCopy()
					fakekcp.ExpectError(t, updater.SetReady(stored, obj, Reconciled), "")
					if patchText(t, updater.Accessor, stored, obj) == "" {
						return false
					}
					unstructured.RemoveNestedField(obj.Object, pruned...)
					stored = obj
					updater.ObserveStored(stored)
					return true
				}
				got := []bool{reconcileWrites(), reconcileWrites()}
				fakekcp.Advance(forgetPruningAfter + time.Second)
				got = append(got, reconcileWrites(), reconcileWrites())
				if want := []bool{true, false, true, false}; !slices.Equal(got, want) {
					t.Errorf("the reconciles wrote: %v, want %v", got, want)
				}
			})
		})
	}
}

func TestAnotherTypeLeavesReadyAndTheGenerationAlone(t *testing.T) {
	updater := &ReadyUpdater{Accessor: AccessorFor(&fakekcp.Widget{}, fakekcp.WidgetKind), Type: "Synced"}
	stored := &fakekcp.Widget{}
	stored.Generation = 2
	stored.Status.Conditions = []metav1.Condition{{Type: readyType, Status: metav1.ConditionTrue, Reason: "Operators"}}
	obj, _ := stored.DeepCopyObject().(*fakekcp.Widget)
	updater.ClearPreviousReady(obj)
	fakekcp.ExpectError(t, updater.SetReady(stored, obj, Failed(&Error{Class: Stalled, Reason: "Invalid"}, "ref")), "")
	if got := conditionsText(obj); got != "Ready=True/Operators Synced=False/Invalid" || obj.Status.ObservedGeneration != 0 {
		t.Errorf("got %s, and the generation %d", got, obj.Status.ObservedGeneration)
	}
}
