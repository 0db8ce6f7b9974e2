package runtime

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

type widgetRequest = Request[*fakekcp.Widget]

// newFakeManager returns a manager for a fake kcp that has the export and the tenants root:a and root:b.
func newFakeManager(t *testing.T, config Config) (*Manager, *fakekcp.Server) {
	t.Helper()
	kcp := fakekcp.New(t)
	kcp.Put(fakekcp.Provider, fakekcp.NewExport())
	kcp.Put(fakekcp.Provider, fakekcp.NewSlice(fakekcp.EndpointURL))
	kcp.Put("a", fakekcp.NewBinding("root:a"))
	kcp.Put("b", fakekcp.NewBinding("root:b"))
	kcp.Put("root", fakekcp.NewWorkspace("a", "a"))
	kcp.Put("root", fakekcp.NewWorkspace("b", "b"))

	config.Rest = kcp.Config()
	config.ExportWorkspace = fakekcp.Provider
	config.Log = slog.New(slog.DiscardHandler)
	config.AddToScheme = append(config.AddToScheme, fakekcp.AddToScheme)
	m, err := NewManager(config)
	if err != nil {
		t.Fatal(err)
	}
	return m, kcp
}

// start runs a manager until stop is called or the test ends.
func start(t *testing.T, m *Manager) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { fakekcp.ExpectError(t, m.Start(ctx), "") })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	fakekcp.Advance(time.Second)
	return stop
}

func mustRegister(t *testing.T, m *Manager, c Controller[*fakekcp.Widget]) *Registration {
	t.Helper()
	c.Name = "widgets"
	c.Export = fakekcp.Export
	registration, err := Register(m, c)
	if err != nil {
		t.Fatal(err)
	}
	return registration
}

func TestAReconcilerGetsItsTenantAndItsBackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := fakekcp.New(t)
		m, kcp := newFakeManager(t, Config{Backends: map[string]*rest.Config{"compute": backend.Config()}})
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			Owns:   []client.Object{&corev1.ConfigMap{}},
			OwnsIn: map[string][]client.Object{"compute": {&corev1.Secret{}}},
			Prune:  true,
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				req.Object.Status.Value = req.Tenant.Path.String()
				child := fakekcp.Named(req.Object.Spec.Value)
				if err := req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: child}); err != nil {
					return reconcile.Result{}, err
				}
				return reconcile.Result{}, req.ApplyIn(ctx, "compute", &corev1.Secret{ObjectMeta: child})
			},
		})
		widget := fakekcp.NewWidget("w", "first")
		kcp.Put("a", widget)
		start(t, m)
		kcp.Get("a", widget)
		widget.Spec.Value = "second"
		kcp.Put("a", widget)
		fakekcp.Advance(time.Second)

		kcp.Get("a", widget)
		got := slices.Concat([]string{widget.Status.Value}, kcp.Names("a", "configmaps"), backend.Names(fakekcp.SingleCluster, "secrets"))
		if diff := cmp.Diff([]string{"root:a", "second", "second"}, got); diff != "" {
			t.Errorf("status, child and child in the backend: %s", diff)
		}
		fakekcp.ExpectError(t, m.Ready(), "")
		owners, err := m.List(t.Context(), fakekcp.Export, &fakekcp.WidgetList{})
		if err != nil || !slices.Equal(owners, m.Tenants("")[:1]) {
			t.Errorf("the owners are %v, %v", owners, err)
		}

		kcp.Delete("a", fakekcp.NewBinding(""))
		fakekcp.Advance(time.Minute)
		if left := backend.Names(fakekcp.SingleCluster, "namespaces"); len(left) > 0 {
			t.Errorf("a tenant that has left still has %q", left)
		}
		backend.Fail(http.StatusServiceUnavailable)
		fakekcp.Advance(time.Second)
		fakekcp.ExpectError(t, m.Ready(), `backend "compute"`)
		fakekcp.ExpectError(t, m.checkServing(t.Context()), "")
	})
}

func TestShutdownFinishesReconcilesThenRunsTasksThenReleasesTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{LeaderElection: &LeaderElection{}})
		var steps fakekcp.Journal
		mustRegister(t, m, Controller[*fakekcp.Widget]{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			async.Sleep(ctx, 5*time.Second)
			steps.Addf("reconcile writes: %v", req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: fakekcp.Named("child")}))
			return reconcile.Result{}, nil
		}})
		for name, stage := range map[string]Stage{"at shutdown": AtShutdown, "at last shutdown": AtLastShutdown} {
			err := m.AddTask(Task{Name: name, When: stage, Run: func(context.Context) error {
				steps.Addf("%s", name)
				return nil
			}})
			fakekcp.ExpectError(t, err, "")
		}
		kcp.Put("a", fakekcp.NewWidget("w", ""))
		stop := start(t, m)
		stop()
		steps.Expect(t, "reconcile writes: <nil>", "at shutdown", "at last shutdown")

		lease := &coordinationv1.Lease{ObjectMeta: fakekcp.Named("bindery")}
		if !kcp.Get(fakekcp.Provider, lease) || *lease.Spec.HolderIdentity != "" {
			t.Errorf("the Lease was not released: %v", lease.Spec)
		}
	})
}

func TestWatchesOutsideTheTenantsReachEveryTenantUntilStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		kcp.Put("a", fakekcp.NewWidget("w", ""))
		kcp.Put("b", fakekcp.NewWidget("w", ""))
		start(t, m)
		var calls fakekcp.Journal
		targets := make(chan Target)
		registration := mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady: true,
			Watches:   []Watch{{Object: &corev1.ConfigMap{}, ProviderWorkspace: true}, {Channel: targets}},
			Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				calls.Addf("%s", req.Tenant.Path)
				return reconcile.Result{}, nil
			},
		})
		calls.ExpectInAnyOrder(t, "root:a", "root:b")

		kcp.Put(fakekcp.Provider, &corev1.ConfigMap{ObjectMeta: fakekcp.Named("policy")})
		calls.ExpectInAnyOrder(t, "root:a", "root:b")
		targets <- Target{Cluster: "b"}
		calls.Expect(t, "root:b")

		fakekcp.ExpectError(t, registration.Stop(t.Context()), "")
		kcp.Put("a", fakekcp.NewWidget("w", "changed"))
		calls.Expect(t)
	})
}

func TestLeaderElectionValidate(t *testing.T) {
	for reason, c := range map[string]struct {
		settings LeaderElection
		wantErr  string
	}{
		"the defaults":                         {},
		"a name that no Lease can have":        {settings: LeaderElection{Name: "My Lease"}, wantErr: "cannot name a Lease"},
		"a Lease stores whole seconds only":    {settings: LeaderElection{LeaseDuration: 10900 * time.Millisecond}, wantErr: "must be above"},
		"no time to retry a failed renewal":    {settings: LeaderElection{RetryPeriod: 6 * time.Second}, wantErr: "at least twice"},
		"more replicas than there are buckets": {settings: LeaderElection{ReplicaCount: 17}, wantErr: "from 1 to 16"},
		"no replicas to split the cache among": {settings: LeaderElection{SplitCache: true}, wantErr: "set the replica count"},
		"an index that counts from 1": {
			settings: LeaderElection{ReplicaCount: 2, ReplicaIndex: 2},
			wantErr:  "the replica index is 2",
		},
	} {
		t.Run(reason, func(t *testing.T) { fakekcp.ExpectError(t, c.settings.Validate(), c.wantErr) })
	}
}
