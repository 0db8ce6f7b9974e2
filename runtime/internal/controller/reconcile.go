package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

var errPanicked = errors.New("panic")

// A reconciliation is one reconcile of one object.
type reconciliation struct {
	*tenantSubscription
	req request
	// stored is the object as the server has it, as far as is known. It is shared and must not be modified.
	// It is nil if the object does not exist.
	stored   client.Object
	applySet children.ApplySet
	// backends are those that may have the object's children. placedIn is the one that the Placement has chosen.
	backends []children.Backend
	placedIn string
	trace    transport.Trace
	// yielded is set if the reconcile was cancelled because a write hung while other tenants needed the worker.
	yielded atomic.Bool
	// fight is set while the object is in one. fightGoesOn is set once this reconcile has repeated the contested write.
	fight       *fight
	fightGoesOn bool
	// isConfirmedLive is set once checkNotDeleted has passed.
	isConfirmedLive atomic.Bool
}

// Reconcile implements reconcile.TypedReconciler.
func (c *controller) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	if c.Hold != nil && c.Hold.Wait(ctx) {
		// The wait has used up some of the reconcile's time, so it starts again.
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := c.addInFlight(req, cancel)
	defer c.removeInFlight(req)
	if s == nil || s.tenant.Lifetime.Ended() {
		return reconcile.Result{}, nil
	}
	permit := s.tenant.Fence.BeginWork(ctx, cancel)
	if permit == nil {
		return reconcile.Result{}, nil
	}
	defer permit.Release()

	r := &reconciliation{
		tenantSubscription: s,
		req:                req,
		backends:           c.allBackends(),
		applySet: children.ApplySet{
			Controller:   c.Name,
			ChildLabel:   c.ChildLabel,
			AnyNamespace: c.AnyNamespace,
			Schemas:      c.ChildSchemas,
			NoOpPatches:  c.noOpPatches,
		},
	}
	r.trace.WriteHangs = func() {
		if c.queue.NoteHanging(req) {
			r.yielded.Store(true)
			cancel()
		}
	}
	if c.Tracer != nil {
		return r.runInSpan(ctx)
	}
	result, err := r.run(transport.WithTrace(ctx, &r.trace))
	return r.toQueueResult(ctx, result, err)
}

func (r *reconciliation) run(ctx context.Context) (reconcile.Result, error) {
	c := r.controller
	if r.tenant.IsPaused() {
		return reconcile.Result{}, r.reportPause(ctx)
	}
	if r.reconciler != nil {
		return r.runTenantReconciler(ctx)
	}
	// The cache is read before the tombstones. It adds a tombstone while it removes the object, so in this
	// order a deletion cannot slip between the two.
	cached, decodeErr := r.informer.GetLatest(r.cacheKey())
	if c.Deleted != nil {
		if err := r.notifyDeleted(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	if decodeErr != nil {
		return reconcile.Result{}, r.reportUndecodable(ctx, decodeErr)
	}

	if delay := r.untilSchemaArrives(cached.Object); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	if err := r.readStored(ctx, cached); err != nil {
		return reconcile.Result{}, err
	}
	if delay := r.untilFightAllows(); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	r.applySet.WasBlocked = c.blocked.remove(r.req)
	if r.stored == nil {
		return r.handleMissingObject(ctx)
	}
	if c.Placement != nil {
		done, err := c.Placement.Placer.KeepRecord(r.backendOwner())
		if err != nil {
			return reconcile.Result{}, err
		}
		defer done()
	}
	switch {
	case r.isDeleting():
		return r.runFinalizer(ctx)
	case r.hasOutdatedSchema():
		return r.callAndWriteStatus(ctx, reportOutdatedSchema)
	default:
		result, err := r.runReconciler(ctx)
		r.settleFight(err)
		return result, err
	}
}

// handleMissingObject frees what an object that is gone has taken up.
func (r *reconciliation) handleMissingObject(ctx context.Context) (reconcile.Result, error) {
	limitErr := r.checkLimit(ctx)
	result, err := r.handleOrphanedChildren(ctx)
	if err == nil && !wantsRequeue(result) {
		result, err = r.releasePlacement(ctx)
	}
	return result, cmp.Or(err, limitErr)
}

// report shows an error in the object's status, as if the user's function had returned it.
func (r *reconciliation) report(ctx context.Context, err error) (reconcile.Result, error) {
	return r.callAndWriteStatus(ctx, func(context.Context, Call) (reconcile.Result, error) { return reconcile.Result{}, err })
}

// runReconciler handles an object that exists and is not being deleted.
func (r *reconciliation) runReconciler(ctx context.Context) (reconcile.Result, error) {
	if err := r.checkLimit(ctx); err != nil {
		return r.report(ctx, err)
	}
	if err := r.place(ctx); err != nil {
		return r.report(ctx, err)
	}
	if r.controller.UsesFinalizer() && !r.hasFinalizer() {
		otherWriter := r.otherWriterOfObject(ctx, finalizerTarget)
		if err := r.patchFinalizers(ctx, controllerutil.AddFinalizer); err != nil {
			return reconcile.Result{}, err
		}
		// Without the finalizer, nothing would clean up what the reconciler creates.
		if !r.hasFinalizer() {
			return reconcile.Result{}, nil
		}
		r.noteWrite(ctx, write{target: finalizerTarget, digest: string(r.stored.GetUID()), otherWriter: otherWriter})
	}
	return r.callAndWriteStatus(ctx, r.reconcileAndPrune)
}

func (r *reconciliation) reconcileAndPrune(ctx context.Context, call Call) (reconcile.Result, error) {
	if err := r.releaseHeldChildren(ctx); err != nil {
		return reconcile.Result{}, err
	}
	result, err := r.controller.Spec.Reconcile(ctx, call)
	r.noteChildWrites(ctx)
	if err != nil || !r.controller.Prune {
		return result, err
	}
	// A reconciler that ran out of time may not have applied all the children that it wants.
	if err := ctx.Err(); err != nil {
		return result, err
	}
	return result, r.prune(ctx)
}

// runFinalizer handles an object that is being deleted.
func (r *reconciliation) runFinalizer(ctx context.Context) (reconcile.Result, error) {
	if !r.controller.UsesFinalizer() || !r.hasFinalizer() {
		return reconcile.Result{}, nil
	}
	if err := r.findPlacement(ctx); err != nil {
		return r.report(ctx, err)
	}
	hasSuccessor, err := r.holdSuccessorsChildren(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if hasSuccessor {
		return reconcile.Result{}, r.patchFinalizers(ctx, controllerutil.RemoveFinalizer)
	}

	result, err := r.callAndWriteStatus(ctx, r.finalizeAndDeleteChildren)
	if err != nil || wantsRequeue(result) {
		return result, err
	}
	return result, r.patchFinalizers(ctx, controllerutil.RemoveFinalizer)
}

func (r *reconciliation) finalizeAndDeleteChildren(ctx context.Context, call Call) (reconcile.Result, error) {
	if finalize := r.controller.Finalize; finalize != nil {
		result, err := finalize(ctx, call)
		if err != nil || wantsRequeue(result) {
			return result, err
		}
	}
	if err := r.deleteBackendChildren(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.deleteChildrenOutsideNamespace(ctx)
}

// callAndWriteStatus calls f with a copy of the object, and then stores the status that f has left in it.
func (r *reconciliation) callAndWriteStatus(ctx context.Context, f Func) (reconcile.Result, error) {
	obj := deepCopy(r.stored)
	if r.controller.ManageReady {
		r.controller.ready.ClearPreviousReady(obj)
	}
	defer r.reportPanic(ctx)

	result, err := f(ctx, r.newCall(obj))
	if r.isAborted(ctx) {
		return result, cmp.Or(err, ctx.Err(), r.tenant.Err())
	}
	err = r.attributeToTenant(err)
	if r.isExpectedConflict(err) {
		return result, err
	}

	writeErr := r.writeStatus(ctx, obj, result, err)
	if writeErr == nil {
		return result, err
	}
	// A failed status write must be retried, even if the reconcile itself would not be. The retry gives the
	// same Waiting or Stalled error again, which is stored then.
	if err == nil || status.Classify(err).Class != status.Retry {
		return result, writeErr
	}
	return result, &status.Error{Class: status.Retry, Message: err.Error(), Cause: writeErr}
}

// reportPanic shows a panic of the user's function in the Ready condition, and then panics again, so that
// controller-runtime logs it with its stack and counts it. It must be deferred directly.
func (r *reconciliation) reportPanic(ctx context.Context) {
	cause := recover()
	if cause == nil {
		return
	}
	r.countReconcile(errPanicked)
	// The user's copy may be half modified, so the status is written from a new one.
	writeErr := r.writeStatus(ctx, deepCopy(r.stored), reconcile.Result{}, errPanicked)
	panic(fmt.Sprintf("%v (reference %s)", errors.Join(fmt.Errorf("%v", cause), writeErr), r.logReference()))
}

func (r *reconciliation) newCall(obj client.Object) Call {
	call := Call{Tenant: r.tenant, Object: obj, ApplySet: &r.applySet, Owns: r.controller.Owns}
	if len(r.backends) > 0 {
		call.Owner = r.backendOwner()
		call.Backends = r.backends
		call.PlacedIn = r.placedIn
		call.CheckOwner = r.checkNotDeleted
	}
	return call
}

func (r *reconciliation) cacheKey() cache.Key {
	return cache.Key{Cluster: r.tenant.Cluster, ObjectKey: r.req.NamespacedName}
}

func (r *reconciliation) isDeleting() bool { return r.stored.GetDeletionTimestamp() != nil }

func (r *reconciliation) hasFinalizer() bool {
	return controllerutil.ContainsFinalizer(r.stored, r.controller.Finalizer)
}

func wantsRequeue(result reconcile.Result) bool {
	return result.RequeueAfter > 0 || result.Requeue //nolint:staticcheck // Requeue is deprecated, but reconcilers still use it.
}

func deepCopy(obj client.Object) client.Object {
	duplicate, _ := obj.DeepCopyObject().(client.Object)
	return duplicate
}
