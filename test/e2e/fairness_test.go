package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func (u *user) widgets(prefix string, n int) {
	u.t.Helper()
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error {
			return u.Create(u.t.Context(), &api.Widget{ObjectMeta: inDefault(fmt.Sprint(prefix, i))})
		})
	}
	must(u.t, group.Wait())
}

// awaitDepth waits until a controller's queue holds n keys.
func awaitDepth(t *testing.T, controller string, n int) {
	t.Helper()
	kcptest.Eventually(t, func() error {
		families, err := metrics.Registry.Gather()
		depth := 0.0
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if family.GetName() == "workqueue_depth" && m.GetLabel()[0].GetValue() == controller {
					depth += m.GetGauge().GetValue()
				}
			}
		}
		return errors.Join(err, same(int(depth), n))
	})
}

// A gate notes each reconcile, and holds it until the gate is opened.
type gate struct {
	journal
	open chan struct{}
}

func newGate() *gate { return &gate{open: make(chan struct{})} }

func (g *gate) pass(ctx context.Context, name string) (reconcile.Result, error) {
	g.add(name)
	select {
	case <-g.open:
	case <-ctx.Done():
	}
	return reconcile.Result{}, nil
}

func (g *gate) reconcile(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
	return g.pass(ctx, req.Object.Name)
}

func (j *journal) awaitLen(t *testing.T, n int) {
	t.Helper()
	kcptest.Eventually(t, func() error { return same(len(j.all()), n) })
}

func TestNewObjectWaitsForOneReconcileOfAnothersBacklog(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	busy, quiet := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	registered, plain, plainName := newGate(), newGate(), rand.Text()
	r.register(t, widgetController{Name: t.Name(), Workers: 1, SkipReady: true, Reconcile: registered.reconcile})
	must(t, r.plain().Named(plainName).For(&api.Widget{}).WithOptions(mccontroller.Options{NewQueue: runtime.NewQueue[mcreconcile.Request]}).
		Complete(mcreconcile.Func(func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
			return plain.pass(ctx, req.Name)
		})))
	r.awaitTenants(t, "widgets", 2)
	busy.widgets("busy", 400)
	quiet.widget("new", "")

	for name, g := range map[string]*gate{t.Name(): registered, plainName: plain} {
		awaitDepth(t, name, 400)
		close(g.open)
		g.awaitLen(t, 401)
		// The one before it was running already.
		must(t, same(slices.Index(g.all(), "new"), 1))
	}
}

func TestFreshChangesGoBeforeTheInitialListWhichStillFinishes(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	a.widgets("old", 30)
	b.widgets("old", 30)
	r := startRig(t, export.Credentials(t))
	g := newGate()
	r.register(t, widgetController{Name: t.Name(), Workers: 1, SkipReady: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		result, err := g.reconcile(ctx, req)
		if strings.HasPrefix(req.Object.Name, "fresh") && len(g.all()) < 1000 {
			result.RequeueAfter = time.Nanosecond // Steady churn.
		}
		return result, err
	}})
	awaitDepth(t, t.Name(), 59)
	a.widgets("fresh", 3)
	b.widgets("fresh", 3)
	awaitDepth(t, t.Name(), 65)
	close(g.open)
	kcptest.Eventually(t, func() error { return same(len(g.all()) >= 1000, true) })
	olds := func(calls []string) int {
		return len(slices.DeleteFunc(calls, func(name string) bool { return !strings.HasPrefix(name, "old") }))
	}
	must(t, same(olds(g.all()[1:7]), 0))
	must(t, same(olds(g.all()[:700]), 60))
}

func TestHangingTenantCannotHoldAllWorkers(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	stuck, other := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	stuck.widgets("stuck", 20)
	r := startRig(t, export.Credentials(t))
	for limit, want := range map[int]int{0: 6, 2: 2} {
		hung := newGate()
		registration := r.register(t, widgetController{WorkersPerTenant: limit, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			if req.Tenant.Cluster == stuck.Cluster {
				return hung.reconcile(ctx, req)
			}
			return echo(ctx, req)
		}})
		hung.awaitLen(t, want)
		other.awaitEcho(other.widget(fmt.Sprint("w", limit), "v"))
		must(t, same(len(hung.all()), want))
		must(t, registration.Stop(t.Context()))
	}
}

func TestTimeoutEndsAReconcileAndResyncRepeatsOne(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	r.register(t, widgetController{Workers: 1, Timeout: 50 * time.Millisecond, ResyncPeriod: 100 * time.Millisecond,
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			if calls.add(req.Object.Name); req.Object.Name == "hangs" {
				<-ctx.Done()
				return reconcile.Result{}, ctx.Err()
			}
			return reconcile.Result{}, nil
		}})
	tenant.awaitReady(tenant.widget("hangs", ""), "ReconcileFailed")
	r.logs.await(t, "deadline exceeded")
	tenant.widget("fine", "")
	calls.await(t, "fine", 5)
}

func TestOneTenantsFailuresDoNotSlowAnothersRetries(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	failing, other := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	failing.widgets("failing", 200)
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) { c.Log = slog.New(slog.DiscardHandler) })
	var calls journal
	r.register(t, widgetController{SkipReady: true, Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add(req.Object.Name)
		return reconcile.Result{}, errors.New("no")
	}})
	kcptest.Eventually(t, func() error { return same(len(calls.all()) >= 300, true) })
	other.widget("other", "")
	calls.await(t, "other", 4)
	// On a shared budget, each of its retries would wait behind all 200 of the others.
	since := calls.all()[slices.Index(calls.all(), "other"):]
	if fourth := nthIndex(since, "other", 4); fourth > 200 {
		t.Errorf("three retries waited for %d reconciles", fourth)
	}
}

func nthIndex(list []string, item string, n int) int {
	return slices.IndexFunc(list, func(s string) bool {
		if s == item {
			n--
		}
		return n == 0
	})
}
