package multicluster

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

// journalAware writes to a journal when a cluster is engaged and disengaged. Its first calls can be made to fail.
type journalAware struct {
	fakekcp.Journal
	failures atomic.Int32
}

func (a *journalAware) Engage(ctx context.Context, name multicluster.ClusterName, _ cluster.Cluster) error {
	if a.failures.Add(-1) >= 0 {
		return errors.New("failed")
	}
	a.Addf("engage %s", name)
	context.AfterFunc(ctx, func() { a.Addf("disengage %s", name) })
	return nil
}

func startCoordinator(t *testing.T, env *faketenant.Env) *Coordinator {
	c := &Coordinator{
		Table:  env.Table,
		Filter: tenant.Filter{Paths: func(path string) bool { return path != "root:filtered" }},
		Shared: env.Endpoint.Shared,
		Global: env.Fence,
		Log:    env.Log.Logger(),
	}
	c.Start(t.Context())
	return c
}

func TestAnAwareHasATenantWhileThisReplicaHasItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, aware := faketenant.New(t), &journalAware{}
		c := startCoordinator(t, env)
		env.Engage("a")
		env.Engage("filtered")
		c.AddAware(aware)
		aware.Expect(t, "engage widgets#a")

		env.EngageWithGrants("a", tenant.Grants{Schemas: "v2"})
		aware.Expect(t)
		env.Fence.Close()
		aware.Expect(t, "disengage widgets#a")
		env.Fence.Open()
		aware.Expect(t, "engage widgets#a")
		env.Disengage("a")
		aware.Expect(t, "disengage widgets#a")
	})
}

func TestAFailingAwareIsRetriedAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, failing, working := faketenant.New(t), &journalAware{}, &journalAware{}
		failing.failures.Store(3)
		c := startCoordinator(t, env)
		c.AddAware(failing)
		c.AddAware(working)
		env.Engage("a")
		working.Expect(t, "engage widgets#a")
		failing.Expect(t)
		fakekcp.Advance(time.Second)
		failing.Expect(t, "engage widgets#a")
	})
}

// oneClusterProvider engages the cluster "one" with a context that never ends, and returns from Start at once.
type oneClusterProvider struct {
	multicluster.Provider
	indexed fakekcp.Journal
}

func (p *oneClusterProvider) IndexField(_ context.Context, _ client.Object, field string, _ client.IndexerFunc) error {
	p.indexed.Addf("%s", field)
	return nil
}

func (*oneClusterProvider) Start(_ context.Context, aware multicluster.Aware) error {
	return aware.Engage(context.Background(), "one", nil)
}

func TestAnotherProvidersClustersLastAsLongAsItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		aware, provider := &journalAware{}, &oneClusterProvider{}
		c := startCoordinator(t, faketenant.New(t))
		addIndex := func(field string) {
			fakekcp.ExpectError(t, c.IndexField(t.Context(), &fakekcp.Widget{}, field, func(client.Object) []string { return nil }), "")
		}
		addIndex("early")
		ctx, stop := context.WithCancel(t.Context())
		go func() { fakekcp.ExpectError(t, c.RunProvider(ctx, "other", provider), "") }()
		synctest.Wait()
		addIndex("late")
		addIndex("late")
		provider.indexed.Expect(t, "early", "late")

		c.AddAware(aware)
		aware.Expect(t, "engage other#one")
		_, err := c.Get(t.Context(), "other#one")
		fakekcp.ExpectError(t, err, "")

		stop()
		aware.Expect(t, "disengage other#one")
		if _, err := c.Get(t.Context(), "other#one"); !errors.Is(err, multicluster.ErrClusterNotFound) {
			t.Errorf("after the provider has stopped: %v", err)
		}
	})
}

func newUpstreamController(t *testing.T, reconciler mcreconcile.Func, log logr.Logger) mccontroller.Controller {
	t.Helper()
	options := mccontroller.Options{Reconciler: reconciler, Logger: log, SkipNameValidation: new(true), UsePriorityQueue: new(false)}
	upstream, err := mccontroller.NewUnmanaged("test", nil, options)
	if err != nil {
		t.Fatal(err)
	}
	return upstream
}

// This test also pins the two fields that upstream.go reaches by reflection.
func TestAControllerIsFencedAndLogsItsTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		c := startCoordinator(t, env)
		upstream := newUpstreamController(t, func(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
			logr.FromContextOrDiscard(ctx).Info("Reconciling")
			return reconcile.Result{}, nil
		}, env.Log.Logger())
		watch := mcsource.Kind[client.Object](&fakekcp.Widget{}, mchandler.EnqueueRequestForObject)
		fakekcp.ExpectError(t, upstream.MultiClusterWatch(watch), "")
		fakekcp.ExpectError(t, CheckInstrumentable(upstream), "")
		c.AddAware(upstream)
		go func() { fakekcp.ExpectError(t, upstream.Start(t.Context()), "") }()

		env.Fence.Close()
		env.Engage("a")
		env.Server.Put("a", fakekcp.NewWidget("w", ""))
		fakekcp.Advance(time.Second)
		result, err := upstream.Reconcile(t.Context(), mcreconcile.Request{})
		if err != nil || result.RequeueAfter != standbyRequeuePeriod || env.Log.Count("Reconciling") > 0 {
			t.Errorf("a standby has reconciled, or has dropped a request for the provider workspace: %v, %v", result, err)
		}

		env.Fence.Open()
		fakekcp.Advance(time.Second)
		if env.Log.Count("Reconciling", `"workspace"="root:a"`) != 1 {
			t.Error("after the failover, the object was not reconciled once, with its tenant in the log")
		}
	})
}

// changedController stands for a controller-runtime controller of another version, which lacks the field Do.
type changedController struct {
	crcontroller.TypedController[mcreconcile.Request]
}

// usersController is a user's own wrapper around multicluster-runtime's controller.
type usersController struct{ mccontroller.Controller }

func TestAControllerThatCannotBeInstrumented(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		c := startCoordinator(t, env)
		idle := func(context.Context, mcreconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil }

		changed := newUpstreamController(t, idle, env.Log.Logger())
		reflect.ValueOf(changed).Elem().FieldByName("TypedController").Set(reflect.ValueOf(&changedController{}))
		fakekcp.ExpectError(t, CheckInstrumentable(changed), "has no field Do; use the versions in Bindery's go.mod")

		wrapped := usersController{newUpstreamController(t, idle, env.Log.Logger())}
		fakekcp.ExpectError(t, CheckInstrumentable(wrapped), "")
		c.AddAware(wrapped)
		if env.Log.Count("not multicluster-runtime's own type") != 1 {
			t.Error("a user's own type of controller is accepted without a warning")
		}
	})
}

func TestAWorkspaceThatIsNotFoundIsAnErrorOfTheReconcile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		c := startCoordinator(t, env)
		lookUp := mcreconcile.Func(func(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
			_, err := c.Get(ctx, "root:later")
			if err == nil {
				env.Log.Addf("Found")
			}
			return reconcile.Result{}, err
		})
		upstream := newUpstreamController(t, mcreconcile.NewClusterNotFoundWrapper(lookUp).Reconcile, env.Log.Logger())
		fakekcp.ExpectError(t, upstream.MultiClusterWatch(mcsource.Kind[client.Object](&fakekcp.Widget{}, mchandler.EnqueueRequestForObject)), "")
		c.AddAware(upstream)
		go func() { fakekcp.ExpectError(t, upstream.Start(t.Context()), "") }()

		env.Engage("a")
		env.Server.Put("a", fakekcp.NewWidget("w", ""))
		fakekcp.Advance(time.Second)
		env.Engage("later")
		fakekcp.Advance(time.Minute)
		if env.Log.Count("Reconciler error", "root:later") == 0 || env.Log.Count("Found") != 1 {
			t.Error("the failed lookup was not logged and retried")
		}

		otherExport := &endpoint.Endpoint{Address: endpoint.Address{Export: "gadgets"}}
		env.Table.Put(tenant.Observation{Endpoint: otherExport, Cluster: "later", Path: logicalcluster.NewPath("root:later"), PathKnown: true, Grants: &tenant.Grants{}})
		_, err := c.findTenant(t.Context(), "root:later")
		fakekcp.ExpectError(t, err, `name one, as in "gadgets#root:later"`)
		env.Table.Remove(otherExport, "later")
	})
}
