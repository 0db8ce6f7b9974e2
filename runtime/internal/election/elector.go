package election

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// Options say which Leases a replica competes for, and how.
type Options struct {
	Client coordinationclient.LeasesGetter
	Log    logr.Logger
	// Identity is this replica's name as the holder of a Lease.
	Identity  string
	Namespace string
	// Exports, if set, returns the exports that this replica serves.
	Exports func() []string

	LeaseDuration time.Duration
	RenewDeadline time.Duration
	RetryPeriod   time.Duration

	Mode leases.Mode
	// ReplicaCount is 0 unless tenants are spread over buckets. Replica i then competes for the buckets
	// whose number leaves the remainder i when divided by the count.
	ReplicaIndex int
	ReplicaCount int
}

// An Elector holds all fences of a replica, and runs the elections that open them.
type Elector struct {
	// Global is the fence for work that is done once for the whole provider workspace.
	Global *Fence

	// options is nil if there is no leader election.
	options *Options
	// tenantFences has one fence for each bucket, or a single one for all tenants.
	tenantFences []*Fence
	allFences    []*Fence
	// leases are those that this replica competes for. The fences of other replicas' buckets have none.
	leases    []*lease
	startedAt time.Time
}

// NewElector returns an Elector whose fences are closed until Start. If options is nil, there is no
// election: a single fence guards everything, and Start opens it.
func NewElector(options *Options, onChange func(*Fence)) *Elector {
	global := NewFence(onChange)
	e := &Elector{Global: global, options: options, allFences: []*Fence{global}}
	if options == nil {
		e.tenantFences = []*Fence{global}
		return e
	}

	e.leases = append(e.leases, newLease(options, options.Mode.Global, global))
	for bucket, name := range options.Mode.TenantLeases() {
		if name == options.Mode.Global {
			e.tenantFences = append(e.tenantFences, global)
			continue
		}
		fence := NewFence(onChange)
		e.tenantFences = append(e.tenantFences, fence)
		e.allFences = append(e.allFences, fence)
		if ReplicaOf(bucket, options.ReplicaCount) == options.ReplicaIndex {
			e.leases = append(e.leases, newLease(options, name, fence))
		}
	}
	return e
}

// ReplicaOf returns the index of the replicas that compete for a bucket.
func ReplicaOf(bucket, replicaCount int) int { return bucket % max(1, replicaCount) }

// FenceOf returns the fence of the tenants in a logical cluster.
func (e *Elector) FenceOf(cluster logicalcluster.Name) *Fence {
	return e.tenantFences[leases.BucketOf(cluster)%len(e.tenantFences)]
}

// HoldsAnyLease returns false on a standby.
func (e *Elector) HoldsAnyLease() bool {
	return slices.ContainsFunc(e.allFences, (*Fence).AllowsWrites)
}

// Start begins the elections. To stop, call Drain, then Close, and then release, which gives up the Leases.
func (e *Elector) Start(ctx context.Context) (release func()) {
	e.startedAt = time.Now()
	if e.options == nil {
		e.Global.Open()
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, l := range e.leases {
		running.Go(func() { l.run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Drain drains all fences in parallel.
func (e *Elector) Drain(gracePeriod time.Duration) {
	var draining sync.WaitGroup
	for _, fence := range e.allFences {
		draining.Go(func() { fence.Drain(gracePeriod) })
	}
	draining.Wait()
}

// Close closes all fences, and returns those whose Lease this replica held.
func (e *Elector) Close() (held []*Fence) {
	for _, fence := range e.allFences {
		if fence.AllowsWrites() {
			held = append(held, fence)
		}
		fence.Close()
	}
	return held
}

// RunIfNoSuccessor runs the work of the last replica to shut down. Call it after the Leases are released,
// with the fences that Close returned.
//
// It gives standbys time to take the Leases, takes back those that are still free, and calls work. Until
// the renew deadline, work can write through the fences of those Leases, and through no others.
func (e *Elector) RunIfNoSuccessor(ctx context.Context, held []*Fence, work func(context.Context)) {
	defer e.Close()
	if e.options == nil {
		e.Global.resumeWrites()
		work(ctx)
		return
	}
	if len(held) == 0 {
		return
	}
	// With client-go's jitter, a standby tries at least once in 2.2 retry periods.
	if !async.Sleep(ctx, e.options.RetryPeriod*22/10+time.Second) {
		return
	}

	term, cancel := context.WithTimeout(ctx, e.options.RenewDeadline)
	defer cancel()
	context.AfterFunc(term, func() { e.Close() })
	for _, l := range e.leases {
		if slices.Contains(held, l.fence) && l.acquireIfFree(term) {
			l.fence.resumeWrites()
			defer l.release(ctx)
		}
	}
	work(term)
	e.Close() // The fences must close before the deferred releases run.
}
