package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// A kubebuilderReconciler knows nothing of Bindery. It has its own finalizer, child and Ready condition.
type kubebuilderReconciler struct {
	client.Client
	gone *journal
}

func (r kubebuilderReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var w api.Widget
	if err := r.Get(ctx, req.NamespacedName, &w); err != nil {
		r.gone.add(req.Name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if w.DeletionTimestamp != nil {
		controllerutil.RemoveFinalizer(&w, "example.com/own")
		return reconcile.Result{}, r.Update(ctx, &w)
	}
	if controllerutil.AddFinalizer(&w, "example.com/own") {
		return reconcile.Result{}, r.Update(ctx, &w)
	}

	child := &corev1.ConfigMap{ObjectMeta: inDefault(w.Name)}
	_, err := controllerutil.CreateOrUpdate(ctx, r, child, func() error {
		child.Data = map[string]string{"value": w.Spec.Value}
		return controllerutil.SetControllerReference(&w, child, r.Scheme())
	})
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Mine", ObservedGeneration: w.Generation}
	if err != nil || !meta.SetStatusCondition(&w.Status.Conditions, ready) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.Status().Update(ctx, &w)
}

func TestAnOrdinaryReconcilerRunsInEveryTenant(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	r := startRig(t, export.Credentials(t))
	var made, gone journal
	r.register(t, widgetController{
		Owns: []client.Object{&corev1.ConfigMap{}},
		NewReconciler: func(tenant runtime.Tenant, c cluster.Cluster) reconcile.Reconciler {
			made.add(tenant.Path.String())
			if made.count(tenant.Path.String()) == 1 {
				panic("not yet")
			}
			return kubebuilderReconciler{Client: c.GetClient(), gone: &gone}
		},
	})

	for _, u := range []*user{userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))} {
		w := u.widget("w", u.Path.String())
		u.awaitReady(w, "Mine")
		version := w.ResourceVersion
		want := map[string]string{"value": u.Path.String()}
		for range 3 {
			u.remove(u.awaitData("w", want))
		}
		u.awaitData("w", want)
		must(t, errors.Join(u.refresh(w), same(w.ResourceVersion, version), same(w.Finalizers, []string{"example.com/own"})))

		before := gone.count("w")
		u.remove(w)
		u.awaitGone(w)
		gone.await(t, "w", before+1)
		must(t, same(made.count(u.Path.String()), 2))
	}
}

func TestWatchReferencesEnqueuesOnlyTheReferrers(t *testing.T) {
	provider := newProvider(t)
	export := provider.Publish(t, widgets(configMaps))
	r := startRig(t, export.Credentials(t, may("configmaps", "list", "watch")))
	names := func(w *api.Widget) []string { return []string{w.Spec.Value} }
	inProvider := runtime.WatchReferences(&corev1.ConfigMap{}, names)
	inProvider.ProviderWorkspace = true
	var reconciled journal
	registration := r.register(t, widgetController{
		SkipReady: true,
		Workers:   1,
		Watches:   []runtime.Watch{runtime.WatchReferences(&corev1.ConfigMap{}, names), inProvider},
		Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			reconciled.add(req.Object.Name)
			return reconcile.Result{}, nil
		},
	})
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	a.widget("plain", "settings")
	a.widget("qualified", "default/settings")
	a.widget("unrelated", "other")
	b.widget("foreign", "settings")
	kcptest.Eventually(t, r.Ready)
	for _, name := range []string{"plain", "qualified", "unrelated", "foreign"} {
		reconciled.await(t, name, 1)
	}
	// A reconcile that is asked for now comes after all that are queued.
	drain := func() {
		before := reconciled.count("unrelated")
		registration.Enqueue(runtime.Target{Cluster: a.Cluster, Namespace: "default", Name: "unrelated"})
		reconciled.await(t, "unrelated", before+1)
	}
	expect := func(change func(), want map[string]int) {
		t.Helper()
		drain()
		before := map[string]int{}
		for name := range want {
			before[name] = reconciled.count(name)
		}
		change()
		for name, more := range want {
			reconciled.await(t, name, before[name]+more)
		}
		for name, more := range want {
			must(t, same(reconciled.count(name), before[name]+more))
		}
	}

	expect(func() { a.create(&corev1.ConfigMap{ObjectMeta: inDefault("settings")}) },
		map[string]int{"plain": 1, "qualified": 1, "unrelated": 0, "foreign": 0})
	expect(func() { userOf(t, provider).create(&corev1.ConfigMap{ObjectMeta: inDefault("settings")}) },
		map[string]int{"plain": 1, "qualified": 1, "unrelated": 0, "foreign": 1})
}

func TestAControllerHasItsOwnBackoff(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	var failedAt record[time.Time]
	const backoff = 300 * time.Millisecond
	startRig(t, export.Credentials(t)).register(t, widgetController{
		Backoff:    backoff,
		MaxBackoff: backoff,
		Reconcile: func(context.Context, widgetRequest) (reconcile.Result, error) {
			failedAt.add(time.Now())
			return reconcile.Result{}, errors.New("the cloud is down")
		},
	})
	userOf(t, export.Tenant(t)).widget("w", "")
	// Without MaxBackoff, these would take far longer than the test waits.
	kcptest.Eventually(t, func() error { return same(len(failedAt.all()) >= 14, true) })
	times := failedAt.all()
	if gap := times[3].Sub(times[2]); gap < backoff {
		t.Errorf("it was retried after %s", gap)
	}
}

func TestTasksAndHooksCanBeRemoved(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	r := startRig(t, export.Credentials(t))
	var calls journal
	joined := func(name string) func(context.Context, runtime.TenantRequest) error {
		return func(context.Context, runtime.TenantRequest) error {
			calls.add(name)
			return nil
		}
	}
	task := runtime.Task{Name: "work", Export: "widgets", RunTenant: joined("task"), Run: func(ctx context.Context) error {
		calls.add("started")
		<-ctx.Done()
		calls.add("ended")
		return nil
	}}
	must(t, r.AddTask(task))
	must(t, r.AddTenantHook(runtime.TenantHook{Name: "removed", Export: "widgets", Joined: joined("hook")}))
	must(t, r.AddTenantHook(runtime.TenantHook{Name: "kept", Export: "widgets", Joined: joined("kept")}))
	export.Tenant(t)
	for _, entry := range []string{"started", "task", "hook"} {
		calls.await(t, entry, 1)
	}

	must(t, errors.Join(r.RemoveTask(t.Context(), "work"), r.RemoveTenantHook(t.Context(), "widgets", "removed"), r.RemoveTask(t.Context(), "none")))
	must(t, mentions(r.RemoveTask(t.Context(), "bindery.dev/buckets"), "belongs to the runtime"))
	export.Tenant(t)
	calls.await(t, "kept", 2)
	must(t, same([]int{calls.count("ended"), calls.count("task"), calls.count("hook")}, []int{1, 1, 1}))

	must(t, r.AddTask(task))
	calls.await(t, "task", 3)
}
