package election

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

const releaseTimeout = 3 * time.Second

var (
	heldGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_lease_held",
		Help: "1 while this replica holds the Lease, and 0 while it stands by for it.",
	}, []string{"lease"})

	errLeaving = errors.New("the replica is stopping")
)

// A lease is the lock that client-go's elector works on. It sits in between to
// learn of failures, and to shut the gate on its own clock: the elector counts
// its deadline from the answer to a renewal, and other replicas may count from the request.
type leaseLock struct {
	resourcelock.Interface
	*Options
	name    string
	gate    *Fence
	log     logr.Logger
	trouble telemetry.FailureLog
	err     atomic.Pointer[error]
	expiry  *time.Timer
	// entitled says that the server has once let this replica update the Lease.
	entitled bool
}

func (o *Options) newLease(name string, g *Fence) *leaseLock {
	l := &leaseLock{Options: o, name: name, gate: g, log: o.Log.WithValues("lease", name)}
	l.Interface = &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Name: name, Namespace: o.Namespace}, Client: o.Client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: o.Holder},
	}
	return l
}

// run stands for election again after each loss. Once ctx has ended, it releases the Lease.
func (l *leaseLock) run(ctx context.Context) {
	for ctx.Err() == nil {
		heldGauge.WithLabelValues(l.name).Set(0)
		if l.campaign(ctx) && ctx.Err() == nil {
			telemetry.Warn(l.log, "Lost the Lease; its work has stopped here")
		}
	}
	heldGauge.WithLabelValues(l.name).Set(0)
	l.release(ctx)
}

func (l *leaseLock) takeIfFree(ctx context.Context) bool {
	record, _, err := l.Interface.Get(ctx)
	if err != nil || record.HolderIdentity != "" {
		return false
	}
	record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = l.Holder, int(l.Duration.Seconds()), metav1.Now()
	return l.Interface.Update(ctx, *record) == nil
}

func (l *leaseLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	record, _, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity == l.Holder {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		if err := l.Interface.Update(ctx, *record); err != nil {
			telemetry.Warn(l.log, "Cannot release the Lease; the next holder waits until it expires", "err", err.Error())
		}
	}
}

func (l *leaseLock) campaign(ctx context.Context) (won bool) {
	// The elector would log each failed attempt.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()
	l.expiry = time.AfterFunc(math.MaxInt64, stop)
	defer l.expiry.Stop()
	elected, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{ // Validate has seen the durations.
			Lock: l, Name: l.name, LeaseDuration: l.Duration, RenewDeadline: l.RenewDeadline, RetryPeriod: l.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(elected) }, OnStoppedLeading: stop},
		})
	}()
	select {
	case <-elected:
		won = true
		l.log.Info("Holding the Lease")
		heldGauge.WithLabelValues(l.name).Set(1)
		l.gate.Open()
		<-ctx.Done()
	case <-ctx.Done():
	}
	l.gate.Close()
	<-done
	return won
}

// checkRight tries an update that changes nothing. Without it, a standby would learn only at a
// failover that it cannot take over, and the first replica would create a Lease that it cannot renew.
func (l *leaseLock) checkRight(ctx context.Context) error {
	if l.entitled {
		return nil
	}
	outdated := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name, ResourceVersion: "1"}}
	_, err := l.Client.Leases(l.Namespace).Update(ctx, outdated, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsForbidden(err) || apierror.IsOutage(err) {
		return err
	}
	l.entitled = true
	return nil
}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if err := l.checkRight(ctx); err != nil {
		l.note(ctx, err)
		return nil, nil, err
	}
	record, raw, err := l.Interface.Get(ctx)
	// The elector would go on until its deadline. Another can hold the Lease that early if somebody has deleted it.
	if err == nil && record.HolderIdentity != l.Holder && l.gate.AllowsWrites() {
		l.expiry.Reset(0)
	}
	// Of a Lease that is free, the write that follows has the last word.
	if err != nil && !apierrors.IsNotFound(err) || err == nil && record.HolderIdentity != "" && record.HolderIdentity != l.Holder {
		l.note(ctx, err)
	}
	return record, raw, err
}

func (l *leaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *leaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *leaseLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if l.gate.IsShuttingDown() && !l.gate.AllowsWrites() {
		return errLeaving
	}
	sent := time.Now()
	err := send(ctx, record)
	if err == nil {
		l.expiry.Reset(l.RenewDeadline - time.Since(sent))
	}
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.note(ctx, err)
	}
	return err
}

func (l *leaseLock) note(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; grant get, create and update on leases", err)
	}
	err = apierror.Explain(err)
	l.err.Store(&err)
	l.trouble.Record(l.log, "Reaching the Lease", err)
}
