package controller

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// maxStatusRetries limits the further attempts at one status, while somebody keeps changing the object's metadata.
const maxStatusRetries = 5

// retryStatusPatch sends a status again that has met a conflict, if only the object's metadata has changed.
// The status may hold something that the next reconcile cannot work out again, such as the ID of a cloud resource.
// The change of the metadata causes a reconcile of its own.
func (r *reconciliation) retryStatusPatch(ctx context.Context, obj client.Object, failed bool, conflict error) (client.Object, error) {
	// The finalizer is removed next, and Finalize must have seen every change by then.
	if r.isDeleting() {
		return nil, conflict
	}
	accessor := r.controller.Status
	for range maxStatusRetries {
		live := r.informer.NewObject()
		if err := tenantclient.APIReader(r.tenant).Get(ctx, r.req.NamespacedName, live); err != nil {
			return nil, conflict
		}
		if !differsOnlyInMetadata(accessor, r.stored, live) {
			return nil, conflict
		}

		obj.SetResourceVersion(live.GetResourceVersion())
		patch, err := accessor.Patch(r.stored, obj)
		if err != nil {
			return nil, err
		}
		answer, err := r.patchStatus(ctx, patch, live.GetResourceVersion(), failed)
		if !apierrors.IsConflict(err) {
			return answer, err
		}
	}
	return nil, conflict
}

// differsOnlyInMetadata reports whether two states of an object have the same spec and status. The server counts the
// changes of a spec in the generation, and also the start of a deletion. Some built-in kinds have no generation.
func differsOnlyInMetadata(accessor status.Accessor, before, after client.Object) bool {
	if before.GetUID() != after.GetUID() || before.GetGeneration() == 0 {
		return false
	}
	generation := before.GetGeneration()
	if before.GetDeletionTimestamp() == nil && after.GetDeletionTimestamp() != nil {
		generation++
	}
	statusChanges, err := accessor.Patch(before, after)
	return after.GetGeneration() == generation && err == nil && statusChanges == nil
}
