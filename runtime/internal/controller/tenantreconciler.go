package controller

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A tenantReconciler holds the result of NewReconciler for one tenant.
type tenantReconciler struct {
	mu   sync.Mutex
	made reconcile.Reconciler
}

// getOrMakeReconciler calls NewReconciler until that has returned one, so a panic there is retried as any other is.
func (s *tenantSubscription) getOrMakeReconciler() reconcile.Reconciler {
	s.reconciler.mu.Lock()
	defer s.reconciler.mu.Unlock()
	if s.reconciler.made == nil {
		s.reconciler.made = s.controller.NewReconciler(s.tenant)
	}
	return s.reconciler.made
}

// runTenantReconciler calls a reconciler from NewReconciler, which reads and writes the object by itself.
func (r *reconciliation) runTenantReconciler(ctx context.Context) (reconcile.Result, error) {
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
	result, err := r.getOrMakeReconciler().Reconcile(ctx, r.req.Request)
	hasReturned = true
	return result, r.attributeToTenant(err)
}
