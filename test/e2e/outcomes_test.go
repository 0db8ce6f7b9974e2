package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func TestTypedErrorsDecideConditionEventAndRetry(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "events"}))
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	cause := errors.New("the token hunter2 was refused")
	r.register(t, widgetController{Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add(req.Object.Name)
		return reconcile.Result{}, map[string]error{
			"waiting": runtime.WaitingError{Reason: "Booting", Message: "The server is booting.", After: time.Hour},
			"stalled": fmt.Errorf("wrapped: %w", &runtime.StalledError{Reason: "NoSuchSize", Message: "Choose small or large.", Err: cause}),
			"retry":   runtime.RetryError{Reason: "CloudDown", Message: "The cloud is down.", Err: cause},
			"joined":  errors.Join(runtime.WaitingError{Reason: "Booting"}, cause),
			"odd":     runtime.WaitingError{Reason: "not a reason", Message: strings.Repeat("é", 40_000), After: time.Hour},
		}[req.Object.Spec.Value]
	}})
	made := map[string]*api.Widget{}
	for value, reason := range map[string]string{"waiting": "Booting", "stalled": "NoSuchSize", "retry": "CloudDown", "joined": "ReconcileFailed", "odd": "Waiting"} {
		w := tenant.widget(value, value)
		ready := tenant.awaitReady(w, reason)
		must(t, errors.Join(same(ready.Status, metav1.ConditionFalse), same(meta.IsStatusConditionTrue(w.Status.Conditions, "Stalled"), value == "stalled")))
		if strings.Contains(fmt.Sprint(w.Status), "hunter2") {
			t.Errorf("the tenant can read the cause: %v", w.Status)
		}
		if value == "stalled" || value == "retry" {
			message, reference, _ := strings.Cut(ready.Message, " (")
			must(t, contains(fmt.Sprint(r.logs.await(t, message+": "+cause.Error()+" ("+reference)), "name:"+value))
		}
		awaitEvent(t, r, tenant, reason)
		made[value] = w
	}
	calls.await(t, "retry", 6)
	must(t, same([]int{calls.count("waiting"), calls.count("stalled")}, []int{1, 1}))
	must(t, same(len(r.logs.where(func(line logLine) bool { return line["name"] == "waiting" && line["level"] == "ERROR" })), 0))

	tenant.setValue(made["stalled"], "mended")
	tenant.awaitReady(made["stalled"], "Reconciled")
	must(t, same(len(made["stalled"].Status.Conditions), 1))
}

func TestEventsCanAllBeKept(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "events"}))
	tenant, other := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	claimable, err := kcpclient.HasV1alpha2(tenant)
	must(t, err)
	tenant.widget("w", "")
	stored := func(u *user, reason string) (n int) {
		var events corev1.EventList
		must(t, u.List(t.Context(), &events))
		return len(slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason != reason }))
	}
	const sent = 40
	for reason, keepAll := range map[string]bool{"Kept": true, "Folded": false} {
		r := startRig(t, export.Credentials(t), func(c *runtime.Config) { c.KeepAllEvents = keepAll })
		req := r.capture(t)
		for range sent {
			req.Eventf(corev1.EventTypeNormal, reason, "the same again")
		}
		req.Eventf(corev1.EventTypeWarning, "Last"+reason, "barrier")
		awaitEvent(t, r, tenant, "Last"+reason)
		if claimable {
			must(t, same(stored(tenant, reason), map[bool]int{true: sent, false: 1}[keepAll]))
		} else {
			must(t, same(len(r.logs.containing("reason:"+reason)), sent))
		}
		must(t, same(stored(other, reason), 0))
	}
}
