package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

const testFinalizer = "example.com/test"

var (
	widgets    = cache.Kind{GroupVersionKind: fakekcp.WidgetKind}
	configMaps = cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")}
)

// A fixture runs a controller of Widgets for the tenant "a". By default its functions only write to calls.
type fixture struct {
	*faketenant.Env
	t     *testing.T
	spec  Spec
	calls *fakekcp.Journal
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Env: faketenant.New(t), t: t, calls: &fakekcp.Journal{}}
	f.spec = Spec{
		Name:         "test",
		Table:        f.Table,
		Export:       fakekcp.Export,
		Kind:         widgets,
		Status:       status.AccessorFor(&fakekcp.Widget{}, fakekcp.WidgetKind),
		ManageReady:  true,
		Finalizer:    testFinalizer,
		Workers:      4,
		Timeout:      time.Minute,
		ResyncPeriod: time.Hour,
		Reconcile:    f.journalFunc("reconcile", nil),
	}
	f.Engage("a")
	return f
}

// journalFunc returns a Func that writes "<verb> <cluster>/<name>" to calls, and returns err.
func (f *fixture) journalFunc(verb string, err error) Func {
	return func(_ context.Context, call Call) (reconcile.Result, error) {
		f.calls.Addf("%s %s/%s", verb, call.Tenant.Cluster, call.Object.GetName())
		return reconcile.Result{}, err
	}
}

// ignoreStatusWrites makes each change of a Widget cause exactly one call.
func (f *fixture) ignoreStatusWrites() {
	f.spec.Predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
}

func (f *fixture) start() {
	var running sync.WaitGroup
	running.Go(func() { fakekcp.ExpectError(f.t, Run(f.t.Context(), f.spec, f.Log.Logger()), "") })
	f.t.Cleanup(running.Wait)
	synctest.Wait()
}

// put stores an object in the tenant "a", and waits for what follows.
func (f *fixture) put(obj client.Object) {
	f.Server.Put("a", obj)
	synctest.Wait()
}

func (f *fixture) delete(name string) {
	f.Server.Delete("a", fakekcp.NewWidget(name, ""))
	synctest.Wait()
}

// stored returns a Widget of the tenant "a", or nil.
func (f *fixture) stored(name string) *fakekcp.Widget {
	widget := fakekcp.NewWidget(name, "")
	if !f.Server.Get("a", widget) {
		return nil
	}
	return widget
}

func (f *fixture) expectReason(name, want string) {
	f.t.Helper()
	ready := meta.FindStatusCondition(f.stored(name).Status.Conditions, "Ready")
	if ready == nil || ready.Reason != want {
		f.t.Errorf("the Ready condition is %+v, want the reason %s", ready, want)
	}
}

func TestEachKindOfErrorHasItsConditionAndItsRetries(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "w", errors.New("stale"))
	for reason, c := range map[string]struct {
		err        error
		wantReason string
		// wantCalls is for the first minute. Backoff starts at 5 ms and doubles, which makes 14 calls.
		wantCalls  int
		wantErrors int
	}{
		"a success":     {wantReason: "Reconciled", wantCalls: 2},
		"a plain error": {err: errors.New("failed"), wantReason: "ReconcileFailed", wantCalls: 14, wantErrors: 14},
		"a conflict is quiet at first": {
			err:        conflict,
			wantReason: "ReconcileFailed", wantCalls: 14, wantErrors: 14 - maxQuietConflicts,
		},
		"waiting is no error": {
			err:        &status.Error{Class: status.Waiting, Reason: "Starting", After: 25 * time.Second},
			wantReason: "Starting", wantCalls: 3,
		},
		"a stall is not retried": {
			err:        &status.Error{Class: status.Stalled, Reason: "Invalid", Message: "No."},
			wantReason: "Invalid", wantCalls: 1, wantErrors: 1,
		},
		"a retry at a given time": {
			err:        &status.Error{Class: status.Retry, Reason: "Busy", Message: "Later.", After: 25 * time.Second},
			wantReason: "Busy", wantCalls: 3, wantErrors: 3,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.spec.Reconcile = f.journalFunc("reconcile", c.err)
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				fakekcp.Advance(time.Minute)

				f.expectReason("w", c.wantReason)
				got := []int{f.calls.Count(), f.Log.Count("Reconciler error", "root:a"), len(f.Server.Requests("PATCH"))}
				if want := []int{c.wantCalls, c.wantErrors, 1}; !slices.Equal(got, want) {
					t.Errorf("calls, logged errors and writes are %v, want %v", got, want)
				}
			})
		})
	}
}

func TestReadyTurnsTrueAfterAnUpdateThatAPredicateDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		var calls atomic.Int32
		f.spec.Reconcile = func(ctx context.Context, call Call) (reconcile.Result, error) {
			switch calls.Add(1) {
			case 1:
				return reconcile.Result{}, &status.Error{Class: status.Waiting, Reason: "Starting", Message: "Soon.", After: time.Second}
			case 2:
				return reconcile.Result{}, tenantclient.New(call.Tenant).Patch(ctx, call.Object,
					client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"started":"true"}}}`)))
			default:
				return reconcile.Result{}, nil
			}
		}
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		fakekcp.Advance(time.Minute)
		f.expectReason("w", "Reconciled")
	})
}

func TestAPanicOrATimeoutShowsInTheConditionAlone(t *testing.T) {
	for reason, fail := range map[string]func(context.Context) error{
		"a panic": func(context.Context) error { panic("the password is hunter2") },
		"a timeout": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.spec.Timeout = time.Second
				f.spec.Reconcile = func(ctx context.Context, _ Call) (reconcile.Result, error) { return reconcile.Result{}, fail(ctx) }
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				fakekcp.Advance(f.spec.Timeout)
				f.expectReason("w", "ReconcileFailed")
				if text := fmt.Sprint(f.stored("w").Status); strings.Contains(text, "hunter2") {
					t.Errorf("the status has the panic's text: %s", text)
				}
			})
		})
	}
}

func TestAFinalizerHoldsTheObjectUntilFinalizeSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.spec.Predicates = []predicate.Predicate{predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }}}
		var done atomic.Bool
		f.spec.Finalize = func(context.Context, Call) (reconcile.Result, error) {
			if !done.Load() {
				return reconcile.Result{RequeueAfter: time.Minute}, nil
			}
			f.calls.Addf("finalized")
			return reconcile.Result{}, nil
		}
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		f.calls.Expect(t, "reconcile a/w")

		f.delete("w")
		f.expectReason("w", "Finalizing")
		done.Store(true)
		fakekcp.Advance(time.Hour)
		f.calls.Expect(t, "finalized")
		if f.stored("w") != nil {
			t.Error("the object still exists")
		}
	})
}

func TestNothingIsReconciledWithoutItsFinalizer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Finalize = f.journalFunc("finalize", nil)
		restore := f.Server.Fail(http.StatusInternalServerError, "PATCH")
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t)

		restore()
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t, "reconcile a/w")
	})
}

func TestDeletedNeedsEvidenceFromTheServer(t *testing.T) {
	const liveRead = "GET /services/apiexport/one/clusters/a/"
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Deleted = f.journalFunc("deleted", nil)
		f.start()
		f.put(fakekcp.NewWidget("hidden", ""))
		f.put(fakekcp.NewWidget("gone", ""))
		f.calls.Expect(t, "reconcile a/hidden", "reconcile a/gone")

		// kcp reports an object that a rejected claim hides as deleted, although it still exists.
		f.Endpoint.Informers.Get(widgets).Delete(cache.KeyOf(f.stored("hidden")), nil)
		f.calls.Expect(t)

		restore := f.Server.Fail(http.StatusNotFound, liveRead)
		f.delete("gone")
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t)
		restore()
		fakekcp.Advance(2 * time.Minute)
		f.calls.Expect(t, "deleted a/gone")
	})
}

func TestA404WhileKCPStartsLosesNoWork(t *testing.T) {
	for reason, failing := range map[string][]string{
		"the whole kind":     {"/clusters/a/", "/widgets"},
		"only the finalizer": {"PATCH", "/widgets/w?"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.spec.Finalize = f.journalFunc("finalize", nil)
				f.start()
				restore := f.Server.Fail(http.StatusNotFound, failing...)
				f.put(fakekcp.NewWidget("w", ""))
				fakekcp.Advance(2 * time.Second)
				restore()
				fakekcp.Advance(10 * time.Second)
				f.expectReason("w", "Reconciled")
			})
		})
	}
}

func TestDeletedSurvivesAFailover(t *testing.T) {
	for reason, c := range map[string]struct {
		standbyFor time.Duration
		want       []string
	}{
		"a recent deletion is handled": {standbyFor: time.Minute, want: []string{"deleted a/w"}},
		"an old one is forgotten":      {standbyFor: 2 * deletionMemory},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.spec.Deleted = f.journalFunc("deleted", nil)
				f.Fence.Close()
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				f.delete("w")
				fakekcp.Advance(c.standbyFor)
				f.Fence.Open()
				f.calls.Expect(t, c.want...)
			})
		})
	}
}

func TestARestoreIsNoDeletionAndUndoesNoWorkForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Deleted = f.journalFunc("deleted", nil)
		f.put(fakekcp.NewWidget("old", ""))
		restore := f.Server.Backup()
		f.start()
		f.put(fakekcp.NewWidget("lost", ""))
		f.calls.Expect(t, "reconcile a/old", "reconcile a/lost")

		restore()
		fakekcp.Advance(2 * time.Minute)
		f.calls.Expect(t, "reconcile a/old")
		f.expectReason("old", "Reconciled")
		if f.Log.Count("restored from a backup") != 1 {
			t.Error("the restore was not logged once")
		}
	})
}

func TestAnObjectThatANarrowedClaimHidesIsNotDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const claimed = "widgets.example.com"
		f := newFixture(t)
		f.ignoreStatusWrites()
		f.spec.Deleted = f.journalFunc("deleted", nil)
		binding := fakekcp.NewBinding("root:a", claimed)
		binding.Annotations["apis.v1alpha2.kcp.io/acceptable-permission-claims"] =
			`[{"group":"example.com","resource":"widgets","selector":{"matchLabels":{"shared":"true"}},"state":"Accepted"}]`
		f.Server.Put("a", binding)
		f.EngageWithGrants("a", tenant.Grants{RequestedClaims: claimed, ClaimsInForce: claimed})
		f.start()
		f.put(fakekcp.NewWidget("w", ""))

		// To the provider, an object that the selector hides looks exactly like a deleted one.
		f.delete("w")
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t, "reconcile a/w")
	})
}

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

func TestChildrenInABackendGoWithTheirOwner(t *testing.T) {
	for reason, removeOwner := range map[string]func(*fixture){
		"it is finalized": func(f *fixture) { f.delete("w") },
		"its tenant removes the finalizer while this replica stands by": func(f *fixture) {
			f.Fence.Close()
			f.put(fakekcp.NewWidget("w", ""))
			f.delete("w")
			f.Fence.Open()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.spec.Backends = []children.Backend{{Name: "compute", Cluster: f.Backend(), Kinds: []cache.Kind{configMaps}}}
				f.spec.Reconcile = func(ctx context.Context, call Call) (reconcile.Result, error) {
					to := children.Placement{Backend: call.Backends[0], Owner: call.Owner, OwnerUID: call.Object.GetUID(), CheckOwner: call.CheckOwner}.Destination("")
					return reconcile.Result{}, call.ApplySet.Apply(ctx, to, &corev1.ConfigMap{ObjectMeta: fakekcp.Named("child")})
				}
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				if len(f.Server.Names(fakekcp.SingleCluster, "configmaps")) != 1 {
					t.Fatal("the child was not created")
				}

				removeOwner(f)
				fakekcp.Advance(time.Minute)
				if left := f.Server.Names(fakekcp.SingleCluster, "configmaps"); len(left) > 0 || f.stored("w") != nil {
					t.Errorf("left: the children %q and the owner %v", left, f.stored("w"))
				}
			})
		})
	}
}
