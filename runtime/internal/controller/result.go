package controller

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// maxQuietConflicts is how many conflicts in a row are retried without being reported. They are common,
// because the cache is often a moment behind the server.
const maxQuietConflicts = 5

// retryQuietly makes controller-runtime requeue with backoff, without logging or counting an error.
var retryQuietly = reconcile.Result{Requeue: true}

// toQueueResult turns the result of a reconciliation into the one that makes controller-runtime log and
// requeue as it should.
func (r *reconciliation) toQueueResult(ctx context.Context, result reconcile.Result, err error) (reconcile.Result, error) {
	if r.yielded.Load() {
		logr.FromContextOrDiscard(ctx).V(1).Info("Giving up a write that hangs, because other tenants need the worker")
		return retryQuietly, nil
	}
	if r.isAborted(ctx) {
		return reconcile.Result{}, nil
	}
	if apierrors.IsConflict(err) {
		r.controller.writes.forget(r.req)
	}
	if r.isExpectedConflict(err) {
		logr.FromContextOrDiscard(ctx).V(1).Info("Retrying after a write that lost a race", "err", err.Error())
		if c := r.controller; c.Backoff > initialRetryDelay {
			// A long backoff is meant for real failures. The queue keeps the earlier of the two delays.
			c.queue.AddAfter(r.req, initialRetryDelay<<c.queue.NumRequeues(r.req))
		}
		return retryQuietly, nil
	}

	r.countReconcile(err)
	if err != nil {
		result, err = r.handleError(ctx, err)
	}
	// A requeue keeps the key's priority by default. One that the reconciler asked for must not wait behind
	// initial lists only because the key came from one.
	if result.RequeueAfter > 0 && result.Priority == nil {
		result.Priority = new(normalPriority)
	}
	return result, err
}

func (r *reconciliation) handleError(ctx context.Context, err error) (reconcile.Result, error) {
	log := logr.FromContextOrDiscard(ctx)
	failure := status.Classify(err)
	err = fmt.Errorf("%w (reference %s)", err, r.logReference())

	if failure.Class == status.Waiting {
		log.V(1).Info("Waiting", "reason", failure.Reason, "message", failure.Message)
		return r.resultForWaiting(failure), nil
	}
	if failure.Class == status.Stalled {
		if errors.Is(err, reconcile.TerminalError(nil)) {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	if failure.After > 0 {
		// controller-runtime ignores RequeueAfter if there is an error, so the error is logged here.
		log.Error(err, "Reconciler error")
		return reconcile.Result{RequeueAfter: failure.After}, nil
	}
	if r.isOutage(err) {
		// The queue keeps the earlier of this delay and the backoff that the error causes.
		r.controller.queue.AddAfter(r.req, transport.OutageRetryDelay())
	}
	return reconcile.Result{}, err
}

func (r *reconciliation) resultForWaiting(failure *status.Error) reconcile.Result {
	if blocker := r.applySet.Blocker(); blocker != nil && blocker.Reason == failure.Reason {
		return r.waitForBlocker(blocker)
	}
	if failure.Backoff {
		return retryQuietly
	}
	return reconcile.Result{RequeueAfter: failure.After}
}

// isOutage reports whether err comes from kcp or a backend being down. The reconciler may have a client of its own
// for kcp, whose requests are not traced, so a failing watch counts as evidence too.
func (r *reconciliation) isOutage(err error) bool {
	watchIsDown := apierror.IsOutage(r.informer.Err())
	return r.trace.IsOutage(err) || (watchIsDown && apierror.IsOutage(err))
}

// isAborted reports whether the reconcile was cut short because the controller has stopped, the Lease is
// lost or the tenant is disengaged. Its error then says nothing about the object.
func (r *reconciliation) isAborted(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) || r.tenant.Lifetime.Ended()
}

// isExpectedConflict reports whether err comes from writing a stale copy, and should be retried quietly.
func (r *reconciliation) isExpectedConflict(err error) bool {
	if err == nil {
		return false
	}
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		return false
	}
	hasMessageForTenant := status.Classify(err).Message != ""
	return !hasMessageForTenant && r.controller.queue.NumRequeues(r.req) < maxQuietConflicts
}

// logReference returns the ID that links a condition's message to the log line with the cause. It changes
// only with the object's generation, so that retries write no new status.
func (r *reconciliation) logReference() string {
	var identity []byte
	if r.stored != nil {
		identity = fmt.Append(nil, r.controller.Name, r.stored.GetUID(), r.stored.GetGeneration())
	} else {
		identity = fmt.Append(nil, r.controller.Name, r.req)
	}
	digest := sha256.Sum256(identity)
	return hex.EncodeToString(digest[:4])
}
