package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// applyChildren makes the controller give each Widget a ConfigMap of its name, and a status.
func (f *fixture) applyChildren() {
	f.spec.Owns = []cache.Kind{configMaps}
	f.spec.Reconcile = func(ctx context.Context, call Call) (reconcile.Result, error) {
		f.calls.Addf("reconcile")
		widget, _ := call.Object.(*fakekcp.Widget)
		widget.Status.Value = "ours"
		to := call.ApplySet.InWorkspace(widget, tenantclient.New(call.Tenant), tenantclient.APIReader(call.Tenant))
		child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named(widget.Name), Data: map[string]string{"value": "ours"}}
		return reconcile.Result{}, call.ApplySet.Apply(ctx, to, child)
	}
}

// callsDuring returns the number of reconciles in a span of time.
func (f *fixture) callsDuring(span time.Duration) int {
	before := f.calls.Count()
	fakekcp.Advance(span)
	return f.calls.Count() - before
}

func TestAnOutageOfKCPIsRetriedSoonerThanItsBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.applyChildren()
		f.Server.Fail(http.StatusServiceUnavailable, "POST")
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		fakekcp.Advance(10 * time.Minute)
		if f.callsDuring(8*time.Second) == 0 {
			t.Error("there was no retry in 8 s")
		}
	})
}

func TestAFailureOfAThirdPartyStaysWithinTheRetryBudget(t *testing.T) {
	for _, failure := range []error{&url.Error{Op: "Get", Err: errors.New("refused")}, apierrors.NewServiceUnavailable("down")} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.spec.Reconcile = f.journalFunc("reconcile", failure)
			for i := range 300 {
				f.Server.Put("a", fakekcp.NewWidget(fmt.Sprint("w", i), ""))
			}
			f.start()
			fakekcp.Advance(time.Minute)
			if calls := f.callsDuring(time.Minute); calls > 601 {
				t.Errorf("%v was retried %d times in a minute, want at most 10 a second", failure, calls)
			}
		})
	}
}

func TestWritesThatATenantsWebhookBreaksStayWithinTheRetryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.applyChildren()
		f.Server.Fail(http.StatusInternalServerError, "POST")
		for i := range 300 {
			f.Server.Put("a", fakekcp.NewWidget(fmt.Sprint("w", i), ""))
		}
		f.start()
		fakekcp.Advance(time.Minute)
		if calls := f.callsDuring(time.Minute); calls > 601 {
			t.Errorf("there were %d retries in a minute, want at most 10 a second", calls)
		}
	})
}

func TestAFightIsSlowedDownAndReportedUntilItEnds(t *testing.T) {
	rival := []metav1.ManagedFieldsEntry{{Manager: "rival", Time: new(metav1.Now())}}
	for target, undo := range map[string]func(*fixture){
		`the ConfigMap "w"`: func(f *fixture) {
			child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
			f.Server.Get("a", child)
			child.Data["value"] = "theirs"
			child.ManagedFields = rival
			f.put(child)
		},
		"the status": func(f *fixture) {
			widget := f.stored("w")
			widget.Status.Value = "theirs"
			widget.ManagedFields = rival
			f.put(widget)
		},
		"the finalizer": func(f *fixture) {
			widget := f.stored("w")
			widget.Finalizers = nil
			widget.ManagedFields = rival
			f.put(widget)
		},
	} {
		t.Run(target, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.applyChildren()
				f.spec.Finalize = f.journalFunc("finalize", nil)
				f.start()
				f.put(fakekcp.NewWidget("w", ""))
				for range 1200 {
					undo(f)
					fakekcp.Advance(100 * time.Millisecond)
				}

				if writes := len(f.Server.Requests("PATCH")); writes > 20 {
					t.Errorf("two minutes of fighting took %d writes", writes)
				}
				ready := meta.FindStatusCondition(f.stored("w").Status.Conditions, "Ready")
				if ready.Reason != "Contested" || !strings.Contains(ready.Message, target+`. It was last changed by "rival"`) {
					t.Errorf("the Ready condition is %+v", ready)
				}
				if logged := f.Log.Count("keeps undoing a write", "rival"); logged != 1 {
					t.Errorf("the fight was logged %d times", logged)
				}
				fakekcp.Advance(3 * time.Minute)
				f.expectReason("w", "Reconciled")
			})
		})
	}
}

func TestQuickEditsOfTheSpecAreNoFight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.applyChildren()
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		for i := range 20 {
			widget := f.stored("w")
			widget.Spec.Value = fmt.Sprint(i % 2)
			f.put(widget)
			f.expectReason("w", "Reconciled")
		}
	})
}

func TestRecreatingOnesOwnChildIsNoFight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.applyChildren()
		apply := f.spec.Reconcile
		f.spec.Reconcile = func(ctx context.Context, call Call) (reconcile.Result, error) {
			c, child := tenantclient.New(call.Tenant), &corev1.ConfigMap{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(call.Object), child); err == nil && child.Data["failed"] != "" {
				return reconcile.Result{}, c.Delete(ctx, child)
			}
			return apply(ctx, call)
		}
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		for range 2 * fightRepeats {
			child := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
			f.Server.Get("a", child)
			child.Data["failed"] = "true"
			f.put(child)
			fakekcp.Advance(time.Second)
			f.expectReason("w", "Reconciled")
		}
	})
}

func TestATakenNameIsWatchedAndNotPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.applyChildren()
		theirs := &corev1.ConfigMap{ObjectMeta: fakekcp.Named("w")}
		f.put(theirs)
		f.start()
		f.put(fakekcp.NewWidget("w", ""))
		f.expectReason("w", "NameTaken")
		if calls := f.callsDuring(20 * time.Minute); calls > 0 {
			t.Errorf("it was polled %d times", calls)
		}

		f.Server.Delete("a", theirs)
		synctest.Wait()
		f.expectReason("w", "Reconciled")
	})
}

func TestOnlyErrorsThatAreAllRefusalsAreTheTenants(t *testing.T) {
	refused, other := apierrors.NewBadRequest("denied"), errors.New("other")
	for reason, c := range map[string]struct {
		err  error
		want bool
	}{
		"a wrapped refusal":            {err: fmt.Errorf("applying: %w", refused), want: true},
		"two refusals":                 {err: errors.Join(refused, refused), want: true},
		"a refusal and another error":  {err: errors.Join(refused, other)},
		"the same answer of a backend": {err: apierrors.NewBadRequest("denied")},
	} {
		if got := findRefusal(c.err, []transport.Refusal{{Err: refused}}) != nil; got != c.want {
			t.Errorf("%s: got %t", reason, got)
		}
	}
}

func TestTheBacklogOfASlowMapIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ignoreStatusWrites()
		var mapped atomic.Int32
		release := make(chan struct{})
		slowMap := func(context.Context, *tenant.Tenant, client.Object) ([]Target, error) {
			<-release
			mapped.Add(1)
			return nil, nil
		}
		f.spec.Watches = []Watch{{Table: f.Table, Export: fakekcp.Export, Kind: configMaps, Map: slowMap}}
		f.put(fakekcp.NewWidget("w", ""))
		f.start()
		f.calls.Expect(t, "reconcile a/w")

		for i := range maxMapBacklog + 50 {
			f.Server.Put("a", &corev1.ConfigMap{ObjectMeta: fakekcp.Named(fmt.Sprint("c", i))})
		}
		synctest.Wait()
		close(release)
		f.calls.Expect(t, "reconcile a/w")
		if got := mapped.Load(); got != maxMapBacklog {
			t.Errorf("%d changes were kept", got)
		}
	})
}
