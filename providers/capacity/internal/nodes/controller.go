// Package nodes is the cloud controller for tenants' Kubernetes clusters.
//
// It runs on the leader, with one worker for each TenantCluster. A worker initializes the Nodes of the instances that
// the tenant has purchased, cordons those that drain, and deletes those whose contract has ended. It records each
// adopted Node in the ledger, where the allocator waits for it to go before the instance is sold again.
package nodes

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Controller manages the Nodes of all TenantClusters.
type Controller struct {
	Ledger *ledger.Ledger

	// secrets reads the kubeconfig Secrets, which are in namespace.
	secrets   client.Reader
	namespace string
	// enqueue is a source of the controller that writes the status of TenantClusters.
	enqueue chan runtime.Target
	// results has the last syncResult of each TenantCluster, by name.
	results sync.Map
}

// A syncResult is what a worker reports about its cluster.
type syncResult struct {
	// generation is that of the TenantCluster that was synced.
	generation int64
	// adopted is the number of adopted Nodes, and overLimit the number that maxNodes keeps from being adopted.
	adopted   int
	overLimit int
	// stuckNode names a Node whose deletion is overdue, if there is one.
	stuckNode string
	// failure is the error, if the sync failed.
	failure string
}

// Register adds the controller that writes the status of TenantClusters. It never calls a cluster, so none can block it.
func (c *Controller) Register(m *runtime.Manager) error {
	c.secrets = m.ProviderReader()
	c.namespace = m.Namespace()
	c.enqueue = make(chan runtime.Target)
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.TenantCluster]{
		Name:              "capacity-clusters",
		ProviderWorkspace: true,
		Watches:           []runtime.Watch{{Channel: c.enqueue}},
		Reconcile:         c.reconcileStatus,
	})
	return err
}

func (c *Controller) reconcileStatus(_ context.Context, req runtime.Request[*v1alpha1.TenantCluster]) (reconcile.Result, error) {
	cluster := req.Object
	stored, _ := c.results.Load(cluster.Name)
	result, _ := stored.(syncResult)
	if result.generation != cluster.Generation {
		return reconcile.Result{}, runtime.WaitingError{Reason: "Connecting", Message: "The cluster has not been contacted yet."}
	}

	cluster.Status.Nodes = int32(result.adopted)
	cluster.Status.PodCapacity = cluster.Status.Nodes * cluster.Spec.PodsPerNode
	cluster.Status.MaxPodCapacity = ptr.Deref(cluster.Spec.MaxNodes, 0) * cluster.Spec.PodsPerNode
	return reconcile.Result{}, result.problem()
}

// problem returns the reason why the TenantCluster is not ready, or nil.
func (r syncResult) problem() error {
	// The retry can be slow, because the worker enqueues the TenantCluster whenever its result changes.
	problem := runtime.RetryError{After: 5 * time.Minute}
	switch {
	case r.failure != "":
		problem.Reason = "ClusterFailed"
		problem.Message = r.failure
	case r.stuckNode != "":
		problem.Reason = "NodeStuck"
		problem.Message = fmt.Sprintf(
			"The deletion of the Node %s does not finish, so its instance is not sold. Check its finalizers.", r.stuckNode)
	case r.overLimit > 0:
		problem.Reason = "MaxNodesReached"
		problem.Message = fmt.Sprintf("%d more Nodes would be adopted, but maxNodes is reached.", r.overLimit)
	default:
		return nil
	}
	return problem
}

// Run runs a worker for each TenantCluster until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	d := dispatcher{ledger: c.Ledger, workers: work.NewGroup(ctx, c.runWorker)}
	c.Ledger.Clusters.ObserveSpec(ctx, d.onCluster)
	c.Ledger.Transactions.ObserveObjects(ctx, d.onTransaction)
	c.Ledger.Instances.ObserveObjects(ctx, d.onInstance)
	d.workers.Wait()
}

// A dispatcher passes changes of the ledger to the workers of the clusters that they affect.
type dispatcher struct {
	ledger  *ledger.Ledger
	workers *work.Group
}

func (d dispatcher) onCluster(cluster *v1alpha1.TenantCluster, deleted bool) {
	d.notify(cluster.Name)
	if deleted {
		// Another TenantCluster of the same workspace takes over the Nodes.
		d.notifyClustersOf(v1alpha1.Buyer{Path: cluster.Spec.Workspace})
	}
}

func (d dispatcher) onTransaction(t *v1alpha1.Transaction) {
	if t.Status.Phase == v1alpha1.PhasePurchased {
		d.notifyClustersOf(t.Spec.Buyer)
	}
}

func (d dispatcher) onInstance(i *v1alpha1.Instance) {
	if i.Status.Node != nil {
		d.notify(i.Status.Node.Cluster)
	}
	if i.Status.Holder != nil {
		d.notifyClustersOf(i.Status.Holder.Buyer)
	}
}

// notify starts or wakes the worker of a TenantCluster, or stops it if that no longer exists.
func (d dispatcher) notify(name string) {
	d.workers.Sync(name, func() bool { return d.ledger.Clusters.Get(name) != nil })
}

func (d dispatcher) notifyClustersOf(buyer v1alpha1.Buyer) {
	for _, cluster := range d.ledger.ClustersOf(buyer) {
		d.notify(cluster.Name)
	}
}
