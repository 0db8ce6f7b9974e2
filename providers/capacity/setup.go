package capacity

import (
	"context"
	"errors"
	"sync"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/allocator"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/inventory"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/nodes"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/tenantapi"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// setup adds the provider's controllers and tasks to a manager.
func (o *options) setup(ctx context.Context, m *runtime.Manager) error {
	c := newComponents(m, o)
	if err := c.register(); err != nil {
		return err
	}
	if !o.gatewayEnabled() {
		return nil
	}

	server := o.gateway
	server.Ledger = c.ledger
	task := runtime.Task{Name: "capacity-gateway", When: runtime.OnEveryReplica, Run: server.Run}
	return errors.Join(server.Check(ctx), m.AddTask(task))
}

// components are the parts of the provider. They share one ledger.
type components struct {
	manager   *runtime.Manager
	ledger    *ledger.Ledger
	inventory *inventory.Controller
	allocator *allocator.Allocator
	sellers   *peers.Sellers
	tenantAPI *tenantapi.Controller
	nodes     *nodes.Controller
}

func newComponents(m *runtime.Manager, o *options) *components {
	l := ledger.New(m.ProviderClient(), m.ProviderReader())
	inventoryRead := work.NewSignal()

	c := &components{manager: m, ledger: l}
	c.inventory = &inventory.Controller{Ledger: l, File: o.inventoryFile, MaxRemoval: o.maxRemoval, FileRead: inventoryRead}
	c.allocator = &allocator.Allocator{
		Ledger:        l,
		Client:        m.ProviderClient(),
		Inventory:     c.inventory,
		InventoryRead: inventoryRead,
	}
	c.sellers = peers.NewSellers(l, m.ProviderReader(), m.Namespace())
	c.tenantAPI = &tenantapi.Controller{Ledger: l, Sellers: c.sellers}
	c.nodes = &nodes.Controller{Ledger: l}
	return c
}

func (c *components) register() error {
	m := c.manager
	return errors.Join(
		c.inventory.Register(m),
		c.sellers.Register(m),
		c.tenantAPI.Register(m),
		c.nodes.Register(m),
		m.AddTask(runtime.Task{Name: "capacity-ledger", When: runtime.OnEveryReplica, Run: c.runOnEveryReplica}),
		m.AddTask(runtime.Task{Name: "capacity-leader", When: runtime.OnLeader, Run: c.runOnLeader}),
		m.AddReadyCheck("capacity", c.ready),
	)
}

// runOnEveryReplica loads the ledger, and then keeps tenants' objects in step with it.
func (c *components) runOnEveryReplica(ctx context.Context) error {
	if err := c.ledger.Load(ctx, c.manager); err != nil {
		return err
	}
	c.tenantAPI.Run(ctx)
	return nil
}

// runOnLeader runs the parts that make decisions, for one term as leader.
func (c *components) runOnLeader(ctx context.Context) error {
	if err := c.ledger.WaitForLoad(ctx); err != nil {
		return err
	}
	if err := c.inventory.StartLeading(ctx); err != nil {
		return err
	}

	var running sync.WaitGroup
	running.Go(func() { c.sellers.RunBroker(ctx) })
	running.Go(func() { c.nodes.Run(ctx) })
	running.Go(func() { c.allocator.Run(ctx) })
	running.Wait()
	return nil
}

func (c *components) ready(context.Context) error {
	if !c.ledger.Loaded() {
		return errors.New("the ledger is not loaded yet")
	}
	return nil
}
