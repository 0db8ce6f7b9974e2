package controller

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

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
