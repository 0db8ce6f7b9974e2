// Package nodes is the cloud controller of tenants' clusters. On the leader, each TenantCluster has a goroutine of its own.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// roundTimeout ends a round, and the next carries on. listTimeout is for a cluster that does not answer at all.
	roundTimeout, listTimeout = 2 * time.Minute, 20 * time.Second
	// Rounds are at least roundGap apart, and at most quietPeriod, or retryPeriod after a failure.
	roundGap, retryPeriod, quietPeriod = 250 * time.Millisecond, 5 * time.Second, time.Minute
)

var clusterUp = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_cluster_up",
	Help: "On the leader: 1 if the Nodes of a TenantCluster follow the ledger.",
}, []string{"cluster"})

// A Controller looks after all TenantClusters.
type Controller struct {
	Ledger *ledger.Ledger

	secrets   client.Reader
	namespace string
	wake      chan runtime.Target
	// outcomes has the last of each cluster, by name.
	outcomes sync.Map
}

type outcome struct {
	generation     int64
	refused        int
	failure, stuck string
	nodes          int
}

// Register adds the controller that reports on each TenantCluster. It never calls a cluster, so none can hold it up.
func (c *Controller) Register(m *runtime.Manager) error {
	c.secrets, c.namespace, c.wake = m.ProviderReader(), m.Namespace(), make(chan runtime.Target)
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.TenantCluster]{
		Name: "capacity-clusters", ProviderWorkspace: true, Watches: []runtime.Watch{{Channel: c.wake}}, Reconcile: c.report,
	})
	return err
}

func (c *Controller) report(_ context.Context, req runtime.Request[*v1alpha1.TenantCluster]) (reconcile.Result, error) {
	spec, status := req.Object.Spec, &req.Object.Status
	stored, _ := c.outcomes.Load(req.Object.Name)
	last, _ := stored.(outcome)
	if last.generation != req.Object.Generation {
		return reconcile.Result{}, runtime.WaitingError{Reason: "Connecting", Message: "The cluster has not been looked at yet."}
	}
	status.Nodes = int32(last.nodes)
	status.PodCapacity, status.MaxPodCapacity = status.Nodes*spec.PodsPerNode, ptr.Deref(spec.MaxNodes, 0)*spec.PodsPerNode
	switch {
	case last.failure != "":
		return reconcile.Result{}, runtime.RetryError{Reason: "ClusterFailed", Message: last.failure, After: 5 * time.Minute}
	case last.stuck != "":
		return reconcile.Result{}, runtime.RetryError{Reason: "NodeStuck", Message: fmt.Sprintf("The Node %s does not go, so its instance is not sold. Look at its finalizers.", last.stuck), After: 5 * time.Minute}
	case last.refused > 0:
		return reconcile.Result{}, runtime.RetryError{Reason: "MaxNodesReached", Message: fmt.Sprintf("%d more Nodes would be adopted, but maxNodes is reached.", last.refused), After: 5 * time.Minute}
	}
	return reconcile.Result{}, nil
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	l, crew := c.Ledger, work.NewGroup(ctx, c.runCluster)
	wake := func(name string) { crew.Set(name, func() bool { return l.Clusters.Get(name) != nil }) }
	wakeFor := func(buyer v1alpha1.Buyer) {
		for _, cluster := range l.ClustersOf(buyer) {
			wake(cluster.Name)
		}
	}
	l.Clusters.Observe(ctx, func(before, after *v1alpha1.TenantCluster) {
		if before == nil || after == nil || before.Generation != after.Generation {
			wake(cmp.Or(after, before).Name)
		}
		if after == nil {
			wakeFor(v1alpha1.Buyer{Path: before.Spec.Workspace})
		}
	})
	l.Transactions.ObserveObjects(ctx, func(t *v1alpha1.Transaction) {
		if t.Status.Phase == v1alpha1.PhasePurchased {
			wakeFor(t.Spec.Buyer)
		}
	})
	l.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) {
		if i.Status.Node != nil {
			wake(i.Status.Node.Cluster)
		}
		if i.Status.Holder != nil {
			wakeFor(i.Status.Holder.Buyer)
		}
	})
	crew.Wait()
}

// tend follows one cluster until ctx ends.
func (c *Controller) runCluster(ctx context.Context, name string, bell work.Signal) {
	defer clusterUp.DeleteLabelValues(name)
	defer c.outcomes.Delete(name)
	var conn *connection
	for work.Sleep(ctx, roundGap) {
		cluster := c.Ledger.Clusters.Get(name)
		if cluster == nil {
			continue
		}
		r := &nodeSync{ledger: c.Ledger, cluster: cluster}
		var watch func(context.Context) error
		next, err := c.connection(ctx, cluster, conn)
		if err == nil {
			conn = next
			watch, err = r.begin(ctx, conn)
		}
		if ledger.IsStale(err) && watch != nil {
			continue
		}
		if err == nil {
			c.conclude(ctx, r, nil)
			err = untilRung(ctx, bell, watch)
		}
		if err != nil {
			c.conclude(ctx, r, err)
			bell.WaitAtMost(ctx, retryPeriod)
		}
	}
}

// untilRung runs a watch until that ends, the bell rings or quietPeriod is over.
func untilRung(ctx context.Context, bell work.Signal, watch func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, quietPeriod)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer cancel()
	waiting.Go(func() { bell.Wait(ctx); cancel() })
	if err := watch(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// begin runs the round, and returns what waits for a change that calls for the next.
func (r *nodeSync) begin(ctx context.Context, conn *connection) (watch func(context.Context) error, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	listing, cancelList := context.WithTimeout(ctx, listTimeout)
	defer cancelList()
	// The ledger is read first, so that the list is newer than any record whose Node it lacks.
	instances, names := instancesOf(r.ledger, r.cluster), sets.New[string]()
	for _, i := range instances {
		names.Insert(referenceTo(i, r.cluster.Name).Name)
	}
	var version string
	if r.nodes, version, err = conn.list(listing, names); err != nil {
		return nil, err
	}
	r.client = conn
	return func(ctx context.Context) error { return conn.watch(ctx, names, r.nodes, version) }, r.run(ctx, instances)
}

func (c *Controller) connection(ctx context.Context, cluster *v1alpha1.TenantCluster, last *connection) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	secret := &corev1.Secret{}
	if err := c.secrets.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: cluster.Spec.SecretName}, secret); err != nil {
		return nil, fmt.Errorf("reading the kubeconfig in the namespace %s: %w", c.namespace, err)
	}
	if last != nil && last.source == string(secret.UID)+secret.ResourceVersion {
		return last, nil
	}
	return connect(secret)
}

func (c *Controller) conclude(ctx context.Context, r *nodeSync, err error) {
	if ctx.Err() != nil {
		return
	}
	name := r.cluster.Name
	now := outcome{generation: r.cluster.Generation, refused: r.refused, stuck: r.stuck, nodes: c.Ledger.Instances.Count(ledger.NodeIn.Of(name))}
	if err != nil {
		now.failure = err.Error()
	}
	clusterUp.WithLabelValues(name).Set(map[bool]float64{true: 1}[err == nil && r.stuck == ""])
	if last, _ := c.outcomes.Swap(name, now); last != now {
		select {
		case c.wake <- runtime.Target{Name: name}:
		case <-ctx.Done():
		}
	}
}
