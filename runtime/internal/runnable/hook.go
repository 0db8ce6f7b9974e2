package runnable

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

const workers = 8

// errNoEvidence is no failure, and no success that would end a backoff.
var errNoEvidence = errors.New("no census has found the tenant gone")

var hookFailures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_hook_failures_total",
	Help: "Failed calls of a tenant hook, each of which is retried.",
}, []string{"hook"})

// A Hook has either function, or both.
type Hook struct {
	Name, Export string
	Joined       func(context.Context, *tenant.Tenant) error
	Left         func(context.Context, TenantRecord) error
	Timeout      time.Duration
	Filter       func(path string) bool

	Table   *tenant.Table
	Exports *apiexport.Supervisors
	// Provider is the workspace that has the records, in Namespace. Left runs behind Global.
	Provider  *tenant.Tenant
	Namespace string
	Global    *election.Fence
	Log       logr.Logger
}

type runner struct {
	Hook
	// queue has one key for each cluster, so that its Joined and Left never overlap.
	queue   *queue.Queue[logicalcluster.Name]
	records *cache.Informer
	suspect async.Signal

	mu sync.Mutex
	// joined has the engagements that Joined has succeeded for.
	joined map[logicalcluster.Name]*tenant.Tenant
	// gone has the records of tenants that the latest census did not find.
	gone map[logicalcluster.Name]client.Object
}

// Run calls the hook until ctx ends.
func RunHook(ctx context.Context, h Hook) error {
	hookFailures.WithLabelValues(h.Name) // Prometheus sees no increase in a series that starts at 1.
	h.Log = h.Log.WithValues("hook", h.Name)
	r := &runner{Hook: h, suspect: async.NewSignal(), joined: map[logicalcluster.Name]*tenant.Tenant{}, gone: map[logicalcluster.Name]client.Object{}}
	r.queue = queue.New(queue.Options[logicalcluster.Name]{
		Name: "hook-" + h.Name, Workers: workers, TenantOf: logicalcluster.Name.String,
		Limiter: workqueue.NewTypedItemExponentialFailureRateLimiter[logicalcluster.Name](50*time.Millisecond, 10*time.Second),
	})
	var running async.Group
	defer running.Close()
	defer r.queue.ShutDown()
	if h.Left != nil {
		var err error
		if r.records, err = h.Provider.Endpoint.Informers.GetOrStart(recordsIn(h.Namespace)); err != nil {
			return err
		}
		r.records.Subscribe(r.records.SingleCluster, r)
		defer r.records.Unsubscribe(r.records.SingleCluster, r)
		running.Go(func() {
			for h.Global.RunTerm(ctx, r.sweep) { // Each call is one term as leader.
			}
		})
	}
	defer h.Table.Subscribe(h.Export, &running, r.observe)()
	for range workers {
		running.Go(func() { r.work(ctx) })
	}
	<-ctx.Done()
	return nil
}

func (r *runner) observe(change tenant.Event) {
	cluster := change.Tenant.Cluster
	switch change.Type {
	case tenant.GrantsChanged:
	case tenant.Engaged:
		r.mu.Lock()
		delete(r.gone, cluster)
		r.mu.Unlock()
	default:
		r.forget(cluster)
		r.suspect.Notify()
	}
	r.queue.Add(cluster)
}

func (r *runner) forget(cluster logicalcluster.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.joined, cluster)
}

// Handle takes the changes of records. A tenant that binds again while Left runs on
// another replica loses its record to that, and so is recorded and joined once more.
func (r *runner) Handle(event cache.Event) {
	record, ok := recordOf(event.Object())
	switch {
	case !ok || record.Hook != r.Name || record.Export != r.Export:
	case event.New == nil:
		r.forget(record.Cluster)
		r.queue.Add(record.Cluster)
	case r.Table.Get(tenant.NameOf(r.Export, record.Cluster)) == nil:
		r.suspect.Notify()
	}
}

func (r *runner) work(ctx context.Context) {
	for {
		cluster, shutdown := r.queue.Get()
		if shutdown {
			return
		}
		log, behind, step := r.Log.WithValues("export", r.Export, "cluster", cluster.String()), r.Global, r.leave
		t := r.Table.Get(tenant.NameOf(r.Export, cluster))
		if t != nil {
			log, behind, step = t.Logger(r.Log), t.Fence, func(ctx context.Context, _ logicalcluster.Name) error { return r.join(ctx, t) }
		}
		behind.RunIfOpen(logr.NewContext(ctx, log), func(ctx context.Context) {
			limited, cancel := context.WithTimeout(ctx, r.Timeout)
			defer cancel()
			if err := async.CatchPanic(func() error { return step(limited, cluster) }); err == nil {
				r.queue.Forget(cluster)
			} else if !errors.Is(err, errNoEvidence) && ctx.Err() == nil && (t == nil || t.Err() == nil) {
				hookFailures.WithLabelValues(r.Name).Inc()
				log.Error(err, "A tenant hook has failed; retrying")
				r.queue.AddRateLimited(cluster)
			}
		})
		r.queue.Done(cluster)
	}
}

func (r *runner) join(ctx context.Context, t *tenant.Tenant) error {
	r.mu.Lock()
	done := r.joined[t.Cluster] == t
	r.mu.Unlock()
	if done || !t.MatchesFilter(r.Filter) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.Context(), cancel)()
	if r.Left != nil {
		if err := r.record(ctx, t); err != nil {
			return fmt.Errorf("recording the tenant in the provider workspace: %w", err)
		}
	}
	// It is marked first, so that whatever calls for another Joined meanwhile is not lost.
	r.mu.Lock()
	r.joined[t.Cluster] = t
	r.mu.Unlock()
	var err error
	if r.Joined != nil {
		err = async.CatchPanic(func() error { return r.Joined(ctx, t) })
	}
	if err != nil || t.Err() != nil {
		r.forget(t.Cluster)
	}
	return err
}

func (r *runner) record(ctx context.Context, t *tenant.Tenant) error {
	if err := r.records.WaitUntilReadable(ctx); err != nil {
		return err
	}
	record := TenantRecord{Hook: r.Name, Address: t.Endpoint.Address, Cluster: t.Cluster, Path: t.Path}
	want, c := record.configMap(r.Namespace), tenantclient.NewLive(r.Provider)
	stored := r.records.Get(r.records.KeyOf(want))
	if stored == nil {
		if err := c.Create(ctx, want); !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else if current, _ := recordOf(stored); current == record {
		return nil
	}
	return c.Update(ctx, want)
}

// leave acts on a census once. A retry needs a new one, since the tenant may have come back.
func (r *runner) leave(ctx context.Context, cluster logicalcluster.Name) error {
	r.mu.Lock()
	stored := r.gone[cluster]
	delete(r.gone, cluster)
	r.mu.Unlock()
	if stored == nil {
		r.suspect.Notify()
		return errNoEvidence
	}
	if r.records.Get(r.records.KeyOf(stored)) != stored {
		return nil
	}
	record, _ := recordOf(stored)
	if err := r.Left(ctx, record); err != nil {
		return err
	}
	return children.Delete(ctx, tenantclient.NewLive(r.Provider), stored)
}
