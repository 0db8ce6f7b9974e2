package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// spin has a reconciler called again and again, and notes each call under the object's name.
func spin[T client.Object](calls *journal, f func(context.Context, runtime.Request[T]) (reconcile.Result, error)) func(context.Context, runtime.Request[T]) (reconcile.Result, error) {
	return func(ctx context.Context, req runtime.Request[T]) (reconcile.Result, error) {
		defer calls.add(req.Object.GetName())
		_, err := f(ctx, req)
		if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: 5 * time.Millisecond}, nil
	}
}

func TestStatusIsPatchedOnceWhenChangedAndNeverOtherwise(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	w := tenant.widget("w", "one")
	r := startRig(t, export.Credentials(t))
	must(t, r.Serve("widgets"))
	r.awaitTenants(t, "widgets", 1) // The controller comes after its tenant.
	var calls journal
	registration := r.register(t, widgetController{Reconcile: spin(&calls, echo)})
	settled := func(writes int) {
		t.Helper()
		tenant.awaitEcho(w)
		calls.await(t, "w", calls.count("w")+10)
		must(t, same(len(r.requests.writes("")), writes))
	}
	settled(1)
	first := tenant.awaitReady(w, "Reconciled")
	tenant.setValue(w, "two")
	settled(2)
	second := tenant.awaitReady(w, "Reconciled")
	must(t, same(second.Status, metav1.ConditionTrue))
	must(t, same(second.LastTransitionTime, first.LastTransitionTime))
	must(t, same(w.Status.ObservedGeneration, 2))

	must(t, registration.Stop(t.Context()))
	r.register(t, widgetController{Reconcile: spin(&calls, echo)})
	settled(2)
}

func TestReadyFollowsTheOutcome(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	var waiting atomic.Bool
	waiting.Store(true)
	r.register(t, widgetController{Reconcile: spin(&calls, func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		switch req.Object.Spec.Value {
		case "fail":
			return reconcile.Result{}, errors.New("the token hunter2 was refused")
		case "panic":
			panic("out of widgets")
		case "wait":
			if waiting.Load() {
				meta.SetStatusCondition(&req.Object.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Waiting"})
			}
		}
		return echo(ctx, req)
	})})

	for value, cause := range map[string]string{"fail": "hunter2", "panic": "out of widgets"} {
		w := tenant.widget(value, value)
		ready := tenant.awaitReady(w, "ReconcileFailed")
		must(t, same(ready.Status, metav1.ConditionFalse))
		if contains(ready.Message, cause) == nil {
			t.Errorf("the tenant can read the error: %s", ready.Message)
		}
		line := r.logs.await(t, "("+regexp.MustCompile(`reference \w+`).FindString(ready.Message)+")")
		must(t, contains(fmt.Sprint(line), cause, "export:widgets", "workspace:"+tenant.Path.String(), "cluster:"+tenant.Cluster.String(), "namespace:default", "name:"+value))
		calls.await(t, value, 4)
		must(t, same(len(r.requests.writes("/widgets/"+value)), 1))
		tenant.setValue(w, "mended")
		tenant.awaitReady(w, "Reconciled")
	}

	w := tenant.widget("own", "wait")
	tenant.awaitReady(w, "Waiting")
	calls.await(t, "own", 10)
	must(t, same(len(r.requests.writes("/widgets/own")), 1))
	waiting.Store(false)
	tenant.awaitReady(w, "Reconciled")
}

func TestStatusOfAFailedReconcileDoesNotCutItsBackoffShort(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	r.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add(req.Object.Name)
		if req.Object.Name != "failing" {
			return echo(ctx, req)
		}
		req.Object.Status.Echo += "x"
		return reconcile.Result{}, reconcile.TerminalError(errors.New("never"))
	}})
	failing := tenant.widget("failing", "")
	tenant.awaitReady(failing, "ReconcileFailed")
	tenant.awaitEcho(tenant.widget("barrier", "v"))
	must(t, same(calls.count("failing"), 1))
	tenant.setValue(failing, "changed")
	calls.await(t, "failing", 2)
}

func TestFinalizerIsAddedFirstAndRemovedLast(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	const finalizer = "widgets.finalizers.bindery.dev/widgets"
	var calls journal
	r.register(t, widgetController{
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			calls.add(fmt.Sprint("reconcile ", req.Object.Finalizers, req.Object.DeletionTimestamp != nil))
			return echo(ctx, req)
		},
		Finalize: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			calls.add(req.Object.Name + " " + req.Object.Spec.Value)
			switch req.Object.Spec.Value {
			case "fail":
				return reconcile.Result{}, errors.New("not yet")
			case "requeue":
				return reconcile.Result{RequeueAfter: time.Millisecond}, nil
			}
			req.Object.Finalizers = nil // Only the copy's status counts.
			return reconcile.Result{}, nil
		},
	})
	w := &api.Widget{ObjectMeta: inDefault("w"), Spec: api.Spec{Value: "fail"}}
	w.Finalizers = []string{"example.com/other"}
	tenant.create(w)
	tenant.awaitEcho(w)
	must(t, same(calls.all()[0], "reconcile [example.com/other "+finalizer+"] false"))

	tenant.remove(w)
	calls.await(t, "w fail", 3)
	tenant.setValue(w, "requeue")
	calls.await(t, "w requeue", 3)
	tenant.awaitReady(w, "Finalizing")
	must(t, same(len(w.Finalizers), 2))
	tenant.setValue(w, "done")
	tenant.await(w, func() error { return same(w.Finalizers, []string{"example.com/other"}) })

	alone := tenant.widget("alone", "done")
	tenant.awaitEcho(alone)
	tenant.remove(alone)
	tenant.awaitGone(alone)
	tenant.awaitEcho(tenant.widget("barrier", "v"))
	must(t, same([]int{calls.count("w done"), calls.count("alone done")}, []int{1, 1}))
	must(t, same(len(calls.where(func(call string) bool { return strings.HasSuffix(call, "true") })), 0))
}

func TestUnstructuredControllersKeepOnlyWhatTheSchemaHolds(t *testing.T) {
	both := widgets(publish.Claim{Resource: "configmaps"})
	both.CRDs = publish.MustReadCRDs(api.CRDs)
	export := newProvider(t).Publish(t, both)
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	for _, kind := range []schema.GroupVersionKind{api.GroupVersion.WithKind("Widget"), api.GroupVersion.WithKind("Gadget"), corev1.SchemeGroupVersion.WithKind("ConfigMap")} {
		_, err := runtime.Register(r.Manager, runtime.Controller[*unstructured.Unstructured]{
			Name: kind.Kind, Export: "widgets", Kind: kind,
			Reconcile: spin(&calls, func(_ context.Context, req runtime.Request[*unstructured.Unstructured]) (reconcile.Result, error) {
				if kind.Kind == "ConfigMap" {
					return reconcile.Result{}, nil
				}
				return reconcile.Result{}, unstructured.SetNestedField(req.Object.Object, req.Object.GetKind(), "status", "echo")
			}),
		})
		must(t, err)
	}
	w, g := tenant.widget("w", ""), &api.Gadget{ObjectMeta: metav1.ObjectMeta{Name: "g"}}
	tenant.create(g)
	tenant.create(&corev1.ConfigMap{ObjectMeta: inDefault("c")})
	for _, name := range []string{"w", "g", "c"} {
		calls.await(t, name, 10)
	}
	tenant.awaitReady(w, "Reconciled")
	must(t, tenant.refresh(g))
	must(t, same([]any{w.Status.Echo, w.Status.ObservedGeneration, g.Status.Echo}, []any{"Widget", int64(1), "Gadget"}))
	must(t, same(len(r.requests.writes("")), 2))
}

func TestStoppedControllerReconcilesNoMore(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	stopped := r.register(t, widgetController{Name: "stopped", SkipReady: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add(req.Object.Name)
		<-ctx.Done()
		calls.add("ended")
		return reconcile.Result{}, ctx.Err()
	}})
	r.register(t, widgetController{Reconcile: echo})
	before := tenant.widget("before", "")
	calls.await(t, "before", 1)
	tenant.setValue(before, "queued again")
	tenant.awaitEcho(before)
	must(t, stopped.Stop(t.Context()))
	must(t, stopped.Stop(t.Context()))
	tenant.awaitEcho(tenant.widget("after", "v"))
	must(t, same(calls.all(), []string{"before", "ended"}))
	must(t, same(len(r.logs.containing("ERROR")), 0))
}
