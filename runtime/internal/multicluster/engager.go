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

var engagementFailuresTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_engagement_failures_total",
	Help: "Failed attempts to hand a tenant to a multicluster-runtime controller.",
}, []string{"export"})

// Controller matches a multicluster-runtime controller with any type of request.
type Controller interface {
	multicluster.Aware
	GetLogger() logr.Logger
}

// An engager engages clusters with one multicluster.Aware, which is usually a controller.
//
// A controller is engaged with every tenant on every replica, which keeps a standby's caches warm. Its events
// and reconciles are held back by the tenant's fence. Any other Aware cannot be held back like that, so it is
// engaged with a tenant only while this replica holds the tenant's Lease.
type engager struct {
	coordinator  *Coordinator
	aware        multicluster.Aware
	isController bool
	log          logr.Logger
	// ready is closed once the Aware can be engaged.
	ready    chan struct{}
	attempts async.Dispatcher[attempt]
	warnings rate.Sometimes
	// ctx is set by start.
	ctx context.Context

	// receivesExternalClusters is guarded by the Coordinator's lock.
	receivesExternalClusters bool
	// disengage ends the engagement of each tenant with an Aware that is not a controller. Only
	// handleTenantEvent uses it.
	disengage map[*tenant.Tenant]context.CancelFunc
}

// An engagement is a cluster that should be engaged until ctx ends.
type engagement struct {
	ctx     context.Context
	name    multicluster.ClusterName
	cluster cluster.Cluster
	// tenant is nil for an external cluster.
	tenant *tenant.Tenant
}

// An attempt is the next try of an engagement.
type attempt struct {
	*engagement
	backoff wait.Backoff
}

func newEngager(c *Coordinator, aware multicluster.Aware) *engager {
	e := &engager{
		coordinator: c,
		aware:       aware,
		log:         c.Log,
		ready:       make(chan struct{}),
		warnings:    rate.Sometimes{First: 10, Interval: time.Minute},
		disengage:   map[*tenant.Tenant]context.CancelFunc{},
	}
	e.attempts = async.Dispatcher[attempt]{Group: c.Shared.Handlers, Handle: e.try}
	_, e.isController = aware.(Controller)

	if controller, ok := aware.(mccontroller.Controller); ok {
		e.instrument(controller)
	} else {
		close(e.ready)
	}
	return e
}

// start engages clusters from the time that the Aware is ready until ctx ends. It does not block.
func (e *engager) start(ctx context.Context) {
	e.ctx = ctx
	c := e.coordinator
	c.Shared.Handlers.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-e.ready:
		}
		c.sendExternalClusters(e)
		unsubscribe := c.Table.Subscribe("", c.Shared.Handlers, e.handleTenantEvent)
		defer unsubscribe()
		<-ctx.Done()
	})
}

func (e *engager) handleTenantEvent(event tenant.Event) {
	t := event.Tenant
	if e.isController {
		if event.Type == tenant.Engaged {
			e.try(firstAttempt(engagementOf(t.Lifetime.Context(), t)))
		}
		return
	}

	if event.Type != tenant.Engaged && event.Type != tenant.FenceChanged && event.Type != tenant.Disengaged {
		return
	}
	if disengage := e.disengage[t]; disengage != nil {
		disengage()
		delete(e.disengage, t)
	}
	if event.Type != tenant.Disengaged && t.Fence.IsOpen() {
		ctx, cancel := context.WithCancel(t.Lifetime.Context())
		e.disengage[t] = cancel
		e.enqueue(engagementOf(ctx, t))
	}
}

func engagementOf(ctx context.Context, t *tenant.Tenant) *engagement {
	return &engagement{ctx: ctx, name: t.Name, cluster: tenantclient.Cluster(t), tenant: t}
}

func firstAttempt(of *engagement) attempt {
	return attempt{engagement: of, backoff: async.NewBackoff()}
}

func (e *engager) enqueue(cluster *engagement) { e.attempts.Enqueue(firstAttempt(cluster)) }

// try makes one attempt, and schedules the next if it fails.
func (e *engager) try(a attempt) {
	if e.isObsolete(a) {
		return
	}
	export, _ := tenant.SplitName(a.name)
	// Getting the series creates it at 0. Prometheus sees no increase in a series that starts at 1.
	failures := engagementFailuresTotal.WithLabelValues(export)
	err := e.engage(a.engagement)
	if err == nil || e.isObsolete(a) {
		return
	}

	failures.Inc()
	e.warnings.Do(func() { e.loggerFor(a.engagement).Error(err, "A controller cannot engage the tenant; retrying") })
	delay := a.backoff.Step()
	time.AfterFunc(delay, func() { e.attempts.Enqueue(a) })
}

func (e *engager) isObsolete(a attempt) bool { return e.ctx.Err() != nil || a.ctx.Err() != nil }

// engage calls the Aware's Engage, unless the filter excludes the tenant.
func (e *engager) engage(target *engagement) error {
	// Each attempt has its own context, so that whatever a failed Engage has started is stopped.
	ctx, cancel := context.WithCancel(logr.NewContext(target.ctx, e.log))
	engaged := false
	defer func() {
		if !engaged {
			cancel()
		}
	}()
	return async.CatchPanic(func() error {
		if target.tenant != nil && !target.tenant.MatchesFilter(e.coordinator.Filter) {
			return nil
		}
		err := e.aware.Engage(ctx, target.name, target.cluster)
		engaged = err == nil
		return err
	})
}

func (e *engager) loggerFor(target *engagement) logr.Logger {
	if target.tenant != nil {
		return target.tenant.Logger(e.log)
	}
	provider, cluster := tenant.SplitName(target.name)
	return e.log.WithValues("provider", provider, "cluster", cluster.String())
}
