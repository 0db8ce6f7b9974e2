package initializer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// The type and its endpoints are checked every checkPeriod, and every recheckPeriod while something is wrong.
	checkPeriod   = 10 * time.Second
	recheckPeriod = 2 * time.Second

	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Minute
)

var errNotChecked = errors.New("its endpoints have not been checked yet")

// A request names a workspace that waits at an endpoint.
type request struct {
	url     string
	cluster logicalcluster.Name
}

// A runner runs one stage, for one term of the leader at a time.
type runner struct {
	stage
	manager *runtime.Manager
	workers int
	timeout time.Duration
	// providers has the goroutines of the endpoints.
	providers sync.WaitGroup

	mu    sync.Mutex
	byURL map[string]*endpoint
	// failure is nil on a standby.
	failure error
}

func (r *runner) ready(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

func (r *runner) setFailure(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = err
}

// run leaves the workers, their backoff, their metrics and the recovery from panics to controller-runtime.
func (r *runner) run(ctx context.Context) error {
	r.setFailure(errNotChecked)
	defer r.setFailure(nil)
	log := logr.FromContextOrDiscard(ctx)
	workers, err := controller.NewTypedUnmanaged(r.noun+"-"+r.workspaceType, controller.TypedOptions[request]{
		Reconciler:              reconcile.TypedFunc[request](r.reconcile),
		MaxConcurrentReconciles: r.workers,
		ReconciliationTimeout:   r.timeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[request](minBackoff, maxBackoff),
		SkipNameValidation:      new(true), // Each term has a new controller.
		Logger:                  log,
		LogConstructor: func(req *request) logr.Logger {
			if req == nil {
				return log
			}
			return log.WithValues("cluster", req.cluster.String())
		},
	})
	if err != nil {
		return err
	}

	defer r.providers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = workers.Watch(source.TypedFunc[request](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[request]) error {
		r.providers.Go(func() { r.followEndpoints(ctx, queue.Add) })
		return nil
	}))
	if err != nil {
		return err
	}
	return workers.Start(ctx)
}

func (r *runner) followEndpoints(ctx context.Context, enqueue func(request)) {
	// A failure is logged only if it lasts, because a new type takes a moment to get its endpoints.
	var previous, logged error
	for {
		err := r.syncEndpoints(ctx, enqueue)
		if ctx.Err() != nil {
			return
		}
		r.setFailure(err)
		if err == nil {
			logged = nil
		} else if previous != nil && err.Error() != fmt.Sprint(logged) {
			logr.FromContextOrDiscard(ctx).Error(err, "Workspaces may be waiting for the "+r.noun)
			logged = err
		}
		previous = err

		period := checkPeriod
		if err != nil {
			period = recheckPeriod
		}
		if kcpclient.Sleep(ctx, period) != nil {
			return
		}
	}
}

// syncEndpoints has a provider run for each of the type's endpoints that answers.
func (r *runner) syncEndpoints(ctx context.Context, enqueue func(request)) error {
	urls, err := r.endpoints(ctx, r.manager.ProviderReader())
	if len(urls) == 0 {
		return err // The providers that run go on.
	}
	r.keepOnly(urls)

	errs := make([]error, len(urls))
	var shards sync.WaitGroup
	for i, url := range urls {
		shards.Go(func() { errs[i] = r.syncEndpoint(ctx, url, enqueue) })
	}
	shards.Wait()
	return errors.Join(append(errs, err)...)
}

func (r *runner) syncEndpoint(ctx context.Context, url string, enqueue func(request)) error {
	// A provider does not report a watch that fails.
	if _, err := listWaiting(ctx, r.manager.ProviderConfig(), url, 1); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.byURL[url]
	if previous != nil && previous.ctx.Err() == nil {
		return nil
	}

	started, err := r.startEndpoint(ctx, url, enqueue)
	if err != nil {
		return err
	}
	if r.byURL == nil {
		r.byURL = map[string]*endpoint{}
	}
	r.byURL[url] = started
	if previous != nil && !errors.Is(context.Cause(previous.ctx), context.Canceled) {
		return fmt.Errorf("the endpoint %s: %w", url, context.Cause(previous.ctx))
	}
	return nil
}

// keepOnly stops the endpoints of shards that the type no longer names.
func (r *runner) keepOnly(urls []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for url, e := range r.byURL {
		if !slices.Contains(urls, url) {
			e.stop(nil)
			delete(r.byURL, url)
		}
	}
}

func (r *runner) endpoint(url string) *endpoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byURL[url]
}
