package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// writeTimeout bounds each of the runtime's own writes.
const writeTimeout = 15 * time.Second

// conclude stores the status of obj, with the conditions that follow from the reconcile.
func (p *reconciliation) conclude(ctx context.Context, obj client.Object, result reconcile.Result, err error) error {
	c, verdict := p.controller, status.Reconciled
	deleting := p.stored.GetDeletionTimestamp() != nil
	announce := func() {}
	switch {
	case err != nil:
		failure := status.Classify(err)
		if verdict = status.FailedCondition(failure, p.reference()); !c.ManageReady || !c.keeper.HasReady(p.stored, verdict) {
			eventType := map[bool]string{true: corev1.EventTypeNormal, false: corev1.EventTypeWarning}[failure.Class == status.Waiting]
			announce = func() {
				tenantclient.Recorder(p.tenant, c.Name).Event(p.stored, eventType, verdict.Reason, verdict.Message)
			}
		}
	case deleting && finished(result) && len(p.stored.GetFinalizers()) == 1:
		return p.catchUp(ctx, obj) // The object is about to go, and its status with it.
	case deleting:
		verdict = status.Finalizing
	}
	untouched := c.ManageReady && c.keeper.Unstructured() && c.Status.Equal(p.stored, obj)
	if c.ManageReady {
		if err := c.keeper.SetReady(p.stored, obj, verdict); err != nil {
			return fmt.Errorf("setting the Ready condition: %w", err)
		}
	}
	patch, storeErr := c.Status.Patch(p.stored, obj)
	switch {
	case storeErr != nil:
		return fmt.Errorf("encoding the status: %w", storeErr)
	case patch == nil:
		storeErr = p.catchUp(ctx, obj)
	default:
		storeErr = p.storeStatus(ctx, obj, patch, err != nil, untouched)
	}
	if storeErr == nil {
		announce()
	}
	return storeErr
}

// catchUp reads an object again that a finalizer has written itself. Its copy
// will not do for the next write: it may have finalizers that were never stored.
func (p *reconciliation) catchUp(ctx context.Context, obj client.Object) error {
	if p.stored.GetDeletionTimestamp() == nil || obj.GetResourceVersion() == p.stored.GetResourceVersion() {
		return nil
	}
	live := p.objects.New()
	err := tenantclient.APIReader(p.tenant).Get(ctx, p.key.NamespacedName, live)
	if err == nil && live.GetResourceVersion() == obj.GetResourceVersion() {
		p.stored = live
	}
	return client.IgnoreNotFound(err)
}

func (p *reconciliation) storeStatus(ctx context.Context, obj client.Object, patch client.Patch, failed, untouched bool) error {
	c, version := p.controller, obj.GetResourceVersion()
	ctx, cancel := p.writeContext(ctx)
	defer cancel()
	if failed {
		c.written.mute(p.key, version)
	}
	answer := copyOf(p.stored)
	err := tenantclient.New(p.tenant).Status().Patch(ctx, answer, patch)
	if failed && (err != nil || answer.GetResourceVersion() == version) && !c.written.unmute(p.key) {
		c.queue.Add(p.key)
	}
	if apierrors.IsNotFound(err) {
		// Either the object is gone, or its kind has no /status.
		if err = tenantclient.APIReader(p.tenant).Get(ctx, p.key.NamespacedName, answer); err != nil || answer.GetUID() != p.stored.GetUID() {
			return client.IgnoreNotFound(err)
		}
		if c.keeper.ObserveStored(nil); untouched {
			return nil
		}
		return fmt.Errorf("cannot store the status: %s has no status subresource; add one to its CRD", c.Kind)
	}
	if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	if c.ManageReady {
		c.keeper.ObserveStored(answer)
	}
	p.wrote(answer, false)
	return nil
}

func (p *reconciliation) editFinalizers(ctx context.Context, edit func(client.Object, string) bool) error {
	ctx, cancel := p.writeContext(ctx)
	defer cancel()
	answer := copyOf(p.stored)
	if !edit(answer, p.controller.Finalizer) {
		return nil
	}
	patch := client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})
	if err := tenantclient.New(p.tenant).Patch(ctx, answer, patch); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("writing the finalizer %s: %w", p.controller.Finalizer, err)
	}
	final := answer.GetDeletionTimestamp() != nil
	if final {
		// The answer to a write that deletes shows the object as it was before.
		controllerutil.RemoveFinalizer(answer, p.controller.Finalizer)
	}
	p.wrote(answer, final)
	return nil
}

// writeContext outlives the reconcile's timeout, so that running into it can be recorded.
func (p *reconciliation) writeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil && !p.abandoned(ctx) {
		ctx = context.WithoutCancel(ctx)
	}
	return context.WithTimeout(ctx, writeTimeout)
}

func (p *reconciliation) wrote(answer client.Object, final bool) {
	answer.GetObjectKind().SetGroupVersionKind(p.controller.Kind.GroupVersionKind)
	p.stored = answer
	p.controller.written.record(p.key, answer, final)
	// If the event was faster than the answer, nothing else would clear the record.
	p.controller.written.latest(p.key, p.objects.Get(p.routerKey()))
}
