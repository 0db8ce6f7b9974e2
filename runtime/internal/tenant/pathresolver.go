package tenant

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

const (
	resolverWorkers = 4
	// maxRetries take about 6 s in all. That is how long the resolver waits for an accepted claim on
	// LogicalClusters to come into force, or for a server to stop answering with errors.
	maxRetries = 7
	// warnAfterRetries is the number of failed lookups after which a waiting tenant is logged.
	warnAfterRetries = 3
	// Every recheckPeriod, recheckBatch of the tenants with an unknown path are looked up again, in case
	// permissions have been granted since. The cost thus does not grow with the number of such tenants.
	recheckPeriod = 5 * time.Second
	recheckBatch  = 10
)

// A pathResolver looks up the paths of workspaces whose APIBindings do not carry one, which is common
// before kcp v0.32. It starts its goroutines when the first such workspace appears.
type pathResolver struct {
	watcher  *BindingWatcher
	start    sync.Once
	queue    workqueue.TypedRateLimitingInterface[logicalcluster.Name]
	warnings rate.Sometimes
}

func (r *pathResolver) enqueue(cluster logicalcluster.Name) {
	r.start.Do(r.startWorkers)
	r.queue.Add(cluster)
}

func (r *pathResolver) startWorkers() {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[logicalcluster.Name](50*time.Millisecond, 10*time.Second)
	r.queue = workqueue.NewTypedRateLimitingQueue(backoff)
	r.warnings = rate.Sometimes{First: 10, Interval: time.Minute}
	for range resolverWorkers {
		r.watcher.Endpoint.Go(r.runWorker)
	}
	r.watcher.Endpoint.Go(r.recheckUnknownPaths)
}

// stop must not be called concurrently with enqueue.
func (r *pathResolver) stop() {
	if r.queue != nil {
		r.queue.ShutDown()
	}
}

func (r *pathResolver) runWorker(ctx context.Context) {
	for {
		cluster, shutdown := r.queue.Get()
		if shutdown {
			return
		}
		if retry := r.resolve(ctx, cluster); retry {
			r.queue.AddRateLimited(cluster)
		} else {
			r.queue.Forget(cluster)
		}
		r.queue.Done(cluster)
	}
}

func (r *pathResolver) recheckUnknownPaths(ctx context.Context) {
	var remaining []logicalcluster.Name
	for async.Sleep(ctx, recheckPeriod) {
		if len(remaining) == 0 {
			remaining = r.watcher.clustersWithUnknownPath()
		}
		n := min(recheckBatch, len(remaining))
		for _, cluster := range remaining[:n] {
			r.queue.Add(cluster)
		}
		remaining = remaining[n:]
	}
}

// resolve looks up one workspace's path, and reports whether that should be retried with backoff.
func (r *pathResolver) resolve(ctx context.Context, cluster logicalcluster.Name) (retry bool) {
	state, claimAccepted := r.watcher.lookupState(cluster)
	if state != stateResolving && state != statePathUnknown {
		return false
	}
	path, err := r.lookUpPath(ctx, cluster, claimAccepted)
	if err == nil {
		r.watcher.setResolvedPath(cluster, path, stateEngaged)
		return false
	}
	if ctx.Err() != nil {
		return false
	}

	// A tenant in stateResolving is not served yet. One in statePathUnknown is, and recheckUnknownPaths
	// will come back to it.
	tenantIsWaiting := state == stateResolving
	retries := r.queue.NumRequeues(cluster)
	if isTransient(err, retries) {
		if tenantIsWaiting && retries >= warnAfterRetries {
			r.warn("A tenant is not served yet, because looking up its path fails", cluster, "err", apierror.Explain(err).Error())
		}
		return tenantIsWaiting
	}
	if claimMayComeIntoForce := claimAccepted && retries < maxRetries; claimMayComeIntoForce {
		return true
	}
	if tenantIsWaiting {
		r.warn("The path of a tenant is unknown: it is served under its cluster ID, and held back by any workspace filter", cluster,
			"remedy", "claim logicalclusters.core.kcp.io, or have the tenant annotate its APIBinding with kcp.io/path")
		r.watcher.setResolvedPath(cluster, cluster.Path(), statePathUnknown)
	}
	return false
}

// isTransient reports whether a failed lookup may succeed if it is simply repeated. That is always so if
// the server is unreachable or busy. An error from a running server is given maxRetries to clear.
func isTransient(err error, retries int) bool {
	if errors.Is(err, errPathUnavailable) {
		return false
	}
	_, serverAnswered := errors.AsType[*apierrors.StatusError](err)
	if !serverAnswered || apierrors.IsTooManyRequests(err) {
		return true
	}
	return retries < maxRetries
}

// warn limits the rate of warnings, since there can be one for every tenant. The debug level has them all,
// and the bindery_tenants gauge has the count.
func (r *pathResolver) warn(msg string, cluster logicalcluster.Name, keysAndValues ...any) {
	log := r.watcher.Endpoint.Log.WithValues("cluster", cluster.String())
	log.V(1).Info(msg, keysAndValues...)
	r.warnings.Do(func() { telemetry.Warn(log, msg, keysAndValues...) })
}

// lookupState returns the state of a workspace, and whether it accepts the claim on LogicalClusters.
func (w *BindingWatcher) lookupState(cluster logicalcluster.Name) (state entryState, claimAccepted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[cluster]
	if e == nil {
		return stateNone, false
	}
	return e.state, slices.ContainsFunc(e.bindings, func(b bindingInfo) bool { return b.acceptsLogicalCluster })
}

// setResolvedPath stores the result of a lookup, unless the workspace has left or got a path meanwhile.
func (w *BindingWatcher) setResolvedPath(cluster logicalcluster.Name, path logicalcluster.Path, state entryState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[cluster]
	if e == nil || !e.needsPath() {
		return
	}
	e.path = path
	w.setState(e, state)
	w.putInTable(cluster, e)
}

func (w *BindingWatcher) clustersWithUnknownPath() []logicalcluster.Name {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.countByState[statePathUnknown] == 0 {
		return nil
	}
	var clusters []logicalcluster.Name
	for cluster, e := range w.entries {
		if e.state == statePathUnknown {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
