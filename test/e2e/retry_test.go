package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestAnOperatorHasObjectsTriedAgain(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	acme, other := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	var calls journal
	startRig(t, export.Credentials(t)).register(t, widgetController{
		Backoff:    time.Hour,
		MaxBackoff: time.Hour,
		// Otherwise the write of the status would cause another reconcile.
		Predicates: []predicate.Predicate{predicate.GenerationChangedPredicate{}},
		Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			calls.add(req.Object.Name)
			if req.Object.Spec.Value == "fail" {
				return reconcile.Result{}, errors.New("the cloud is down")
			}
			return reconcile.Result{}, nil
		},
	})
	acme.awaitReady(acme.widget("good", ""), "Reconciled")
	acme.awaitReady(acme.widget("bad", "fail"), "ReconcileFailed")
	other.awaitReady(other.widget("elsewhere", "fail"), "ReconcileFailed")
	run := func(args ...string) program.Outcome { return program.RunAs(t, export.Provider.Config, args...) }
	awaitCalls := func(good, bad, elsewhere int) {
		t.Helper()
		calls.await(t, "good", good)
		calls.await(t, "bad", bad)
		calls.await(t, "elsewhere", elsewhere)
		must(t, same([]int{calls.count("good"), calls.count("bad"), calls.count("elsewhere")}, []int{good, bad, elsewhere}))
	}
	awaitCalls(1, 1, 1)

	must(t, run("reconcile", "--tenant", acme.Path.String(), "widgets."+api.GroupVersion.Group, "bad").Is(0, "Asked for a reconcile"))
	awaitCalls(1, 2, 1)
	must(t, run("reconcile", "--failing").Is(0))
	awaitCalls(1, 3, 2)
	must(t, run("reconcile", "--tenant", acme.Cluster.String()).Is(0))
	awaitCalls(2, 4, 2)

	must(t, run("reconcile", "--tenant", acme.Path.String(), "Widget", "elsewhere").Is(1, "has no Widget elsewhere"))
	must(t, run("reconcile", "--failing", "--tenant=").Is(2, "cannot be empty"))
}
