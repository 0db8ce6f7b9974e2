package multicluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Coordinator is both the multicluster.Provider and the Coordinator of a multicluster-runtime manager.
// Unlike the stock coordinator, it engages each controller independently, retries failures, and gives a
// controller that is added late the clusters that are engaged already.
type Coordinator struct {
	Table  *tenant.Table
	Filter tenant.Filter
	Shared endpoint.Shared
	// Global is the fence for every cluster that is not a tenant.
	Global *election.Fence
	Log    logr.Logger

	mu sync.Mutex
	// ctx is nil before Start.
	ctx      context.Context
	engagers []*engager
	// externalClusters are those that are not tenants: other providers or the user have engaged them.
	externalClusters map[multicluster.ClusterName]*engagement
	providers        map[string]multicluster.Provider
	// indexes holds the calls of IndexField, to repeat them for providers that are added later.
	indexes []fieldIndex
}

// Start engages tenants until ctx ends. It does not block.
func (c *Coordinator) Start(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx = ctx
	for _, e := range c.engagers {
		e.start(ctx)
	}
	unsubscribe := c.Table.Subscribe("", c.Shared.Handlers, replayAfterFailover)
	context.AfterFunc(ctx, unsubscribe)
}

// replayAfterFailover makes up for the events that were dropped while another replica had the tenant.
func replayAfterFailover(event tenant.Event) {
	if event.Type == tenant.FenceChanged && event.Tenant.Fence.IsOpen() {
		tenantclient.Replay(event.Tenant)
	}
}

// AddAware implements mcmanager.Coordinator. It ignores a controller for which CheckInstrumentable fails,
// which the manager goes on to refuse.
func (c *Coordinator) AddAware(aware multicluster.Aware) {
	if CheckInstrumentable(aware) != nil {
		return
	}
	e := newEngager(c, aware)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.engagers = append(c.engagers, e)
	if c.ctx != nil {
		e.start(c.ctx)
	}
}

// Runnable implements mcmanager.Coordinator. There is none, because the Bindery manager calls Start.
func (*Coordinator) Runnable() manager.Runnable { return nil }

// Engage implements mcmanager.Coordinator. It engages a cluster that is not a tenant, until ctx ends.
func (c *Coordinator) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	external := &engagement{ctx: ctx, name: name, cluster: cl}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.externalClusters == nil {
		c.externalClusters = map[multicluster.ClusterName]*engagement{}
	}
	c.externalClusters[name] = external
	context.AfterFunc(ctx, func() { c.removeExternalCluster(external) })

	for _, e := range c.engagers {
		if e.receivesExternalClusters {
			e.enqueue(external)
		}
	}
	return nil
}

func (c *Coordinator) removeExternalCluster(external *engagement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The name may have been engaged again since.
	if c.externalClusters[external.name] == external {
		delete(c.externalClusters, external.name)
	}
}

// sendExternalClusters gives an engager the current external clusters, and from then on each new one.
func (c *Coordinator) sendExternalClusters(e *engager) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.receivesExternalClusters = true
	for _, external := range c.externalClusters {
		e.enqueue(external)
	}
}

// Get implements multicluster.Provider. A webhook or a server can get a tenant on every replica. A reconcile
// gets it only on the replica that holds its Lease.
func (c *Coordinator) Get(ctx context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	if t := c.Table.Get(name); t != nil && t.MatchesFilter(c.Filter) {
		if isReconcile(ctx) && !t.Fence.AllowsWrites() {
			return nil, t.NotLeaderError()
		}
		return tenantclient.Cluster(t), nil
	}

	providerName, clusterName := tenant.SplitName(name)
	c.mu.Lock()
	external := c.externalClusters[name]
	provider := c.providers[providerName]
	c.mu.Unlock()
	switch {
	case external != nil:
		return external.cluster, nil
	case provider != nil:
		return provider.Get(ctx, multicluster.ClusterName(clusterName))
	case namesWorkspace(name):
		return c.getByWorkspace(ctx, name)
	default:
		return nil, fmt.Errorf("%q: %w", name, multicluster.ErrClusterNotFound)
	}
}

// IndexField implements multicluster.Provider. The index applies to all tenants and all other providers.
func (c *Coordinator) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	kind, err := cache.KindOf(obj, c.Shared.Scheme)
	if err != nil {
		return err
	}
	if added := c.Shared.Indexes.Add(c.Log, kind, field, extract); !added {
		return nil
	}

	c.mu.Lock()
	c.indexes = append(c.indexes, fieldIndex{obj: obj, field: field, extract: extract})
	providers := slices.Collect(maps.Values(c.providers))
	c.mu.Unlock()
	for _, provider := range providers {
		if err := provider.IndexField(ctx, obj, field, extract); err != nil {
			return err
		}
	}
	return nil
}
