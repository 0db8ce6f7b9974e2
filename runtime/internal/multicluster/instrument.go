package multicluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// standbyRequeuePeriod is how often a standby requeues a request for the provider workspace. Unlike a
// tenant's events, those of the provider workspace are not replayed after a failover.
const standbyRequeuePeriod = 2 * time.Second

// pausedRequeuePeriod is how often a request is requeued while its tenant is paused.
const pausedRequeuePeriod = 5 * time.Second

var errYielded = errors.New("a write hangs, and other tenants need the worker")

type requestQueue = workqueue.TypedRateLimitingInterface[mcreconcile.Request]

// instrument adds two things to a controller: the tenant in its log lines, and the tenant's fence in front
// of its reconciler. It also makes the engager ready when the controller starts.
func (e *engager) instrument(controller mccontroller.Controller) {
	e.log = controller.GetLogger()
	fenced := &fencedReconciler{table: e.coordinator.Table, global: e.coordinator.Global}

	fields, err := fieldsOf(controller)
	if err != nil {
		// This is the user's own type, since CheckInstrumentable has refused a changed upstream type.
		telemetry.Warn(e.log, "The controller is not multicluster-runtime's own type, so its reconciles are not drained "+
			"at shutdown and its log lines do not name the workspace. Writes without the Lease are still refused",
			"type", fmt.Sprintf("%T", controller))
	} else {
		*fields.logConstructor = withTenant(*fields.logConstructor, e.coordinator.Table)
		fenced.next = *fields.reconciler
		*fields.reconciler = fenced
	}

	// If a source fails while its controller is starting, the whole manager stops. If it fails later, Engage
	// returns the error. So no tenant is engaged until this first source shows that the start is under way.
	onStart := func(_ context.Context, started requestQueue) error {
		fenced.queue = started
		close(e.ready)
		return nil
	}
	if err := controller.Watch(source.TypedFunc[mcreconcile.Request](onStart)); err != nil {
		close(e.ready)
	}
}

func withTenant(next logConstructor, table *tenant.Table) logConstructor {
	return func(req *mcreconcile.Request) logr.Logger {
		if req == nil {
			return next(nil)
		}
		return tenant.RequestLogger(next(req), table.Get(req.ClusterName), *req)
	}
}

// A fencedReconciler calls the user's reconciler only while this replica holds the cluster's Lease.
type fencedReconciler struct {
	next   mcreconcile.Reconciler
	table  *tenant.Table
	global *election.Fence
	// queue is the controller's own. It is set when the controller starts.
	queue requestQueue
}

func (r *fencedReconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (result reconcile.Result, err error) {
	fence := r.global
	if t := r.table.Get(req.ClusterName); t != nil {
		if t.IsPaused() {
			return reconcile.Result{RequeueAfter: pausedRequeuePeriod}, nil
		}
		fence = t.Fence
	}
	var trace transport.Trace
	ran := fence.RunIfOpen(ctx, func(ctx context.Context) {
		result, err = r.reconcileOrYield(ctx, req, &trace)
		if lostLease := ctx.Err() != nil && !fence.IsOpen(); lostLease {
			result, err = reconcile.Result{}, nil
		}
	})

	inProviderWorkspace := req.ClusterName == ""
	isStandby := !ran || !fence.IsOpen()
	if inProviderWorkspace && isStandby {
		result.RequeueAfter = standbyRequeuePeriod
	}
	if r.queue != nil && trace.IsOutage(err) {
		r.queue.AddAfter(req, transport.OutageRetryDelay())
	}
	return result, err
}

// reconcileOrYield calls the user's reconciler. With the fair queue, it gives up a write that hangs if other tenants
// need the worker.
func (r *fencedReconciler) reconcileOrYield(ctx context.Context, req mcreconcile.Request, trace *transport.Trace) (reconcile.Result, error) {
	ctx = transport.WithTrace(ctx, trace)
	fair, isFair := r.queue.(*queue.Queue[mcreconcile.Request])
	if !isFair {
		return r.next.Reconcile(ctx, req)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	trace.WriteHangs = func() {
		if fair.NoteHanging(req) {
			cancel(errYielded)
		}
	}
	result, err := r.next.Reconcile(ctx, req)
	if errors.Is(context.Cause(ctx), errYielded) {
		return reconcile.Result{Requeue: true}, nil // This retries with backoff, and logs nothing.
	}
	return result, err
}
