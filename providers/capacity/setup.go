package capacity

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/allocator"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/gateway"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/inventory"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/nodes"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/tenantapi"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

const inventoryFlag = "capacity-inventory"

type options struct {
	inventory  string
	maxRemoval int
	gateway    gateway.Server
}

func defaultOptions() *options {
	return &options{maxRemoval: 25, gateway: gateway.Server{Address: "0", Rate: 50}}
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.inventory, inventoryFlag, o.inventory, "YAML or JSON `file` that lists the stock, and is watched (default: the stock stays as it is)")
	flags.IntVar(&o.maxRemoval, "capacity-max-removal", o.maxRemoval, "`percent` of the stock that one change of that file may remove without confirmation")
	flags.StringVar(&o.gateway.Address, "capacity-gateway-bind-address", o.gateway.Address, "`address` at which peers can buy; 0 turns it off")
	flags.StringVar(&o.gateway.CertDir, "capacity-gateway-cert-dir", o.gateway.CertDir, "`folder` with tls.crt and tls.key for the gateway")
	flags.IntVar(&o.gateway.Rate, "capacity-gateway-rate", o.gateway.Rate, "`calls` per second that one peer may make to one replica")
}

func (o *options) hasGateway() bool { return o.gateway.Address != "0" && o.gateway.Address != "" }

func (o *options) check() error {
	var errs []error
	if o.maxRemoval < 0 || o.maxRemoval > 100 {
		errs = append(errs, errors.New("--capacity-max-removal must be from 0 to 100"))
	}
	if o.gateway.Rate < 1 || o.gateway.Rate > 1e6 {
		errs = append(errs, errors.New("--capacity-gateway-rate must be from 1 to a million"))
	}
	if o.hasGateway() && o.gateway.CertDir == "" {
		errs = append(errs, errors.New("--capacity-gateway-bind-address needs --capacity-gateway-cert-dir, since the gateway speaks only TLS"))
	}
	return errors.Join(errs...)
}

func (o *options) setup(ctx context.Context, m *runtime.Manager) error {
	l, settled := ledger.New(m.ProviderClient(), m.ProviderReader()), work.NewSignal()
	stock := &inventory.Controller{Ledger: l, File: o.inventory, MaxRemoval: o.maxRemoval, Settled: settled}
	sales := &allocator.Allocator{Ledger: l, Client: m.ProviderClient(), Inventory: stock, Settled: settled}
	sellers := &peers.Sellers{Ledger: l}
	shop := &tenantapi.Controller{Ledger: l, Peers: sellers}
	clusters := &nodes.Controller{Ledger: l}

	everywhere := func(ctx context.Context) error {
		if err := l.Load(ctx, m); err != nil {
			return err
		}
		shop.Run(ctx)
		return nil
	}
	lead := func(ctx context.Context) error {
		if err := l.Await(ctx); err != nil {
			return err
		}
		if err := stock.Lead(ctx); err != nil {
			return err
		}
		var running sync.WaitGroup
		running.Go(func() { sellers.Broker(ctx) })
		running.Go(func() { clusters.Run(ctx) })
		running.Go(func() { sales.Run(ctx) })
		running.Wait()
		return nil
	}
	err := errors.Join(stock.Register(m), sellers.Register(m), shop.Register(m), clusters.Register(m),
		m.AddTask(runtime.Task{Name: "capacity-ledger", When: runtime.OnEveryReplica, Run: everywhere}),
		m.AddTask(runtime.Task{Name: "capacity-leader", Run: lead}),
		m.AddReadyCheck("capacity", func(context.Context) error {
			if !l.Loaded() {
				return errors.New("the ledger is not loaded yet")
			}
			return nil
		}))
	if err != nil || !o.hasGateway() {
		return err
	}
	server := o.gateway
	server.Ledger = l
	return errors.Join(server.Check(ctx), m.AddTask(runtime.Task{Name: "capacity-gateway", When: runtime.OnEveryReplica, Run: server.Run}))
}
