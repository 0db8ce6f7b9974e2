package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

const (
	resolverWorkers = 4
	// patience is the number of retries, about 6 s in all, that an accepted claim on
	// LogicalClusters gets to come into force, and a server to stop answering with errors.
	maxRetries = 7
	// Each sweepPeriod, sweepSize of the tenants without a path are tried again,
	// in case rights were granted since. The cost does not grow with their number.
	sweepPeriod, sweepSize = 5 * time.Second, 10
)

var (
	logicalClusters = corev1alpha1.Resource("logicalclusters")
	errRefused      = errors.New("refused")
)

// A resolver finds the paths that bindings do not carry. It starts with the first such binding.
type pathResolver struct {
	roster   *BindingWatcher
	start    sync.Once
	queue    workqueue.TypedRateLimitingInterface[logicalcluster.Name]
	warnings *rate.Sometimes
}

func (p *pathResolver) add(cluster logicalcluster.Name) {
	p.start.Do(func() {
		p.queue = workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[logicalcluster.Name](50*time.Millisecond, 10*time.Second))
		p.warnings = &rate.Sometimes{First: 10, Interval: time.Minute}
		for range resolverWorkers {
			p.roster.Endpoint.Go(p.work)
		}
		p.roster.Endpoint.Go(p.sweep)
	})
	p.queue.Add(cluster)
}

// stop must not run beside add.
func (p *pathResolver) stop() {
	if p.queue != nil {
		p.queue.ShutDown()
	}
}

func (p *pathResolver) work(ctx context.Context) {
	for {
		cluster, shutdown := p.queue.Get()
		if shutdown {
			return
		}
		if p.resolve(ctx, cluster) {
			p.queue.Forget(cluster)
		} else {
			p.queue.AddRateLimited(cluster)
		}
		p.queue.Done(cluster)
	}
}

func (p *pathResolver) sweep(ctx context.Context) {
	var round []logicalcluster.Name
	for async.Sleep(ctx, sweepPeriod) {
		if len(round) == 0 {
			round = p.roster.withoutPath()
		}
		n := min(sweepSize, len(round))
		for _, cluster := range round[:n] {
			p.queue.Add(cluster)
		}
		round = round[n:]
	}
}

// resolve reports false if it should be tried again soon.
func (p *pathResolver) resolve(ctx context.Context, cluster logicalcluster.Name) bool {
	current, claimed := p.roster.lookup(cluster)
	if current != resolving && current != pathUnknown {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	path, err := logicalcluster.None, errRefused
	if claimed {
		path, err = p.fromClaim(ctx, cluster)
	}
	claimErr := err
	if err != nil {
		path, err = p.fromServer(ctx, cluster)
	}
	if errors.Is(err, errRefused) {
		err = claimErr
	}
	retries := p.queue.NumRequeues(cluster)
	switch {
	case err == nil:
		p.roster.resolved(cluster, path, engaged)
	case errors.Is(ctx.Err(), context.Canceled):
	case !errors.Is(err, errRefused) && (!answered(err) || retries < maxRetries):
		if retries >= 3 && current == resolving {
			p.warn("A tenant is not served yet, because looking up its path fails", cluster, "err", apierror.Explain(err).Error())
		}
		return current == pathUnknown
	case claimed && retries < maxRetries:
		return false
	case current == resolving:
		p.warn("The path of a tenant is unknown: it is served under its cluster ID, and held back by any workspace filter", cluster,
			"cure", "claim logicalclusters.core.kcp.io, or have the tenant annotate its APIBinding with kcp.io/path")
		p.roster.resolved(cluster, cluster.Path(), pathUnknown)
	}
	return true
}

// warn thins its lines out, since there may be one for every tenant. The gauge has the full count.
func (p *pathResolver) warn(msg string, cluster logicalcluster.Name, keysAndValues ...any) {
	log := p.roster.Endpoint.Log.WithValues("cluster", cluster.String())
	log.V(1).Info(msg, keysAndValues...)
	p.warnings.Do(func() { telemetry.Warn(log, msg, keysAndValues...) })
}

func (p *pathResolver) fromClaim(ctx context.Context, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	clusters, err := p.roster.Endpoint.Informers.GetOrStart(cache.Kind{
		GroupVersionKind: corev1alpha1.SchemeGroupVersion.WithKind("LogicalCluster"), Form: cache.Metadata,
	})
	if err == nil {
		err = clusters.WaitUntilReadable(ctx)
	}
	if err != nil {
		return logicalcluster.None, refusal(err)
	}
	obj := clusters.Get(cache.Key{Cluster: cluster, ObjectKey: client.ObjectKey{Name: corev1alpha1.LogicalClusterName}})
	if obj == nil {
		return logicalcluster.None, errRefused
	}
	return pathOf(obj)
}

func (p *pathResolver) fromServer(ctx context.Context, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	data, err := p.roster.Server.REST.Get().
		AbsPath(cluster.Path().RequestPath(), "apis/core.kcp.io/v1alpha1/logicalclusters", corev1alpha1.LogicalClusterName).DoRaw(ctx)
	if err != nil {
		return logicalcluster.None, refusal(err)
	}
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &obj); err != nil {
		return logicalcluster.None, err
	}
	return pathOf(&obj)
}

func pathOf(obj metav1.Object) (logicalcluster.Path, error) {
	if path := kcpapi.PathOf(obj); !path.Empty() {
		return path, nil
	}
	return logicalcluster.None, errRefused
}

// answered is true of an error from a server that is up, and not just busy.
func answered(err error) bool {
	_, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && !apierrors.IsTooManyRequests(err)
}

func refusal(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return errRefused
	}
	return err
}

func (r *BindingWatcher) lookup(cluster logicalcluster.Name) (current state, claimed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	row := r.clusters[cluster]
	if row == nil {
		return "", false
	}
	return row.state, slices.ContainsFunc(row.bindings, func(b bindingInfo) bool { return b.showsCluster })
}

func (r *BindingWatcher) resolved(cluster logicalcluster.Name, path logicalcluster.Path, next state) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if row := r.clusters[cluster]; row != nil && (row.state == resolving || row.state == pathUnknown) {
		row.path = path
		r.enter(row, next)
		r.publish(cluster, row)
	}
}

func (r *BindingWatcher) withoutPath() (clusters []logicalcluster.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts[pathUnknown] == 0 {
		return nil
	}
	for cluster, row := range r.clusters {
		if row.state == pathUnknown {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
