package lease

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/gate"
)

// Buckets is the number of buckets. It and BucketOf must never change: replicas
// of two releases run side by side during an upgrade.
const Buckets = 16

// BucketOf returns the bucket of a tenant, which is the same for every export that it binds.
func BucketOf(cluster logicalcluster.Name) int {
	return int(crc32.ChecksumIEEE([]byte(cluster)) % Buckets)
}

// Options name the Leases of a replica.
type Options struct {
	Client                               coordinationv1.LeasesGetter
	Log                                  logr.Logger
	Holder, Namespace, Name              string
	Duration, RenewDeadline, RetryPeriod time.Duration
	// Scope is set if the replica serves only some shards, and names them.
	Scope string
	// Count is 0 unless tenants are spread over buckets.
	Index, Count int
}

// A Plan is the gates of a replica, and the Leases behind them.
type Plan struct {
	// Global guards what is done once for the whole provider workspace.
	Global *gate.Gate

	options *Options
	tenants []*gate.Gate
	all     []*gate.Gate
	leases  []*lease
	started time.Time
}

// NewPlan returns gates that are shut until Start. Without options there is one, and no Lease.
func NewPlan(o *Options, changed func(*gate.Gate)) *Plan {
	p := &Plan{options: o}
	add := func(name string, wanted bool) *gate.Gate {
		g := gate.New(changed)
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
	p.Global = add(o.Name, true)
	switch {
	case o.Count > 0:
		for bucket := range Buckets {
			p.tenants = append(p.tenants, add(o.bucketName(bucket), bucket%o.Count == o.Index))
		}
	case o.Scope != "":
		p.tenants = append(p.tenants, add(o.Name+"-"+o.Scope, true))
	default:
		p.tenants = p.all
	}
	return p
}

func (o *Options) bucketName(bucket int) string {
	if o.Scope != "" {
		return fmt.Sprintf("%s-%s-bucket-%d", o.Name, o.Scope, bucket)
	}
	return fmt.Sprintf("%s-bucket-%d", o.Name, bucket)
}

// GateOf returns the gate of a tenant.
func (p *Plan) GateOf(cluster logicalcluster.Name) *gate.Gate {
	return p.tenants[BucketOf(cluster)%len(p.tenants)]
}

// HoldsAny is false on a standby.
func (p *Plan) HoldsAny() bool { return slices.ContainsFunc(p.all, (*gate.Gate).IsHeld) }

// Start stands for the Leases. release gives them up, and must come after Drain and Shut.
func (p *Plan) Start(ctx context.Context) (release func()) {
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
func (p *Plan) Drain(grace time.Duration) {
	var draining sync.WaitGroup
	for _, g := range p.all {
		draining.Go(func() { g.Drain(grace) })
	}
	draining.Wait()
}

// Shut shuts all gates.
func (p *Plan) Shut() {
	for _, g := range p.all {
		g.Shut()
	}
}

// Err names a Lease that cannot be read or written.
func (p *Plan) Err() error {
	for _, l := range p.leases {
		if err := l.err.Load(); err != nil && *err != nil {
			return fmt.Errorf("the Lease %s/%s: %w", l.Namespace, l.name, *err)
		}
	}
	return nil
}

// CheckBuckets fails if some bucket has no live holder. Only the replica that is missing would have known.
func (p *Plan) CheckBuckets(ctx context.Context) error {
	o := p.options
	if time.Since(p.started) < 2*o.Duration {
		return nil
	}
	var vacant []int
	for bucket := range Buckets {
		found, err := o.Client.Leases(o.Namespace).Get(ctx, o.bucketName(bucket), metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err != nil || ptr.Deref(found.Spec.HolderIdentity, "") == "" || found.Spec.RenewTime == nil || time.Since(found.Spec.RenewTime.Time) > 2*o.Duration {
			vacant = append(vacant, bucket)
		}
	}
	if len(vacant) > 0 {
		return fmt.Errorf("%w: %v; check that all %d replicas run, with the same count", errVacant, vacant, o.Count)
	}
	return nil
}

var errVacant = errors.New("no replica serves the tenants of these buckets")
