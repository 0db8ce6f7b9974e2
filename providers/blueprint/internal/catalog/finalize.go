package catalog

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// finalize waits until no tenant has an instance, and then deletes the Blueprint's revisions.
// It keeps the APIExport: tenants may still create objects, and those are stored under the export's identity.
func (r reconciler) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	_, owned, err := findExport(ctx, req)
	if err != nil {
		return reconcile.Result{}, err
	}

	wasPublished := req.Object.Status.Version != ""
	if wasPublished && !owned {
		return reconcile.Result{}, offering.Unavailable(fmt.Errorf(
			"the deletion waits, because the instances cannot be counted without the export and its label %s; "+
				"restore those, or remove this Blueprint's finalizer", v1alpha1.BlueprintLabel))
	}
	if owned {
		if err := r.checkNoInstances(ctx, req.Object.Name); err != nil {
			return reconcile.Result{}, err
		}
		if err := r.checkNoOrphans(ctx, req); err != nil {
			return reconcile.Result{}, err
		}
	}

	if err := r.storeOf(req.Object).DeleteAll(ctx, req.Client, req.APIReader); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, deleteRevisions(ctx, req)
}

func deleteRevisions(ctx context.Context, req request) error {
	revisions, err := revisionsOf(ctx, req.APIReader, req.Object.Name)
	if err != nil {
		return err
	}
	evidence := runtime.Evidence{Reason: "BlueprintDeleted", Message: "its Blueprint is being deleted, and no tenant has an instance"}
	for _, revision := range revisions {
		if err := runtime.Delete(ctx, collectionDeleter{req.Client}, &revision, evidence); err != nil {
			return err
		}
	}
	return nil
}

// A collectionDeleter deletes an object as a collection of one, since the provider's RBAC has only deletecollection.
type collectionDeleter struct{ client.Client }

func (c collectionDeleter) Delete(ctx context.Context, obj client.Object, _ ...client.DeleteOption) error {
	byName := client.MatchingFields{"metadata.name": obj.GetName()}
	return c.DeleteAllOf(ctx, obj, byName, client.MatchingLabels(obj.GetLabels()))
}

// checkNoInstances returns nil only if a live count shows that no tenant of the export has an instance.
func (r reconciler) checkNoInstances(ctx context.Context, export string) error {
	tenants, err := publish.Count(ctx, r.manager.ProviderConfig(), export)
	if err != nil {
		return offering.Unavailable(fmt.Errorf("the deletion waits, because the instances cannot be counted: %w", err))
	}

	instances := 0
	for _, tenant := range tenants {
		instances += tenant.Objects
	}
	if instances == 0 {
		return nil
	}
	message := fmt.Sprintf("The deletion waits until tenants have deleted their instances. Instances: %d. Tenants: %d.",
		instances, len(tenants))
	return runtime.WaitingError{Reason: "InstancesRemain", Message: message, After: 5 * time.Second}
}

// checkNoOrphans returns nil unless a backend holds the children of a lost instance. Only the Blueprint's revisions
// say which kinds those have, so they could be neither found nor deleted afterwards.
func (r reconciler) checkNoOrphans(ctx context.Context, req request) error {
	if len(r.manager.Backends()) == 0 {
		return nil
	}
	return offering.CheckNoOrphans(ctx, req.APIReader, r.manager.Namespace(), req.Object.Name, "")
}
