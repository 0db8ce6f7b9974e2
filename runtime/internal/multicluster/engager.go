package multicluster

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

var failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_engagement_failures_total",
	Help: "Failed attempts to hand a tenant to a multicluster-runtime controller.",
}, []string{"export"})

// Controller is a multicluster-runtime controller with any type of request.
type Controller interface {
	multicluster.Aware
	GetLogger() logr.Logger
}

// An engager hands clusters to one controller, or to any other Aware.
type engager struct {
	*Coordinator
	aware multicluster.Aware
	log   logr.Logger
	// started is closed once the controller can take tenants.
	started  chan struct{}
	attempts async.Dispatcher[attempt]
	warnings rate.Sometimes
	ctx      context.Context
	// takesGuests is guarded by the Coordinator.
	takesGuests bool
	// terms ends the engagements of an Aware that is no controller, when another replica gets the tenant.
	terms map[*tenant.Tenant]context.CancelFunc
}

// A subject is a cluster for as long as ctx lasts. tenant is nil for a guest.
type engagement struct {
	ctx     context.Context
	name    multicluster.ClusterName
	cluster cluster.Cluster
	tenant  *tenant.Tenant
}

type attempt struct {
	*engagement
	backoff wait.Backoff
}

func newEngager(c *Coordinator, aware multicluster.Aware) *engager {
	e := &engager{Coordinator: c, aware: aware, log: c.Log, started: make(chan struct{}), warnings: rate.Sometimes{First: 10, Interval: time.Minute}}
	e.attempts = async.Dispatcher[attempt]{Group: c.Shared.Handlers, Handle: e.try}
	// A controller has every tenant on every replica, which keeps its caches warm. Its events wait at the gate.
	if _, ok := aware.(Controller); !ok {
		e.terms = map[*tenant.Tenant]context.CancelFunc{}
	}
	if controller, ok := aware.(mccontroller.Controller); ok {
		e.adopt(controller)
	} else {
		close(e.started)
	}
	return e
}

func (e *engager) begin(ctx context.Context) {
	e.ctx = ctx
	e.Shared.Handlers.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-e.started:
		}
		e.introduce(e)
		defer e.Table.Subscribe("", e.Shared.Handlers, e.observe)()
		<-ctx.Done()
	})
}

func (e *engager) observe(change tenant.Event) {
	t := change.Tenant
	s := &engagement{ctx: t.Context(), name: t.Name, cluster: tenantclient.Cluster(t), tenant: t}
	if e.terms == nil {
		if change.Type == tenant.Engaged {
			e.try(attempt{s, async.NewBackoff()})
		}
		return
	}
	if change.Type == tenant.GrantsChanged {
		return
	}
	if end := e.terms[t]; end != nil {
		end()
		delete(e.terms, t)
	}
	if change.Type != tenant.Disengaged && t.Fence.IsOpen() {
		s.ctx, e.terms[t] = context.WithCancel(s.ctx)
		e.offer(s)
	}
}

func (e *engager) offer(s *engagement) { e.attempts.Enqueue(attempt{s, async.NewBackoff()}) }

func (e *engager) try(a attempt) {
	if e.ctx.Err() != nil || a.ctx.Err() != nil {
		return
	}
	export, cluster := tenant.SplitName(a.name)
	failed, err := failures.WithLabelValues(export), e.engage(a.engagement)
	if err == nil || e.ctx.Err() != nil || a.ctx.Err() != nil {
		return
	}
	log := e.log.WithValues("provider", export, "cluster", cluster.String())
	if a.tenant != nil {
		log = a.tenant.Logger(e.log)
	}
	failed.Inc()
	e.warnings.Do(func() { log.Error(err, "A controller cannot engage the tenant; retrying") })
	pause := a.backoff.Step()
	time.AfterFunc(pause, func() { e.attempts.Enqueue(a) })
}

func (e *engager) engage(s *engagement) error {
	ctx, cancel := context.WithCancel(logr.NewContext(s.ctx, e.log))
	engaged := false
	defer func() {
		if !engaged {
			cancel()
		}
	}()
	return async.CatchPanic(func() (err error) {
		if s.tenant == nil || s.tenant.MatchesFilter(e.Filter) {
			err = e.aware.Engage(ctx, s.name, s.cluster)
			engaged = err == nil
		}
		return err
	})
}
