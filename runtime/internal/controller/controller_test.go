package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestNoReconcileSeesAnOutdatedSchema(t *testing.T) {
	const before, after = "v1.widgets.example.com", "v2.widgets.example.com"
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Hold = &async.Hold{}
		release := f.spec.Hold.Acquire()
		f.EngageWithGrants("a", tenant.Grants{Schemas: before})
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		fakekcp.Advance(10 * time.Minute)
		f.calls.Expect(t)

		f.Endpoint.Informers.SetExportSchemas([]string{after})
		release()
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t)

		f.EngageWithGrants("a", tenant.Grants{Schemas: before, NamingConflict: true})
		f.calls.Expect(t)
		f.expectReason("w", "SchemaOutdated")

		// kcp serves the old schema for a few seconds after the binding has the new one.
		f.EngageWithGrants("a", tenant.Grants{Schemas: after})
		f.calls.Expect(t)
		fakekcp.Advance(6 * time.Second)
		f.calls.Expect(t, "reconcile a/w")
	})
}

func TestAnUndecodableObjectIsReportedAndNotReconciled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.start()
		bad := fakekcp.NewUndecodableWidget("bad")
		f.put(bad)
		f.calls.Expect(t)
		f.Server.Get("a", bad)
		if text := fmt.Sprint(bad.Object["status"]); !strings.Contains(text, "reason:Undecodable") {
			t.Errorf("the status is %s", text)
		}
	})
}

func TestWhatMakesAControllerReconcileATenantAgain(t *testing.T) {
	for reason, c := range map[string]struct {
		change func(*fixture)
		want   []string
	}{
		"nothing":    {change: func(*fixture) { fakekcp.Advance(59 * time.Minute) }},
		"a resync":   {change: func(*fixture) { fakekcp.Advance(time.Hour) }, want: []string{"reconcile a/w"}},
		"new grants": {change: func(f *fixture) { f.EngageWithGrants("a", tenant.Grants{Schemas: "v2"}) }, want: []string{"reconcile a/w"}},
		"a change on a standby": {change: func(f *fixture) {
			f.Fence.Close()
			f.put(fakekcp.NewWidget("w", "changed"))
		}},
		"a failover": {want: []string{"reconcile a/w"}, change: func(f *fixture) {
			f.Fence.Close()
			synctest.Wait()
			f.Fence.Open()
		}},
		"a change after the tenant has left": {change: func(f *fixture) {
			f.Disengage("a")
			f.put(fakekcp.NewWidget("w", "changed"))
		}},
		"a change of its child": {want: []string{"reconcile a/w"}, change: func(f *fixture) {
			child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("child")}
			child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.stored("w"), fakekcp.WidgetKind)}
			f.put(child)
		}},
		"a change of another kind's child": {change: func(f *fixture) {
			child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("child")}
			child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.stored("w"), configMaps.GroupVersionKind)}
			f.put(child)
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.ignoreStatusWrites()
				f.spec.Owns = []cache.Kind{configMaps}
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				f.calls.Expect(t, "reconcile a/w")
				c.change(f)
				f.calls.Expect(t, c.want...)
			})
		})
	}
}

func TestAReconcileIsCancelledWhenItsTenantLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.spec.Reconcile = func(ctx context.Context, _ Call) (reconcile.Result, error) {
			<-ctx.Done()
			f.calls.Addf("%v", ctx.Err())
			return reconcile.Result{}, ctx.Err()
		}
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		f.Disengage("a")
		f.calls.Expect(t, "context canceled")
		if f.Log.Count("Reconciler error") > 0 || len(f.Server.Requests("PATCH")) > 0 {
			t.Error("the cancellation was treated as a failure")
		}
	})
}

func TestAFilterThatRefusesOrPanicsHoldsATenantBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Filter.Paths = func(path string) bool {
			if path == "root:panics" {
				panic("boom")
			}
			return path == "root:a"
		}
		for _, cluster := range []logicalcluster.Name{"a", "refused", "panics"} {
			f.Server.Put(cluster, fakekcp.NewWidget("w", ""))
			f.Engage(cluster)
		}
		f.start()
		f.calls.Expect(t, "reconcile a/w")
		if f.Log.Count("The Workspaces filter panicked") != 1 {
			t.Error("the panic was not logged")
		}
	})
}

func TestAWatchEnqueuesItsTargets(t *testing.T) {
	mapTo := func(target Target, err error) MapFunc {
		return func(context.Context, *tenant.Tenant, client.Object) ([]Target, error) { return []Target{target}, err }
	}
	wholeTenant := []string{"reconcile a/one", "reconcile a/two"}
	for reason, c := range map[string]struct {
		watch Watch
		want  []string
	}{
		"without a Map, the whole tenant": {want: wholeTenant},
		"a name is in the same tenant": {
			watch: Watch{Map: mapTo(Target{Namespace: "default", Name: "one"}, nil)},
			want:  wholeTenant[:1],
		},
		"another namespace has no objects":  {watch: Watch{Map: mapTo(Target{Namespace: "other"}, nil)}},
		"a target can be in another tenant": {watch: Watch{Map: mapTo(Target{Cluster: "b"}, nil)}, want: []string{"reconcile b/one"}},
		"a failing Map, the whole tenant":   {watch: Watch{Map: mapTo(Target{Cluster: "b"}, errors.New("failed"))}, want: wholeTenant},
		"a predicate can drop the change":   {watch: Watch{Predicates: []predicate.Predicate{predicate.Not(predicate.Funcs{})}}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.ignoreStatusWrites()
				f.Engage("b")
				f.Server.Put("a", fakekcp.NewWidget("one", ""))
				f.Server.Put("a", fakekcp.NewWidget("two", ""))
				f.Server.Put("b", fakekcp.NewWidget("one", ""))
				c.watch.Table, c.watch.Export, c.watch.Kind = f.Table, fakekcp.Export, configMaps
				f.spec.Watches = []Watch{c.watch}
				f.start()
				f.calls.ExpectInAnyOrder(t, "reconcile a/one", "reconcile a/two", "reconcile b/one")

				f.put(&corev1.ConfigMap{ObjectMeta: fakekcp.Named("settings")})
				f.calls.ExpectInAnyOrder(t, c.want...)
			})
		})
	}
}
