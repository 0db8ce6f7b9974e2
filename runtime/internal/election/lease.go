package election

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

const releaseTimeout = 3 * time.Second

var leaseHeld = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_lease_held",
	Help: "1 while this replica holds the Lease, and 0 while it stands by for it.",
}, []string{"lease"})

// A lease is this replica's part in the election for one Lease. It opens its fence while it is the holder.
type lease struct {
	options *Options
	name    string
	fence   *Fence
	log     logr.Logger
	// lock reads and writes the Lease object.
	lock resourcelock.Interface

	failures telemetry.FailureLog
	// health is the result of the latest request. It is nil before the first.
	health atomic.Pointer[error]
	// mismatch is set while another holder does not serve this replica's exports. lastMatch is when it last did.
	mismatch   atomic.Pointer[error]
	mismatches telemetry.FailureLog
	lastMatch  time.Time
	lastHolder string
	// deadline ends the current term when it fires. Each renewal moves it.
	deadline *time.Timer
	// mayUpdate is set once the server has shown that this replica is authorized to update the Lease.
	mayUpdate bool
}

func newLease(options *Options, name string, fence *Fence) *lease {
	l := &lease{options: options, name: name, fence: fence, log: options.Log.WithValues("lease", name)}
	l.lock = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Name: name, Namespace: options.Namespace},
		Client:     l,
		LockConfig: resourcelock.ResourceLockConfig{Identity: options.Identity},
	}
	return l
}

func (l *lease) String() string { return l.options.Namespace + "/" + l.name }

// run takes part in the election until ctx ends, and then releases the Lease. After losing the Lease, the
// replica becomes a standby for it.
func (l *lease) run(ctx context.Context) {
	for ctx.Err() == nil {
		leaseHeld.WithLabelValues(l.name).Set(0)
		wasHolder := l.acquireAndHold(ctx)
		if wasHolder && ctx.Err() == nil {
			telemetry.Warn(l.log, "Lost the Lease; its work has stopped here")
		}
	}
	leaseHeld.WithLabelValues(l.name).Set(0)
	l.release(ctx)
}

// acquireAndHold waits for the Lease, and keeps the fence open until the Lease is lost or ctx ends.
func (l *lease) acquireAndHold(ctx context.Context) (wasHolder bool) {
	// The logger is discarded because client-go would log every failed attempt.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer cancel()
	l.deadline = time.AfterFunc(math.MaxInt64, cancel)
	defer l.deadline.Stop()

	acquired := make(chan struct{})
	config := leaderelection.LeaderElectionConfig{
		Lock:          observedLock{Interface: l.lock, lease: l},
		Name:          l.name,
		LeaseDuration: l.options.LeaseDuration,
		RenewDeadline: l.options.RenewDeadline,
		RetryPeriod:   l.options.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(acquired) },
			OnStoppedLeading: cancel,
		},
	}
	var elector sync.WaitGroup
	// RunOrDie panics only on invalid durations, which NewManager has refused.
	elector.Go(func() { leaderelection.RunOrDie(ctx, config) })

	select {
	case <-acquired:
		wasHolder = true
		l.log.Info("Holding the Lease")
		leaseHeld.WithLabelValues(l.name).Set(1)
		l.fence.Open()
		<-ctx.Done()
	case <-ctx.Done():
	}
	l.fence.Close()
	elector.Wait()
	return wasHolder
}

// acquireIfFree makes one attempt to take a Lease that has no holder. It does not renew it.
func (l *lease) acquireIfFree(ctx context.Context) (acquired bool) {
	record, _, err := l.lock.Get(ctx)
	if err != nil || record.HolderIdentity != "" {
		return false
	}
	record.HolderIdentity = l.options.Identity
	record.LeaseDurationSeconds = int(l.options.LeaseDuration.Seconds())
	record.RenewTime = metav1.Now()
	return l.lock.Update(ctx, *record) == nil
}

// release gives the Lease up if this replica holds it. It works even if ctx has ended.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	record, _, err := l.lock.Get(ctx)
	if err != nil || record.HolderIdentity != l.options.Identity {
		return
	}
	record.HolderIdentity = ""
	record.LeaseDurationSeconds = 1
	if err := l.lock.Update(ctx, *record); err != nil {
		telemetry.Warn(l.log, "Cannot release the Lease; the next holder waits until it expires", "err", err.Error())
	}
}

// recordHealth stores and logs the result of a request for the Lease.
func (l *lease) recordHealth(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; grant get, create and update on leases", err)
	}
	err = apierror.Explain(err)
	l.health.Store(&err)
	l.failures.Record(l.log, "Reaching the Lease", err)
}
