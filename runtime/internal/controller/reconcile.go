package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/router"
	"github.com/bindery-kcp/bindery/runtime/internal/scoped"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

// quietRaces is how often in a row a write may lose to another before that
// counts as a failure. A cache that is a moment behind makes it common.
const quietRaces = 5

// writeTimeout bounds each of the runtime's own writes.
const writeTimeout = 15 * time.Second

var (
	// retry asks for the backoff of an error without the report of one.
	retry = reconcile.Result{Requeue: true}

	errPanicked = errors.New("panic")
)

// A pass is one reconcile of one object.
type pass struct {
	*member
	key    request
	stored client.Object
}

// Reconcile implements reconcile.TypedReconciler.
func (c *controller) Reconcile(ctx context.Context, r request) (reconcile.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := c.enter(r, cancel)
	defer c.exit(r)
	if m == nil || m.tenant.Err() != nil {
		return reconcile.Result{}, nil
	}
	cached, unfit := m.objects.Read(router.Key{Cluster: m.tenant.Cluster, ObjectKey: r.NamespacedName})
	if unfit != nil {
		return reconcile.Result{}, m.reportUnfit(ctx, r.NamespacedName, unfit)
	}
	p := pass{member: m, key: r, stored: c.written.latest(r, cached)}
	if p.stored == nil {
		return reconcile.Result{}, nil
	}
	result, err := p.run(ctx)
	switch {
	case p.abandoned(ctx):
		return reconcile.Result{}, nil
	case p.raced(err):
		logr.FromContextOrDiscard(ctx).V(1).Info("Retrying after a write that lost a race", "err", err.Error())
		return retry, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("%w (reference %s)", err, p.reference())
	case result.RequeueAfter > 0 && result.Priority == nil:
		// A time that the reconciler asked for is not part of the initial list.
		result.Priority = new(0)
	}
	return result, nil
}

// abandoned is true once the manager, the controller or the tenant has stopped. What fails then is no failure.
func (p *pass) abandoned(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) || p.tenant.Err() != nil
}

func (p *pass) raced(err error) bool {
	return err != nil && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && p.controller.queue.NumRequeues(p.key) < quietRaces
}

// reference ties a condition to the log. It stays the same while the spec does, so that retries write nothing.
func (p *pass) reference() string {
	digest := sha256.Sum256(fmt.Append(nil, p.controller.Name, p.stored.GetUID(), p.stored.GetGeneration()))
	return hex.EncodeToString(digest[:4])
}

func (p *pass) run(ctx context.Context) (reconcile.Result, error) {
	c := p.controller
	held := c.Finalize != nil && controllerutil.ContainsFinalizer(p.stored, c.Finalizer)
	if p.stored.GetDeletionTimestamp() != nil {
		if !held {
			return reconcile.Result{}, nil
		}
		result, err := p.call(ctx, c.Finalize)
		if err == nil && finished(result) {
			err = p.editFinalizers(ctx, controllerutil.RemoveFinalizer)
		}
		return result, err
	}
	if c.Finalize != nil && !held {
		if err := p.editFinalizers(ctx, controllerutil.AddFinalizer); err != nil || !controllerutil.ContainsFinalizer(p.stored, c.Finalizer) {
			return reconcile.Result{}, err
		}
	}
	return p.call(ctx, c.Spec.Reconcile)
}

func finished(result reconcile.Result) bool {
	return result.RequeueAfter <= 0 && !result.Requeue //nolint:staticcheck // Reconcilers still use it.
}

// call runs the user's function on a copy, and stores the status that it leaves.
func (p *pass) call(ctx context.Context, f Func) (result reconcile.Result, err error) {
	obj := copyOf(p.stored)
	if p.controller.KeepReady {
		p.controller.keeper.Prepare(obj)
	}
	defer func() {
		if cause := recover(); cause != nil {
			// The copy may be half written, so only Ready is stored.
			storeErr := p.conclude(ctx, copyOf(p.stored), reconcile.Result{}, errPanicked)
			// controller-runtime recovers it again, logs it with its stack, and counts it.
			panic(fmt.Sprintf("%v (reference %s)", errors.Join(fmt.Errorf("%v", cause), storeErr), p.reference()))
		}
	}()
	result, err = f(ctx, p.tenant, obj)
	if p.abandoned(ctx) || p.raced(err) {
		return result, cmp.Or(err, ctx.Err(), p.tenant.Err())
	}
	switch storeErr := p.conclude(ctx, obj, result, err); {
	case storeErr == nil:
	case err == nil:
		err = storeErr
	default:
		// Neither is wrapped: the pair is retried, whatever either would have meant alone.
		err = fmt.Errorf("%s; %s", err.Error(), storeErr.Error())
	}
	return result, err
}

func (p *pass) conclude(ctx context.Context, obj client.Object, result reconcile.Result, failure error) error {
	c := p.controller
	deleting := p.stored.GetDeletionTimestamp() != nil
	if deleting && failure == nil && finished(result) && len(p.stored.GetFinalizers()) == 1 {
		return p.catchUp(ctx, obj) // The object is about to go, and its status with it.
	}
	untouched := c.KeepReady && c.keeper.Unstructured() && c.Shape.Equal(p.stored, obj)
	if c.KeepReady {
		if err := c.keeper.Settle(p.stored, obj, p.outcome(deleting, failure)); err != nil {
			return fmt.Errorf("setting the Ready condition: %w", err)
		}
	}
	patch, err := c.Shape.Patch(p.stored, obj)
	if err != nil {
		return fmt.Errorf("encoding the status: %w", err)
	}
	if patch == nil {
		return p.catchUp(ctx, obj)
	}
	return p.storeStatus(ctx, obj, patch, failure != nil, untouched)
}

// catchUp reads an object again that a finalizer has written itself. Its copy
// will not do for the next write: it may have finalizers that were never stored.
func (p *pass) catchUp(ctx context.Context, obj client.Object) error {
	if p.stored.GetDeletionTimestamp() == nil || obj.GetResourceVersion() == p.stored.GetResourceVersion() {
		return nil
	}
	live := p.objects.New()
	err := scoped.APIReader(p.tenant).Get(ctx, p.key.NamespacedName, live)
	if err == nil && live.GetResourceVersion() == obj.GetResourceVersion() {
		p.stored = live
	}
	return client.IgnoreNotFound(err)
}

func (p *pass) outcome(deleting bool, failure error) metav1.Condition {
	switch {
	case failure != nil:
		return status.Failed(p.reference())
	case deleting:
		return status.Finalizing
	}
	return status.Reconciled
}

func (p *pass) storeStatus(ctx context.Context, obj client.Object, patch client.Patch, failed, untouched bool) error {
	c, version := p.controller, obj.GetResourceVersion()
	ctx, cancel := p.writeContext(ctx)
	defer cancel()
	if failed {
		c.written.mute(p.key, version)
	}
	answer := copyOf(p.stored)
	err := scoped.Client(p.tenant).Status().Patch(ctx, answer, patch)
	if failed && (err != nil || answer.GetResourceVersion() == version) && !c.written.unmute(p.key) {
		c.queue.Add(p.key)
	}
	if apierrors.IsNotFound(err) {
		// Either the object is gone, or its kind has no /status.
		if err = scoped.APIReader(p.tenant).Get(ctx, p.key.NamespacedName, answer); err != nil || answer.GetUID() != p.stored.GetUID() {
			return client.IgnoreNotFound(err)
		}
		if c.keeper.Learn(nil); untouched {
			return nil
		}
		return fmt.Errorf("cannot store the status: %s has no status subresource; add one to its CRD", c.Kind)
	}
	if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	if c.KeepReady {
		c.keeper.Learn(answer)
	}
	p.wrote(answer, false)
	return nil
}

func (p *pass) editFinalizers(ctx context.Context, edit func(client.Object, string) bool) error {
	ctx, cancel := p.writeContext(ctx)
	defer cancel()
	answer := copyOf(p.stored)
	if !edit(answer, p.controller.Finalizer) {
		return nil
	}
	patch := client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{})
	if err := scoped.Client(p.tenant).Patch(ctx, answer, patch); apierrors.IsNotFound(err) {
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
func (p *pass) writeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil && !p.abandoned(ctx) {
		ctx = context.WithoutCancel(ctx)
	}
	return context.WithTimeout(ctx, writeTimeout)
}

func (p *pass) wrote(answer client.Object, final bool) {
	answer.GetObjectKind().SetGroupVersionKind(p.controller.Kind.GroupVersionKind)
	p.stored = answer
	p.controller.written.record(p.key, answer, final)
	// If the event was faster than the answer, nothing else would clear the record.
	p.controller.written.latest(p.key, p.objects.Get(router.Key{Cluster: p.tenant.Cluster, ObjectKey: p.key.NamespacedName}))
}

func copyOf(obj client.Object) client.Object {
	duplicate, _ := obj.DeepCopyObject().(client.Object)
	return duplicate
}
