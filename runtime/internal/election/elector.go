package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// Options name the Leases of a replica.
type Options struct {
	Client                               coordinationv1.LeasesGetter
	Log                                  logr.Logger
	Holder, Namespace                    string
	Duration, RenewDeadline, RetryPeriod time.Duration
	Mode                                 leases.Mode
	// Count is 0 unless tenants are spread over buckets.
	Index, Count int
}

// A Plan is the gates of a replica, and the Leases behind them.
type Elector struct {
	// Global guards what is done once for the whole provider workspace.
	Global *Fence

	options *Options
	tenants []*Fence
	all     []*Fence
	leases  []*leaseLock
	started time.Time
}

// NewPlan returns gates that are shut until Start. Without options there is one, and no Lease.
func NewElector(o *Options, changed func(*Fence)) *Elector {
	p := &Elector{options: o}
	add := func(name string, wanted bool) *Fence {
		g := NewFence(changed)
		if p.all = append(p.all, g); wanted {
			p.leases = append(p.leases, o.newLease(name, g))
		}
		return g
	}
	if o == nil {
		p.Global = add("", false)
		p.tenants = p.all
		return p
	}
	p.Global = add(o.Mode.Global, true)
	for bucket, name := range o.Mode.Tenants() {
		if name == o.Mode.Global {
			p.tenants = p.all
		} else {
			p.tenants = append(p.tenants, add(name, bucket%max(1, o.Count) == o.Index))
		}
	}
	return p
}

// GateOf returns the gate of a tenant.
func (p *Elector) FenceOf(cluster logicalcluster.Name) *Fence {
	return p.tenants[leases.BucketOf(cluster)%len(p.tenants)]
}

// HoldsAny is false on a standby.
func (p *Elector) HoldsAny() bool { return slices.ContainsFunc(p.all, (*Fence).AllowsWrites) }

// Start stands for the Leases. release gives them up, and must come after Drain and Shut.
func (p *Elector) Start(ctx context.Context) (release func()) {
	if p.started = time.Now(); p.options == nil {
		p.Global.Open()
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, l := range p.leases {
		running.Go(func() { l.run(ctx) })
	}
	return func() { cancel(); running.Wait() }
}

// Drain drains all gates at once.
func (p *Elector) Drain(grace time.Duration) {
	var draining sync.WaitGroup
	for _, g := range p.all {
		draining.Go(func() { g.Drain(grace) })
	}
	draining.Wait()
}

// Shut shuts all gates, and returns those that were held.
func (p *Elector) Close() (held []*Fence) {
	for _, g := range p.all {
		if g.AllowsWrites() {
			held = append(held, g)
		}
		g.Close()
	}
	return held
}

// Reclaim comes after the release. It gives standbys the time to take the Leases of some gates,
// takes back those that none has, and lets f write behind them until the renew deadline.
func (p *Elector) Reclaim(ctx context.Context, gates []*Fence, f func(context.Context)) {
	defer p.Close()
	if p.options == nil {
		p.Global.ReopenForWrites()
		f(ctx)
		return
	}
	if len(gates) == 0 || !async.Sleep(ctx, p.options.RetryPeriod*22/10+time.Second) {
		return
	}
	term, cancel := context.WithTimeout(ctx, p.options.RenewDeadline)
	defer cancel()
	context.AfterFunc(term, func() { p.Close() })
	for _, l := range p.leases {
		if slices.Contains(gates, l.gate) && l.takeIfFree(term) {
			l.gate.ReopenForWrites()
			defer l.release(ctx)
		}
	}
	f(term)
	p.Close()
}

// Err names a Lease that cannot be read or written.
func (p *Elector) Err() error {
	for _, l := range p.leases {
		if err := l.err.Load(); err != nil && *err != nil {
			return fmt.Errorf("the Lease %s/%s: %w", l.Namespace, l.name, *err)
		}
	}
	return nil
}

// Untried names a Lease that has not been tried yet, or that the server keeps from this replica.
func (p *Elector) StartupErr() error {
	for _, l := range p.leases {
		if err := l.err.Load(); err == nil {
			return fmt.Errorf("the Lease %s/%s has not been tried yet", l.Namespace, l.name)
		} else if *err != nil && !apierror.IsOutage(*err) {
			return fmt.Errorf("the Lease %s/%s: %w", l.Namespace, l.name, *err)
		}
	}
	return nil
}

// CheckBuckets fails if some bucket has no live holder. Only the replica that is missing would have known.
func (p *Elector) CheckBuckets(ctx context.Context) error {
	o := p.options
	if time.Since(p.started) < 2*o.Duration {
		return nil
	}
	var vacant []int
	for bucket, name := range o.Mode.Tenants() {
		found, err := o.Client.Leases(o.Namespace).Get(ctx, name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || !leases.Live(found) {
			vacant = append(vacant, bucket)
		}
	}
	if len(vacant) > 0 {
		return fmt.Errorf("%w: %v; check that all %d replicas run, with the same count", errVacant, vacant, o.Count)
	}
	return nil
}

var errVacant = errors.New("no replica serves the tenants of these buckets")
