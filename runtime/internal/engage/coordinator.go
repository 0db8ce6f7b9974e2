// Package engage hands tenants to multicluster-runtime's controllers.
package engage

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/scoped"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Coordinator is multicluster-runtime's Provider and Coordinator in one.
// Unlike the stock one, it engages each controller on its own, retries, and
// brings a controller that is added late up to date.
type Coordinator struct {
	Table  *tenant.Table
	Filter func(path string) bool
	Shared endpoint.Shared
	Log    logr.Logger

	mu      sync.Mutex
	ctx     context.Context
	engaged []*engager
}

// Begin engages tenants until ctx ends.
func (c *Coordinator) Begin(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx = ctx
	for _, e := range c.engaged {
		e.begin(ctx)
	}
}

// AddAware implements mcmanager.Coordinator.
func (c *Coordinator) AddAware(aware multicluster.Aware) {
	e := newEngager(c, aware)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.engaged = append(c.engaged, e)
	if c.ctx != nil {
		e.begin(c.ctx)
	}
}

// Engage passes on a cluster that a user engages by hand.
func (c *Coordinator) Engage(ctx context.Context, name multicluster.ClusterName, cl cluster.Cluster) error {
	c.mu.Lock()
	engagers := c.engaged
	c.mu.Unlock()
	var errs []error
	for _, e := range engagers {
		errs = append(errs, e.aware.Engage(ctx, name, cl))
	}
	return errors.Join(errs...)
}

// Runnable implements mcmanager.Coordinator.
func (*Coordinator) Runnable() manager.Runnable { return nil }

// Get implements multicluster.Provider.
func (c *Coordinator) Get(_ context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	if t := c.Table.Get(name); t != nil && t.Passes(c.Filter) {
		return scoped.Cluster(t), nil
	}
	return nil, fmt.Errorf("%q: %w", name, multicluster.ErrClusterNotFound)
}

// IndexField implements multicluster.Provider.
func (c *Coordinator) IndexField(_ context.Context, obj client.Object, field string, extract client.IndexerFunc) error {
	kind, err := informer.KindOf(obj, c.Shared.Scheme)
	if err == nil {
		c.Shared.Indexes.Add(c.Log, kind, field, extract)
	}
	return err
}
