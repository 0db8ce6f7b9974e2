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
	resolverWorkers = 8
	// maxRetries take about 6 s in all. That is how long the resolver waits for an accepted claim on
	// LogicalClusters to come into force, or for a server to stop answering with errors.
	maxRetries = 7
	// warnAfterRetries is the number of failed lookups after which a waiting tenant is logged.
	warnAfterRetries = 3
	// Every recheckPeriod, recheckBatch of the tenants without a usable path are tried again, in case
	// permissions have been granted since. The cost thus does not grow with the number of such tenants.
	recheckPeriod = 5 * time.Second
	recheckBatch  = 10
)

// A pathResolver checks paths, and looks up those of workspaces whose APIBindings do not carry one, which is
// common before kcp v0.32. It starts its goroutines when the first workspace needs it.
type pathResolver struct {
	watcher  *BindingWatcher
	start    sync.Once
	queue    workqueue.TypedRateLimitingInterface[logicalcluster.Name]
	warnings rate.Sometimes
}

func (r *pathResolver) enqueue(cluster logicalcluster.Name) {
	r.start.Do(r.startWorkers)
	if r.queue != nil {
		r.queue.Add(cluster)
	}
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

// stop ends the workers, or keeps them from ever starting.
func (r *pathResolver) stop() {
	r.start.Do(func() {})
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
			remaining = r.watcher.clustersWithoutPath()
		}
		n := min(recheckBatch, len(remaining))
		for _, cluster := range remaining[:n] {
			r.queue.Add(cluster)
		}
		remaining = remaining[n:]
	}
}

// resolve looks up and checks one workspace's path, and reports whether that should be retried with backoff.
func (r *pathResolver) resolve(ctx context.Context, cluster logicalcluster.Name) (retry bool) {
	e, ok := r.watcher.copyOfEntry(cluster)
	if !ok {
		return false
	}
	if e.path.Empty() {
		return r.resolveMissingPath(ctx, cluster, e)
	}

	err := r.check(ctx, cluster)
	if err == nil || ctx.Err() != nil {
		return false
	}
	if r.queue.NumRequeues(cluster) >= maxRetries && !e.resolverIsDone {
		r.warn("The path of a tenant cannot be checked, so any workspace filter holds it back", cluster,
			"err", apierror.Explain(err).Error())
		r.watcher.stopWaiting(cluster)
	}
	return true
}

func (r *pathResolver) resolveMissingPath(ctx context.Context, cluster logicalcluster.Name, e entry) (retry bool) {
	claimAccepted := slices.ContainsFunc(e.bindings, func(b bindingInfo) bool { return b.acceptsLogicalCluster })
	path, err := r.lookUpPath(ctx, cluster, claimAccepted)
	if err == nil {
		needsCheck := r.watcher.setResolvedPath(cluster, path)
		return needsCheck
	}
	if ctx.Err() != nil {
		return false
	}

	// recheckUnknownPaths will come back to a tenant that is no longer waiting.
	tenantIsWaiting := e.state == stateResolving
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
		r.watcher.stopWaiting(cluster)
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

// copyOfEntry returns the entry of a workspace that has finished binding.
func (w *BindingWatcher) copyOfEntry(cluster logicalcluster.Name) (entry, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[cluster]
	if e == nil || e.state == stateBinding {
		return entry{}, false
	}
	return *e, true
}

// editEntry calls edit for a workspace that is still bound, and then places that workspace anew.
func (w *BindingWatcher) editEntry(cluster logicalcluster.Name, edit func(*entry)) entryState {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := w.entries[cluster]
	if e == nil || e.state == stateBinding {
		return stateNone
	}
	edit(e)
	w.place(cluster, e)
	return e.state
}

// setResolvedPath stores the result of a lookup, unless the workspace has got a path meanwhile.
func (w *BindingWatcher) setResolvedPath(cluster logicalcluster.Name, path logicalcluster.Path) (needsCheck bool) {
	state := w.editEntry(cluster, func(e *entry) {
		if e.path.Empty() {
			e.setPath(path, cluster)
		}
	})
	return state != stateEngaged
}

func (w *BindingWatcher) stopWaiting(cluster logicalcluster.Name) {
	w.editEntry(cluster, func(e *entry) { e.resolverIsDone = true })
}

func (w *BindingWatcher) clustersWithoutPath() []logicalcluster.Name {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.countByState[statePathUnknown]+w.countByState[statePathUnconfirmed] == 0 {
		return nil
	}
	var clusters []logicalcluster.Name
	for cluster, e := range w.entries {
		if e.state == statePathUnknown || e.state == statePathUnconfirmed {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
