package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// writeTimeout limits each write that the runtime makes for an object: its status and its finalizer.
const writeTimeout = 15 * time.Second

// writeStatus stores the status of obj, which is the user's copy, with the conditions that follow from the
// user's result and error. If the reconcile has failed in a new way, it also records an Event.
func (r *reconciliation) writeStatus(ctx context.Context, obj client.Object, result reconcile.Result, reconcileErr error) error {
	if r.hasChildrenInDownBackend() {
		return r.writeOutcome(ctx, obj, status.BackendUnavailable, reconcileErr != nil)
	}
	if reconcileErr != nil {
		return r.writeFailure(ctx, obj, status.Classify(reconcileErr))
	}
	if r.fight != nil {
		contested := status.Outcome{Status: metav1.ConditionFalse, Reason: status.Contested, Message: r.fight.message}
		return r.writeOutcome(ctx, obj, contested, false)
	}
	if !r.isDeleting() {
		return r.writeSuccess(ctx, obj)
	}
	// If the last finalizer is about to be removed, the object and its status are about to disappear.
	if isLastFinalizer := len(r.stored.GetFinalizers()) == 1; isLastFinalizer && !wantsRequeue(result) {
		return r.refreshAfterUserWrite(ctx, obj)
	}
	return r.writeOutcome(ctx, obj, status.Finalizing, false)
}

func (r *reconciliation) writeSuccess(ctx context.Context, obj client.Object) error {
	c := r.controller
	wroteObject := obj.GetResourceVersion() != r.stored.GetResourceVersion()
	err := r.writeOutcome(ctx, obj, status.Reconciled, false)
	// After the reconciler's own write, Ready stays as it was until the next reconcile. A predicate may drop the
	// event that would cause that one.
	if wroteObject && c.ManageReady && len(c.Predicates) > 0 && !c.ready.ReadyMatches(obj, status.Reconciled) {
		r.recheckLater()
	}
	return err
}

func (r *reconciliation) writeFailure(ctx context.Context, obj client.Object, failure *status.Error) error {
	c := r.controller
	outcome := status.Failed(failure, r.logReference())
	alreadyShown := c.ManageReady && c.ready.ReadyMatches(r.stored, outcome)
	if err := r.writeOutcome(ctx, obj, outcome, true); err != nil {
		return err
	}
	if alreadyShown {
		return nil
	}
	eventType := corev1.EventTypeWarning
	if failure.Class == status.Waiting {
		eventType = corev1.EventTypeNormal
	}
	tenantclient.Recorder(r.tenant, c.Name).Event(r.stored, eventType, outcome.Reason, outcome.Message)
	return nil
}

// writeOutcome sets the conditions in obj, and patches the status if it differs from the stored one.
func (r *reconciliation) writeOutcome(ctx context.Context, obj client.Object, outcome status.Outcome, failed bool) error {
	c := r.controller
	// An unstructured kind may have no status at all. That is an error only if the user has set one.
	statusIsOptional := c.ManageReady && c.Status.IsUnstructured() && c.Status.Equal(r.stored, obj)
	if c.ManageReady {
		if err := c.ready.SetReady(r.stored, obj, outcome); err != nil {
			return fmt.Errorf("setting the Ready condition: %w", err)
		}
	}
	patch, err := c.Status.Patch(r.stored, obj)
	if err != nil {
		return fmt.Errorf("encoding the status: %w", err)
	}
	if patch == nil {
		return r.refreshAfterUserWrite(ctx, obj)
	}

	ctx, cancel := r.writeContext(ctx)
	defer cancel()
	otherWriter := r.otherWriterOfObject(ctx, statusTarget)
	answer, err := r.patchStatus(ctx, patch, obj.GetResourceVersion(), failed)
	if apierrors.IsConflict(err) {
		answer, err = r.retryStatusPatch(ctx, obj, failed, err)
	}
	if apierrors.IsNotFound(err) {
		return r.handleStatusNotFound(ctx, statusIsOptional)
	}
	if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	if c.ManageReady {
		c.ready.ObserveStored(answer)
	}
	if hasChanged := answer.GetResourceVersion() != obj.GetResourceVersion(); hasChanged && !r.isDeleting() {
		digest := string(obj.GetUID()) + digestOfStatusPatch(patch)
		r.noteWrite(ctx, write{target: statusTarget, digest: digest, otherWriter: otherWriter})
	}
	r.recordWrite(answer, false)
	return nil
}

// patchStatus sends a status patch for the object at resourceVersion, and returns the server's answer.
// After a failed reconcile, the write's own event is suppressed, since it would cut the backoff short.
func (r *reconciliation) patchStatus(ctx context.Context, patch client.Patch, resourceVersion string, failed bool) (client.Object, error) {
	c := r.controller
	if failed {
		c.writes.suppressNextEvent(r.req, resourceVersion)
	}
	answer := deepCopy(r.stored)
	err := tenantclient.New(r.tenant).Status().Patch(ctx, answer, patch)

	causedEvent := err == nil && answer.GetResourceVersion() != resourceVersion
	if failed && !causedEvent {
		// If an event has been suppressed anyway, it was someone else's change, and needs its reconcile.
		if alreadySuppressed := c.writes.cancelSuppression(r.req); alreadySuppressed {
			c.queue.Add(r.req)
		}
	}
	return answer, err
}

// handleStatusNotFound finds out why a status patch got a 404: either the object is gone, or its kind has
// no status subresource.
func (r *reconciliation) handleStatusNotFound(ctx context.Context, statusIsOptional bool) error {
	live := deepCopy(r.stored)
	if err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, live); err != nil {
		r.recheckLater()
		return client.IgnoreNotFound(err)
	}
	if wasRecreated := live.GetUID() != r.stored.GetUID(); wasRecreated {
		return nil
	}
	r.controller.ready.ObserveNoStatus()
	if statusIsOptional {
		return nil
	}
	return fmt.Errorf("cannot store the status: %s has no status subresource; add one to its CRD", r.controller.Kind)
}

// refreshAfterUserWrite reads the object again if the user's Finalize function has written it, so that
// removing the finalizer does not conflict. The user's copy cannot be used for that, because it may have
// been modified after the write.
func (r *reconciliation) refreshAfterUserWrite(ctx context.Context, obj client.Object) error {
	if !r.isDeleting() || obj.GetResourceVersion() == r.stored.GetResourceVersion() {
		return nil
	}
	live := r.informer.NewObject()
	if err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, live); err != nil {
		return client.IgnoreNotFound(err)
	}
	// If someone else has written since, the conflict is wanted: Finalize must see that change.
	if live.GetResourceVersion() == obj.GetResourceVersion() {
		r.stored = live
	}
	return nil
}

// patchFinalizers adds or removes the controller's finalizer. edit is controllerutil's function for that.
func (r *reconciliation) patchFinalizers(ctx context.Context, edit func(client.Object, string) (changed bool)) error {
	finalizer := r.controller.Finalizer
	answer := deepCopy(r.stored)
	if !edit(answer, finalizer) {
		return nil
	}
	ctx, cancel := r.writeContext(ctx)
	defer cancel()
	patch := client.MergeFromWithOptions(r.stored, client.MergeFromWithOptimisticLock{})
	err := tenantclient.New(r.tenant).Patch(ctx, answer, patch)
	if apierrors.IsNotFound(err) {
		r.recheckLater()
		return nil
	}
	if err != nil {
		return fmt.Errorf("writing the finalizer %s: %w", finalizer, err)
	}

	finalized := answer.GetDeletionTimestamp() != nil
	if finalized {
		// If removing the last finalizer deletes the object, the server answers with its state from before.
		controllerutil.RemoveFinalizer(answer, finalizer)
	}
	r.recordWrite(answer, finalized)
	return nil
}

// recheckLater reconciles the object again in a few seconds, even if no event comes. After a 404, that repeats the
// write if the object turns out to exist. If it really is gone, the cache will have dropped it by then.
func (r *reconciliation) recheckLater() {
	r.controller.queue.AddAfter(r.req, transport.OutageRetryDelay())
}

// writeContext returns the context for one write. It is usable after the reconcile has timed out, so that
// the timeout can be shown in the status.
func (r *reconciliation) writeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if timedOut := ctx.Err() != nil && !r.isAborted(ctx); timedOut {
		ctx = context.WithoutCancel(ctx)
	}
	return context.WithTimeout(ctx, writeTimeout)
}

// recordWrite makes the server's answer the current state, for this reconciliation and for later ones.
func (r *reconciliation) recordWrite(answer client.Object, finalized bool) {
	answer.GetObjectKind().SetGroupVersionKind(r.controller.Kind.GroupVersionKind)
	r.stored = answer
	r.controller.writes.record(r.req, answer, finalized)
	// If the watch event arrived before the answer, no later event would remove the entry.
	r.controller.writes.dropIfCached(r.req, r.informer.Get(r.cacheKey()))
}
