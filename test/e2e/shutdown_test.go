package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// A census counts the goroutines that descend from one function, among those of parallel tests.
type census string

func (c census) run(f func()) {
	pprof.Do(context.Background(), pprof.Labels("census", string(c)), func(context.Context) { f() })
}

// stacks returns the number of goroutines, and their stacks.
func (c census) stacks() (n int, text string) {
	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		panic(err)
	}
	_, groups, _ := strings.Cut(profile.String(), "\n")
	for group := range strings.SplitSeq(groups, "\n\n") {
		var count int
		if _, err := fmt.Sscan(group, &count); err == nil && strings.Contains(group, fmt.Sprintf(`"census":%q`, c)) {
			n, text = n+count, text+group+"\n\n"
		}
	}
	return n, text
}

func (c census) awaitAtMost(t *testing.T, limit int) {
	t.Helper()
	kcptest.Eventually(t, func() error {
		if n, stacks := c.stacks(); n > limit {
			return fmt.Errorf("%d goroutines, want at most %d:\n%s", n, limit, stacks)
		}
		return nil
	})
}

func (c census) awaitAtLeast(t *testing.T, limit int) {
	t.Helper()
	kcptest.Eventually(t, func() error {
		n, _ := c.stacks()
		return same(min(n, limit), limit)
	})
}

func TestReconcilesInFlightFinishWithinTheGracePeriod(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := newRig(t, export.Credentials(t), func(c *runtime.Config) { c.GracePeriod = time.Hour })
	var calls journal
	r.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add("started")
		_ = kcpclient.Poll(ctx, func(context.Context) error { return mentions(r.Ready(), "stopped") })
		return echo(ctx, req)
	}})
	stop := kcptest.Run(t, r.Manager)
	w := tenant.widget("w", "v")
	calls.await(t, "started", 1)
	stop()
	must(t, errors.Join(tenant.refresh(w), contains(w.Status.Echo, "v@"), same(calls.count("started"), 1)))
}

func TestShutdownLeavesNoGoroutineAndReportsNoFailure(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := bindByHand(t, export, nil)
	w := tenant.widget("w", "")
	cfg, goroutines := export.Provider.Config, census(t.Name())
	var calls journal
	var r *rig
	var stop func()
	goroutines.run(func() {
		r = newRig(t, cfg, hidePaths(tenant))
		r.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			calls.add("started")
			<-ctx.Done()
			defer calls.add("ended")
			return reconcile.Result{}, req.Client.Update(ctx, req.Object)
		}})
		must(t, r.plain().For(&api.Widget{}).Complete(mcreconcile.Func(func(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
			calls.add("started")
			<-ctx.Done()
			defer calls.add("ended")
			return reconcile.Result{}, fmt.Errorf("interrupted: %w", ctx.Err())
		})))
		stop = kcptest.Run(t, r.Manager)
	})
	calls.await(t, "started", 2)
	if n, _ := goroutines.stacks(); n == 0 {
		t.Fatal("the census sees no goroutine of a running manager")
	}
	stop()
	must(t, same(calls.count("ended"), 2))
	goroutines.awaitAtMost(t, 0)
	must(t, same(append(r.logs.containing("ERROR"), r.logs.containing("WARN")...), []logLine{}))
	must(t, tenant.refresh(w))
	must(t, same(len(w.Status.Conditions), 0))
	must(t, mentions(r.Serve("widgets"), "stopped"))
}
