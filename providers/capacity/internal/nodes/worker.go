package nodes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// syncTimeout limits one sync of a cluster. If it is cut short, the next continues where it stopped.
	syncTimeout = 2 * time.Minute
	// readTimeout is shorter, so that a cluster that does not answer at all is reported early.
	readTimeout = 20 * time.Second

	// minSyncInterval is the least time between two syncs of a cluster.
	minSyncInterval = 250 * time.Millisecond
	// resyncPeriod is the longest time between two syncs, and retryPeriod the longest after a failure.
	resyncPeriod = time.Minute
	retryPeriod  = 5 * time.Second
)

var clusterUp = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_cluster_up",
	Help: "On the leader: 1 if the Nodes of a TenantCluster follow the ledger.",
}, []string{"cluster"})

// A worker syncs the Nodes of one TenantCluster.
type worker struct {
	*Controller
	// ledgerChanged is notified when the ledger changes in a way that affects the cluster.
	ledgerChanged work.Signal
	// conn is the last connection that could be built, or nil.
	conn *connection
}

// runWorker syncs one cluster again and again, until ctx ends.
func (c *Controller) runWorker(ctx context.Context, name string, ledgerChanged work.Signal) {
	defer clusterUp.DeleteLabelValues(name)
	defer c.results.Delete(name)

	w := &worker{Controller: c, ledgerChanged: ledgerChanged}
	for work.Sleep(ctx, minSyncInterval) {
		cluster := c.Ledger.Clusters.Get(name)
		if cluster == nil {
			continue // The TenantCluster has been deleted, so ctx is about to end.
		}

		s := &nodeSync{ledger: c.Ledger, cluster: cluster}
		if err := w.syncAndWait(ctx, s); err != nil {
			w.report(ctx, s, err)
			ledgerChanged.WaitAtMost(ctx, retryPeriod)
		}
	}
}

// syncAndWait runs one sync, and returns nil when the next is due.
func (w *worker) syncAndWait(ctx context.Context, s *nodeSync) error {
	if err := w.ensureConnection(ctx, s.cluster); err != nil {
		return err
	}
	syncCtx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()

	// Read the ledger before the Nodes. A Node that the list lacks is then known to have gone after it was recorded.
	instances := instancesOf(w.Ledger, s.cluster)
	list, err := w.listNodesOf(syncCtx, instances, s.cluster.Name)
	if err != nil {
		return err
	}

	s.client = w.conn
	s.nodes = list.nodes
	err = s.run(syncCtx, instances)
	if ledger.IsStale(err) {
		return nil // A conflict is not a failure of the cluster. Sync again at once.
	}
	if err != nil {
		return err
	}

	w.report(ctx, s, nil)
	return w.waitForChange(ctx, list)
}

// ensureConnection reads the cluster's Secret, and builds a new connection if that has changed.
func (w *worker) ensureConnection(ctx context.Context, cluster *v1alpha1.TenantCluster) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	secret := &corev1.Secret{}
	if err := w.secrets.Get(ctx, client.ObjectKey{Namespace: w.namespace, Name: cluster.Spec.SecretName}, secret); err != nil {
		return fmt.Errorf("reading the kubeconfig in the namespace %s: %w", w.namespace, err)
	}
	if w.conn != nil && w.conn.secretVersion == versionOf(secret) {
		return nil
	}

	conn, err := connect(secret)
	if err != nil {
		return err
	}
	w.conn = conn
	return nil
}

func (w *worker) listNodesOf(ctx context.Context, instances []*v1alpha1.Instance, cluster string) (nodeList, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	names := sets.New[string]()
	for _, i := range instances {
		names.Insert(nodeReference(i, cluster).Name)
	}
	return w.conn.listNodes(ctx, names)
}

// waitForChange returns when one of the listed Nodes changes, the ledger changes, or resyncPeriod has passed.
func (w *worker) waitForChange(ctx context.Context, list nodeList) error {
	ctx, cancel := context.WithTimeout(ctx, resyncPeriod)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() {
		w.ledgerChanged.Wait(ctx)
		cancel()
	})

	err := w.conn.watchUntilChange(ctx, list)
	if ctx.Err() != nil {
		return nil // The watch was ended on purpose.
	}
	return err
}

// report publishes the result of a sync, and enqueues the TenantCluster if its status has to change.
func (w *worker) report(ctx context.Context, s *nodeSync, err error) {
	if ctx.Err() != nil {
		return
	}

	name := s.cluster.Name
	result := syncResult{
		generation: s.cluster.Generation,
		adopted:    w.Ledger.Instances.Count(ledger.ByNodeCluster.Key(name)),
		overLimit:  s.overLimit,
		stuckNode:  s.stuckNode,
	}
	if err != nil {
		result.failure = err.Error()
	}

	up := 0.0
	if err == nil && s.stuckNode == "" {
		up = 1
	}
	clusterUp.WithLabelValues(name).Set(up)

	previous, _ := w.results.Swap(name, result)
	if previous == result {
		return
	}
	select {
	case w.enqueue <- runtime.Target{Name: name}:
	case <-ctx.Done():
	}
}
