package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// runOrdinaryReconciler calls a reconciler from NewReconciler, which reads and writes the object by itself.
func (r *reconciliation) runOrdinaryReconciler(ctx context.Context) (reconcile.Result, error) {
	r.stored = r.informer.Get(r.cacheKey())
	if delay := r.untilSchemaArrives(r.stored); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	// An object whose tenant is stuck on an old schema can still be finalized.
	if r.stored != nil && !r.isDeleting() && r.hasOutdatedSchema() {
		return reportOutdatedSchema(ctx, Call{})
	}

	hasReturned := false
	defer func() {
		if !hasReturned {
			r.countReconcile(errPanicked)
		}
	}()
	result, err := r.reconciler().Reconcile(ctx, r.req.Request)
	hasReturned = true
	return result, r.attributeToTenant(err)
}
