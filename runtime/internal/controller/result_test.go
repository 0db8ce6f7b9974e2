package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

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
