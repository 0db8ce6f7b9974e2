package controller

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// This file keeps a reconciler from seeing an object through an outdated schema, which would hide its new
// fields and their defaults.

// outdatedSchemaRecheck is how soon an object of a tenant with an outdated schema is looked at again. A change of
// the tenant's binding enqueues it sooner, but a rollback of the export does not.
const outdatedSchemaRecheck = 30 * time.Second

func (r *reconciliation) hasOutdatedSchema() bool {
	current := r.informer.ExportSchema()
	return current != "" && r.tenant.Grants().HasOutdatedSchema(current)
}

// untilSchemaArrives returns how long to put a reconcile off because kcp is moving the tenant to a new schema.
// It returns 0 for a tenant that is stuck, whose objects get a condition, and for an object that is being deleted.
func (r *reconciliation) untilSchemaArrives(cached client.Object) time.Duration {
	if cached == nil || cached.GetDeletionTimestamp() != nil {
		return 0
	}
	if r.hasOutdatedSchema() && !r.tenant.Grants().NamingConflict {
		return outdatedSchemaRecheck
	}
	return r.tenant.UntilSchemasServed()
}

// readStored sets r.stored. It asks the server if the cache has only the object's metadata, or if kcp may have served
// the cached object with another schema than the tenant's.
func (r *reconciliation) readStored(ctx context.Context, cached cache.Item) error {
	needsLiveRead := cached.Object != nil && (cached.IsPartial || r.informer.MayHaveWrongSchema())
	if !needsLiveRead {
		r.stored = r.controller.writes.latest(r.req, cached.Object)
		return nil
	}
	live, err := tenantclient.GetWhole(ctx, r.tenant, r.informer, r.req.NamespacedName)
	r.stored = live
	return client.IgnoreNotFound(err)
}

// reportOutdatedSchema takes the place of the user's Reconcile for a tenant that is stuck on an old schema.
func reportOutdatedSchema(context.Context, Call) (reconcile.Result, error) {
	return reconcile.Result{}, &status.Error{
		Class:  status.Waiting,
		Reason: "SchemaOutdated",
		Message: "This workspace cannot get the current version of the API, because another API here has one of its names. " +
			"The APIBinding's conditions say which. The object is left as it is until that is resolved.",
		After: outdatedSchemaRecheck,
	}
}
