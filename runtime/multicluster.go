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

	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Multicluster returns the manager as multicluster-runtime's controllers need
// it. They may be added before or after Start, and meet the tenants of every
// export, as clusters named "<export>#<cluster>". The local cluster is the
// provider workspace.
func (m *Manager) Multicluster() mcmanager.Manager { return multiclusterManager{m.multi, m} }

type multiclusterManager struct {
	mcmanager.Manager
	owner *Manager
}

func (m multiclusterManager) Start(ctx context.Context) error { return m.owner.Start(ctx) }

// AddClusterProvider gives multicluster-runtime's controllers the clusters of another provider, as
// "<name>#<cluster>". It runs under the global Lease. A provider can be started only once,
// so it is made anew for each start: after a failure, with backoff, while Ready fails.
func (m *Manager) AddClusterProvider(name string, newProvider func() (multicluster.Provider, error)) error {
	if checkExport(name) != nil || newProvider == nil {
		return fmt.Errorf("provider %q: it needs a function, and a name of lower-case letters, digits, dots and dashes", name)
	}
	return m.AddTask(Task{Name: "provider " + name, Run: func(ctx context.Context) error {
		provider, err := newProvider()
		if err != nil {
			return err
		}
		return m.coordinator.RunProvider(ctx, name, provider)
	}})
}

// OnlyExports limits a watch of a multicluster-runtime controller to the
// tenants of some exports, or the clusters of added providers. Give it to mcbuilder.WithClusterFilter.
func OnlyExports(exports ...string) mcsource.ClusterFilterFunc {
	return func(name multicluster.ClusterName, _ cluster.Cluster) bool {
		export, _ := tenant.SplitName(name)
		return slices.Contains(exports, export)
	}
}

// NewQueue gives a multicluster-runtime controller the queue in which tenants
// take turns. Set it as the NewQueue of the controller's options. One tenant
// then holds at most three quarters of the workers.
func NewQueue[R mcreconcile.ClusterAware[R]](name string, limiter workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
	return NewQueueWithCap[R](0)(name, limiter)
}

// NewQueueWithCap returns a NewQueue in which one tenant holds at most workersPerTenant workers.
func NewQueueWithCap[R mcreconcile.ClusterAware[R]](workersPerTenant int) func(string, workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
	return func(name string, limiter workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] {
		return queue.New(queue.Options[R]{
			Name: name, Limiter: limiter, WorkersPerTenant: workersPerTenant,
			TenantOf: func(r R) string { return r.Cluster().String() },
		})
	}
}
