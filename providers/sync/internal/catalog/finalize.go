package catalog

import (
	"context"
	"fmt"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// finalize waits until no tenant has an object, and no backend holds the copy of a lost one. The kind stays in its
// export: a tenant may create an object at any moment, and removing the kind would put that out of reach.
func (r reconciler) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	served := req.Object.Status.Served
	if served == nil {
		return reconcile.Result{}, nil
	}
	var published apisv1alpha1.APIResourceSchema
	if err := req.APIReader.Get(ctx, client.ObjectKey{Name: served.Schema}, &published); err != nil {
		return reconcile.Result{}, cannotCount(err)
	}

	resource := schema.GroupResource{Group: published.Spec.Group, Resource: published.Spec.Names.Plural}
	tenants, err := publish.CountResource(ctx, r.manager.ProviderConfig(), served.Spec.Export, resource)
	if err != nil {
		return reconcile.Result{}, cannotCount(err)
	}
	objects := 0
	for _, tenant := range tenants {
		objects += tenant.Objects
	}
	if objects > 0 {
		message := fmt.Sprintf("The deletion waits until tenants have deleted their objects. Objects: %d. Tenants: %d.", objects, len(tenants))
		return reconcile.Result{}, runtime.WaitingError{Reason: "ObjectsRemain", Message: message, After: 5 * time.Second}
	}

	kind := schema.GroupKind{Group: published.Spec.Group, Kind: published.Spec.Names.Kind}
	return reconcile.Result{}, offering.CheckNoOrphans(ctx, req.APIReader, r.manager.Namespace(), served.Spec.Export, kind.String())
}

func cannotCount(cause error) error {
	return offering.Unavailable(fmt.Errorf("the deletion waits, because the objects cannot be counted; "+
		"if the export or its schema is gone for good, remove this SyncedResource's finalizer: %w", cause))
}
