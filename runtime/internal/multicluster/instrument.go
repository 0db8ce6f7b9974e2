package multicluster

import (
	"context"
	"reflect"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// standbyPeriod is how often a standby looks again at a request for the provider workspace, whose events are not replayed.
const standbyPeriod = 2 * time.Second

// adopt gives a controller what its builder has no hook for: the tenant in its log lines, and a gate before its reconciler.
func (e *engager) adopt(controller mccontroller.Controller) {
	e.log = controller.GetLogger()
	wrap(controller, "LogConstructor", func(plain func(*mcreconcile.Request) logr.Logger) func(*mcreconcile.Request) logr.Logger {
		return func(r *mcreconcile.Request) logr.Logger {
			if r == nil {
				return plain(r)
			}
			return tenant.RequestLogger(plain(r), e.Table.Get(r.ClusterName), *r)
		}
	})
	gated := &gatedReconciler{engager: e}
	wrap(controller, "Do", func(plain mcreconcile.Reconciler) mcreconcile.Reconciler {
		gated.plain = plain
		return gated
	})
	// A source that fails during a controller's start stops the whole manager,
	// while one that fails later is an error that Engage returns. So no tenant
	// is handed over until this first source shows that the start is under way.
	err := controller.Watch(source.TypedFunc[mcreconcile.Request](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[mcreconcile.Request]) error {
		gated.queue = queue
		close(e.started)
		return nil
	}))
	if err != nil {
		close(e.started)
	}
}

// wrap replaces a field of controller-runtime's controller. The field is exported, but its struct is not.
func wrap[T any](controller mccontroller.Controller, field string, with func(T) T) {
	v := reflect.ValueOf(controller)
	for _, name := range []string{"TypedController", field} {
		for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if v.Kind() != reflect.Struct {
			return
		}
		v = v.FieldByName(name)
	}
	if !v.CanSet() {
		return
	}
	if plain, ok := reflect.TypeAssert[T](v); ok {
		v.Set(reflect.ValueOf(with(plain)))
	}
}

type gatedReconciler struct {
	*engager
	plain mcreconcile.Reconciler
	queue workqueue.TypedRateLimitingInterface[mcreconcile.Request]
}

func (g *gatedReconciler) Reconcile(ctx context.Context, r mcreconcile.Request) (result reconcile.Result, err error) {
	behind := g.Global
	if t := g.Table.Get(r.ClusterName); t != nil {
		behind = t.Fence
	}
	ran := behind.RunIfOpen(ctx, func(ctx context.Context) {
		// What fails because the replica has lost the tenant is no failure.
		if result, err = g.plain.Reconcile(ctx, r); ctx.Err() != nil && !behind.IsOpen() {
			result, err = reconcile.Result{}, nil
		}
	})
	if r.ClusterName == "" && (!ran || !behind.IsOpen()) {
		result.RequeueAfter = standbyPeriod
	}
	if err != nil && g.queue != nil && apierror.IsOutage(err) {
		g.queue.AddAfter(r, transport.OutageRetryDelay())
	}
	return result, err
}
