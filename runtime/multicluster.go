package runtime

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	internalmulticluster "github.com/bindery-kcp/bindery/runtime/internal/multicluster"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Multicluster returns the manager as a multicluster-runtime manager, for controllers that were written for
// that library. They may be added before or after Start. They see the tenants of every served export, as
// clusters named "<export>#<cluster>". Their local cluster is the provider workspace.
func (m *Manager) Multicluster() mcmanager.Manager {
	return multiclusterManager{Manager: m.multicluster, owner: m}
}

// A multiclusterManager is a multicluster-runtime manager whose Start starts the whole Bindery manager.
type multiclusterManager struct {
	mcmanager.Manager
	owner *Manager
}

func (m multiclusterManager) Start(ctx context.Context) error { return m.owner.Start(ctx) }

func (m *Manager) setUpMulticluster(shared endpoint.Shared) (err error) {
	m.coordinator = &internalmulticluster.Coordinator{
		Table:  &m.tenants,
		Filter: m.config.filter(),
		Shared: shared,
		Global: m.elector.Global,
		Log:    m.log,
	}
	m.local, err = m.newLocalManager(shared.Config)
	if err != nil {
		return err
	}
	m.multicluster, err = mcmanager.WithMultiCluster(m.local, m.coordinator, mcmanager.WithCoordinator(m.coordinator))
	return err
}

// AddClusterProvider gives multicluster-runtime's controllers the clusters of another multicluster provider,
// named "<name>#<cluster>". The provider runs on the replica that holds the global Lease.
//
// A provider can be started only once, so newProvider is called for each start. If the provider fails, Ready
// fails, and a new one is started with backoff.
func (m *Manager) AddClusterProvider(name string, newProvider func() (multicluster.Provider, error)) error {
	if !isDNSSubdomain(name) || newProvider == nil {
		return fmt.Errorf("provider %q: it needs a function, and a name of lower-case letters, digits, dots and dashes", name)
	}
	run := func(ctx context.Context) error {
		provider, err := newProvider()
		if err != nil {
			return err
		}
		return m.coordinator.RunProvider(ctx, name, provider)
	}
	return m.AddTask(Task{Name: "provider " + name, Run: run})
}

// OnlyExports returns a filter for mcbuilder.WithClusterFilter. It limits a watch of a multicluster-runtime
// controller to the tenants of the given exports. The name of an added cluster provider works too.
func OnlyExports(exports ...string) mcsource.ClusterFilterFunc {
	return func(name multicluster.ClusterName, _ cluster.Cluster) bool {
		export, _ := tenant.SplitName(name)
		return slices.Contains(exports, export)
	}
}

// NewQueue gives a multicluster-runtime controller fair queuing between tenants. Set it as NewQueue in the
// controller's options. One tenant can then use at most three quarters of the workers.
func NewQueue[R mcreconcile.ClusterAware[R]](name string, limiter workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
	return NewQueueWithCap[R](0)(name, limiter)
}

// NewQueueWithCap returns a function like NewQueue, with which one tenant can use at most workersPerTenant workers.
func NewQueueWithCap[R mcreconcile.ClusterAware[R]](
	workersPerTenant int,
) func(string, workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
	return func(name string, limiter workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
		return queue.New(queue.Options[R]{
			Name:             name,
			Limiter:          limiter,
			WorkersPerTenant: workersPerTenant,
			TenantOf:         clusterNameOf[R],
		})
	}
}

func clusterNameOf[R mcreconcile.ClusterAware[R]](req R) string { return req.Cluster().String() }
