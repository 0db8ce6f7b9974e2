package runtime

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

// recordClusters returns a Reconcile function that writes down the cluster of each call.
func recordClusters(calls *fakekcp.Journal) func(context.Context, widgetRequest) (reconcile.Result, error) {
	return func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.Addf("%s", req.Tenant.Cluster)
		return reconcile.Result{}, nil
	}
}

func TestDeletedNeverGetsAnObjectWithoutItsSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{TenantCacheLimit: 1})
		seen, missed := fakekcp.NewWidget("seen", "first"), fakekcp.NewWidget("missed", "second")
		kcp.Put("a", seen)
		kcp.Put("a", missed)
		var deletions fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady: true,
			Reconcile: recordClusters(&fakekcp.Journal{}),
			Deleted: func(_ context.Context, req widgetRequest) error {
				deletions.Addf("%s: %s", req.Object.Name, req.Object.Spec.Value)
				return nil
			},
		})
		start(t, m)
		kcp.Delete("a", seen)
		deletions.Expect(t, "seen: first")

		repair := kcp.Fail(http.StatusGone, "watch=true", "/widgets?")
		fakekcp.Advance(time.Second)
		kcp.Delete("a", missed)
		fakekcp.Advance(time.Minute)
		repair()
		fakekcp.Advance(5 * time.Minute)
		deletions.Expect(t)
	})
}

func TestAPredicateThatLacksTheOldStatusOnlyDelaysAChange(t *testing.T) {
	statusChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*fakekcp.Widget)
		after, _ := e.ObjectNew.(*fakekcp.Widget)
		return before.Status.Value != after.Status.Value
	}}
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{TenantCacheLimit: 1})
		w := fakekcp.NewWidget("w", "v")
		w.Status.Value = "up"
		kcp.Put("a", w)
		var calls fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady:  true,
			Predicates: []predicate.Predicate{statusChanged},
			Reconcile:  recordClusters(&calls),
		})
		start(t, m)
		calls.Expect(t, "a")

		kcp.Get("a", w)
		w.Status.Value = ""
		kcp.Put("a", w)
		calls.Expect(t)
		fakekcp.Advance(time.Minute)
		calls.Expect(t, "a")
	})
}

func TestAChangePastTheCacheLimitIsStillMapped(t *testing.T) {
	toOtherTenant := func(context.Context, Request[client.Object]) ([]Target, error) {
		return []Target{{Cluster: "b", Namespace: "default", Name: "w"}}, nil
	}
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{TenantCacheLimit: smallCacheLimit})
		large := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("large"), Data: map[string]string{"1": largeValue, "2": largeValue}}
		kcp.Put("b", fakekcp.NewWidget("w", "v"))
		var calls fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady: true,
			Watches:   []Watch{{Object: &corev1.ConfigMap{}, Map: toOtherTenant}},
			Reconcile: recordClusters(&calls),
		})
		start(t, m)
		calls.Expect(t, "b")
		kcp.Put("a", large)
		calls.Expect(t, "b")

		kcp.Get("a", large)
		large.Data["3"] = "new"
		kcp.Put("a", large)
		calls.Expect(t, "b")
	})
}
