package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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

// readStored sets r.stored. It asks the server if kcp may have served the cached object with another schema than
// the tenant's.
func (r *reconciliation) readStored(ctx context.Context, cached client.Object) error {
	if cached == nil || !r.informer.MayHaveWrongSchema() {
		r.stored = r.controller.writes.latest(r.req, cached)
		return nil
	}
	live := r.informer.NewObject()
	err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, live)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	live.GetObjectKind().SetGroupVersionKind(r.controller.Kind.GroupVersionKind)
	live.SetManagedFields(nil) // Cached objects have none either.
	r.stored = live
	return nil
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
