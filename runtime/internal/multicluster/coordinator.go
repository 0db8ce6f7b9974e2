// Package multicluster hands tenants, and the clusters of other providers, to multicluster-runtime's controllers.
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
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Coordinator is multicluster-runtime's Provider and Coordinator in one.
// Unlike the stock one, it engages each controller on its own, retries, and
// brings a controller that is added late up to date.
type Coordinator struct {
	Table  *tenant.Table
	Filter func(path string) bool
	Shared endpoint.Shared
	// Global guards every cluster that is not a tenant.
	Global *election.Fence
	Log    logr.Logger

	mu       sync.Mutex
	ctx      context.Context
	engagers []*engager
	// guests are the clusters that other providers, or users by hand, have engaged.
	guests    map[multicluster.ClusterName]*engagement
	providers map[string]multicluster.Provider
	indexes   []fieldIndex
}

// Begin engages tenants until ctx ends.
func (c *Coordinator) Start(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx = ctx
	for _, e := range c.engagers {
		e.begin(ctx)
	}
	context.AfterFunc(ctx, c.Table.Subscribe("", c.Shared.Handlers, func(change tenant.Event) {
		if change.Type == tenant.FenceChanged && change.Tenant.Fence.IsOpen() {
			tenantclient.Replay(change.Tenant)
		}
	}))
}

// AddAware implements mcmanager.Coordinator.
func (c *Coordinator) AddAware(aware multicluster.Aware) {
	e := newEngager(c, aware)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.engagers = append(c.engagers, e)
	if c.ctx != nil {
		e.begin(c.ctx)
	}
}

// Engage passes on a cluster that is not a tenant, for as long as ctx lasts.
func (c *Coordinator) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	guest := &engagement{ctx: ctx, name: name, cluster: cl}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.guests == nil {
		c.guests = map[multicluster.ClusterName]*engagement{}
	}
	c.guests[name] = guest
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.guests[name] == guest {
			delete(c.guests, name)
		}
	})
	for _, e := range c.engagers {
		if e.takesGuests {
			e.offer(guest)
		}
	}
	return nil
}

func (c *Coordinator) introduce(e *engager) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.takesGuests = true
	for _, guest := range c.guests {
		e.offer(guest)
	}
}

// Runnable implements mcmanager.Coordinator.
func (*Coordinator) Runnable() manager.Runnable { return nil }

// Get implements multicluster.Provider. Webhooks and servers get a tenant on every replica, and reconciles only on the one that has it.
func (c *Coordinator) Get(ctx context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	if t := c.Table.Get(name); t != nil && t.MatchesFilter(c.Filter) {
		if !t.Fence.AllowsWrites() && controller.ReconcileIDFromContext(ctx) != "" {
			return nil, t.NotLeaderError()
		}
		return tenantclient.Cluster(t), nil
	}
	prefix, rest := tenant.SplitName(name)
	c.mu.Lock()
	guest, provider := c.guests[name], c.providers[prefix]
	c.mu.Unlock()
	switch {
	case guest != nil:
		return guest.cluster, nil
	case provider != nil:
		return provider.Get(ctx, multicluster.ClusterName(rest))
	}
	return nil, fmt.Errorf("%q: %w", name, multicluster.ErrClusterNotFound)
}

// IndexField implements multicluster.Provider.
func (c *Coordinator) IndexField(ctx context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	kind, err := cache.KindOf(obj, c.Shared.Scheme)
	if err != nil {
		return err
	}
	if !c.Shared.Indexes.Add(c.Log, kind, field, extract) {
		return nil
	}
	c.mu.Lock()
	c.indexes = append(c.indexes, fieldIndex{obj, field, extract})
	providers := slices.Collect(maps.Values(c.providers))
	c.mu.Unlock()
	for _, provider := range providers {
		if err := provider.IndexField(ctx, obj, field, extract); err != nil {
			return err
		}
	}
	return nil
}
