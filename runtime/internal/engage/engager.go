package engage

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/scoped"
	"github.com/bindery-kcp/bindery/runtime/internal/task"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_engagement_failures_total",
	Help: "Failed attempts to hand a tenant to a multicluster-runtime controller.",
}, []string{"export"})

// An engager hands tenants to one controller, or to any other Aware.
type engager struct {
	*Coordinator
	aware multicluster.Aware
	log   logr.Logger
	// started is closed once the controller can take tenants.
	started  chan struct{}
	retries  task.Mailbox[attempt]
	warnings rate.Sometimes
	ctx      context.Context
}

type attempt struct {
	tenant  *tenant.Tenant
	backoff wait.Backoff
}

func newEngager(c *Coordinator, aware multicluster.Aware) *engager {
	e := &engager{Coordinator: c, aware: aware, log: c.Log, started: make(chan struct{}), warnings: rate.Sometimes{First: 10, Interval: time.Minute}}
	e.retries = task.Mailbox[attempt]{Group: c.Shared.Tasks, Deliver: e.try}
	controller, ok := aware.(mccontroller.Controller)
	if !ok {
		close(e.started)
		return e
	}
	e.log = controller.GetLogger()
	e.enrichLogs(controller)
	// A source that fails during a controller's start stops the whole manager,
	// while one that fails later is an error that Engage returns. So no tenant
	// is handed over until this first source shows that the start is under way.
	err := controller.Watch(source.TypedFunc[mcreconcile.Request](func(context.Context, workqueue.TypedRateLimitingInterface[mcreconcile.Request]) error {
		close(e.started)
		return nil
	}))
	if err != nil {
		close(e.started)
	}
	return e
}

// enrichLogs names tenant and object in a controller's log lines, which
// mcbuilder leaves out. The field is exported, but its struct is not.
func (e *engager) enrichLogs(controller mccontroller.Controller) {
	v := reflect.ValueOf(controller)
	for _, name := range []string{"TypedController", "LogConstructor"} {
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			return
		}
		v = v.FieldByName(name)
	}
	if !v.CanSet() {
		return
	}
	if plain, ok := reflect.TypeAssert[func(*mcreconcile.Request) logr.Logger](v); ok {
		v.Set(reflect.ValueOf(func(r *mcreconcile.Request) logr.Logger {
			if r == nil {
				return plain(r)
			}
			return tenant.LogRequest(plain(r), e.Table.Get(r.ClusterName), *r)
		}))
	}
}

func (e *engager) begin(ctx context.Context) {
	e.ctx = ctx
	e.Shared.Tasks.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-e.started:
		}
		defer e.Table.Observe("", e.Shared.Tasks, e.observe)()
		<-ctx.Done()
	})
}

func (e *engager) observe(change tenant.Change) {
	if change.What == tenant.Engaged {
		e.try(attempt{change.Tenant, task.NewBackoff()})
	}
}

func (e *engager) try(a attempt) {
	if e.ctx.Err() != nil || a.tenant.Err() != nil {
		return
	}
	err := e.engage(a.tenant)
	if err == nil || e.ctx.Err() != nil || a.tenant.Err() != nil {
		return
	}
	failures.WithLabelValues(a.tenant.Export()).Inc()
	e.warnings.Do(func() { a.tenant.Log(e.log).Error(err, "A controller cannot engage the tenant; retrying") })
	pause := a.backoff.Step()
	time.AfterFunc(pause, func() { e.retries.Post(a) })
}

func (e *engager) engage(t *tenant.Tenant) (err error) {
	ctx, cancel := context.WithCancel(logr.NewContext(t.Context(), e.log))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			cancel()
		}
	}()
	if !t.Passes(e.Filter) {
		cancel()
		return nil
	}
	return e.aware.Engage(ctx, t.Name, scoped.Cluster(t))
}
