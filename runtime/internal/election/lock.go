package election

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

var errShuttingDown = errors.New("the replica is stopping")

// An observedLock is the lock that client-go's leader elector works on. It passes each call on to the real
// lock, and uses the results to report the lease's health and to end its term on time.
type observedLock struct {
	resourcelock.Interface
	lease *lease
}

func (o observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l := o.lease
	if err := o.checkMayUpdate(ctx); err != nil {
		l.recordHealth(ctx, err)
		return nil, nil, err
	}
	record, raw, err := o.Interface.Get(ctx)
	if err != nil {
		// A missing Lease is created next, and that write decides the health.
		if !apierrors.IsNotFound(err) {
			l.recordHealth(ctx, err)
		}
		return record, raw, err
	}

	isOurs := record.HolderIdentity == l.options.Identity
	// If someone deletes the Lease, another replica can take it before our renew deadline. client-go would
	// carry on until that deadline, so the term is ended here.
	if !isOurs && l.fence.AllowsWrites() {
		l.deadline.Reset(0)
	}
	// A Lease that is free or ours is written next, and that write decides the health.
	if heldByOther := !isOurs && record.HolderIdentity != ""; heldByOther {
		l.recordHealth(ctx, nil)
	}
	return record, raw, nil
}

// checkMayUpdate finds out, with a dry run, whether RBAC lets this replica update the Lease. Otherwise a
// standby would learn only during a failover that it cannot take over, and the first replica would create
// a Lease that it cannot renew.
func (o observedLock) checkMayUpdate(ctx context.Context) error {
	l := o.lease
	if l.mayUpdate {
		return nil
	}
	// Authorization comes first, so "conflict" and "not found" both mean that the update is allowed.
	outdated := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name, ResourceVersion: "1"}}
	dryRun := metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := l.options.Client.Leases(l.options.Namespace).Update(ctx, outdated, dryRun)
	if apierrors.IsForbidden(err) || apierror.IsOutage(err) {
		return err
	}
	l.mayUpdate = true
	return nil
}

func (o observedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.write(ctx, func() error { return o.Interface.Create(ctx, record) })
}

func (o observedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return o.write(ctx, func() error { return o.Interface.Update(ctx, record) })
}

// write acquires or renews the Lease by calling send.
func (o observedLock) write(ctx context.Context, send func() error) error {
	l := o.lease
	if l.fence.isClosedForGood() {
		return errShuttingDown
	}
	sentAt := time.Now()
	err := send()
	if err == nil {
		// client-go counts the renew deadline from the response, but other replicas may count the lease
		// duration from the request. Counting from the request keeps a slow response from causing an overlap.
		l.deadline.Reset(l.options.RenewDeadline - time.Since(sentAt))
	}
	if lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err); !lostRace {
		l.recordHealth(ctx, err)
	}
	return err
}
