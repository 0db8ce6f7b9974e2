package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// quietRaces is how often in a row a write may lose to another before that
// counts as a failure. A cache that is a moment behind makes it common.
const quietRaces = 5

var (
	// retry asks for the backoff of an error without the report of one.
	retry = reconcile.Result{Requeue: true}

	errPanicked = errors.New("panic")
)

// A pass is one reconcile of one object.
type reconciliation struct {
	*tenantSubscription
	key    request
	stored client.Object
	family children.ApplySet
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
	visit := m.tenant.Fence.BeginWork(ctx, cancel)
	if visit == nil {
		return reconcile.Result{}, nil
	}
	defer visit.Release()
	p := &reconciliation{tenantSubscription: m, key: r, family: children.ApplySet{Controller: c.Name, NoOpPatches: c.idle}}
	result, err := p.run(ctx)
	switch {
	case p.abandoned(ctx):
		return reconcile.Result{}, nil
	case p.raced(err):
		logr.FromContextOrDiscard(ctx).V(1).Info("Retrying after a write that lost a race", "err", err.Error())
		return retry, nil
	}
	if m.count(err); err != nil {
		result, err = p.failed(ctx, err)
	}
	if result.RequeueAfter > 0 && result.Priority == nil {
		// A time that the reconciler asked for is not part of the initial list.
		result.Priority = new(0)
	}
	return result, err
}

// failed turns an error into what makes controller-runtime log and requeue as its outcome says.
func (p *reconciliation) failed(ctx context.Context, err error) (reconcile.Result, error) {
	failure, log := status.Classify(err), logr.FromContextOrDiscard(ctx)
	err = fmt.Errorf("%w (reference %s)", err, p.reference())
	switch {
	case failure.Class == status.Waiting:
		log.V(1).Info("Waiting", "reason", failure.Reason, "message", failure.Message)
		return reconcile.Result{RequeueAfter: failure.After}, nil
	case failure.Class == status.Stalled && !errors.Is(err, reconcile.TerminalError(nil)):
		err = reconcile.TerminalError(err)
	case failure.After > 0:
		log.Error(err, "Reconciler error")
		return reconcile.Result{RequeueAfter: failure.After}, nil
	case failure.Class == status.Retry && apierror.IsOutage(err):
		p.controller.queue.AddAfter(p.key, transport.OutageRetryDelay())
	}
	return reconcile.Result{}, err
}

// abandoned is true once the manager, the controller or the tenant has stopped. What fails then is no failure.
func (p *reconciliation) abandoned(ctx context.Context) bool {
	return errors.Is(ctx.Err(), context.Canceled) || p.tenant.Err() != nil
}

func (p *reconciliation) raced(err error) bool {
	return err != nil && (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) &&
		status.Classify(err).Message == "" && p.controller.queue.NumRequeues(p.key) < quietRaces
}

// reference ties a condition to the log. It stays the same while the spec does, so that retries write nothing.
func (p *reconciliation) reference() string {
	text := fmt.Append(nil, p.controller.Name, p.key)
	if p.stored != nil {
		text = fmt.Append(nil, p.controller.Name, p.stored.GetUID(), p.stored.GetGeneration())
	}
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:4])
}

func (p *reconciliation) routerKey() cache.Key {
	return cache.Key{Cluster: p.tenant.Cluster, ObjectKey: p.key.NamespacedName}
}

func (p *reconciliation) run(ctx context.Context) (reconcile.Result, error) {
	c := p.controller
	cached, unfit := p.objects.GetLatest(p.routerKey())
	// The grave of an object that the cache no longer has is there by now.
	if c.Deleted != nil {
		if err := p.notifyDeleted(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	if unfit != nil {
		return reconcile.Result{}, p.reportUnfit(ctx, p.key.NamespacedName, unfit)
	}
	if p.stored = c.written.latest(p.key, cached); p.stored == nil {
		return p.removeOrphans(ctx)
	}
	held := c.UsesFinalizer() && controllerutil.ContainsFinalizer(p.stored, c.Finalizer)
	if p.stored.GetDeletionTimestamp() != nil {
		if !held {
			return reconcile.Result{}, nil
		}
		result, err := p.call(ctx, p.finalize)
		if err == nil && finished(result) {
			err = p.editFinalizers(ctx, controllerutil.RemoveFinalizer)
		}
		return result, err
	}
	if c.UsesFinalizer() && !held {
		if err := p.editFinalizers(ctx, controllerutil.AddFinalizer); err != nil || !controllerutil.ContainsFinalizer(p.stored, c.Finalizer) {
			return reconcile.Result{}, err
		}
	}
	return p.call(ctx, p.reconcile)
}

func (p *reconciliation) reconcile(ctx context.Context, call Call) (reconcile.Result, error) {
	result, err := p.controller.Spec.Reconcile(ctx, call)
	if err == nil && p.controller.Prune {
		// A reconciler that ran out of time may not have applied all that it wants.
		if err = ctx.Err(); err == nil {
			err = p.prune(ctx)
		}
	}
	return result, err
}

func (p *reconciliation) finalize(ctx context.Context, call Call) (reconcile.Result, error) {
	if p.controller.Finalize != nil {
		if result, err := p.controller.Finalize(ctx, call); err != nil || !finished(result) {
			return result, err
		}
	}
	return p.removeFromBackends(ctx)
}

func finished(result reconcile.Result) bool {
	return result.RequeueAfter <= 0 && !result.Requeue //nolint:staticcheck // Reconcilers still use it.
}

func (p *reconciliation) callOn(obj client.Object) Call {
	call := Call{Tenant: p.tenant, Object: obj, ApplySet: &p.family}
	if len(p.controller.Backends) > 0 {
		call.Owner, call.Backends = p.owner(), p.controller.Backends
	}
	return call
}

// call runs the user's function on a copy, and stores the status that it leaves.
func (p *reconciliation) call(ctx context.Context, f Func) (result reconcile.Result, err error) {
	obj := copyOf(p.stored)
	if p.controller.ManageReady {
		p.controller.keeper.ClearReconcilerReady(obj)
	}
	defer func() {
		if cause := recover(); cause != nil {
			p.count(errPanicked)
			// The copy may be half written, so only Ready is stored.
			storeErr := p.conclude(ctx, copyOf(p.stored), reconcile.Result{}, errPanicked)
			// controller-runtime recovers it again, logs it with its stack, and counts it.
			panic(fmt.Sprintf("%v (reference %s)", errors.Join(fmt.Errorf("%v", cause), storeErr), p.reference()))
		}
	}()
	result, err = f(ctx, p.callOn(obj))
	if p.abandoned(ctx) || p.raced(err) {
		return result, cmp.Or(err, ctx.Err(), p.tenant.Err())
	}
	switch storeErr := p.conclude(ctx, obj, result, err); {
	case storeErr == nil:
	case err == nil || status.Classify(err).Class != status.Retry:
		// The outcome comes again with the retry, and is stored then.
		err = storeErr
	default:
		err = &status.Error{Class: status.Retry, Message: err.Error(), Cause: storeErr}
	}
	return result, err
}

func copyOf(obj client.Object) client.Object {
	duplicate, _ := obj.DeepCopyObject().(client.Object)
	return duplicate
}
