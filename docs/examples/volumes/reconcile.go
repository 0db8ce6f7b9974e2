package volumes

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/volumes/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Volume]

type reconciler struct{ cloud Cloud }

func (r reconciler) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	disk, err := r.diskOf(ctx, req)
	if err != nil {
		return reconcile.Result{}, err
	}
	if disk != nil {
		req.Object.Status.DiskID = disk.ID
		return reconcile.Result{}, nil
	}

	id, err := r.cloud.Create(ctx, Disk{Owner: ownerTag(req), SizeGiB: req.Object.Spec.SizeGiB})
	if err != nil {
		// The cloud's own message goes only to the log.
		return reconcile.Result{}, runtime.RetryError{Reason: "CloudFailed", Message: "The disk could not be created yet.", Err: err}
	}
	// Bindery stores this even if the tenant has meanwhile labelled or deleted the Volume.
	req.Object.Status.DiskID = id
	return reconcile.Result{}, nil
}

func (r reconciler) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	disk, err := r.diskOf(ctx, req)
	if err != nil || disk == nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.cloud.Delete(ctx, disk.ID)
}

// diskOf returns a Volume's disk, or nil.
func (r reconciler) diskOf(ctx context.Context, req request) (*Disk, error) {
	if id := req.Object.Status.DiskID; id != "" {
		disk, err := r.cloud.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		// A tenant can write another tenant's ID into its own status, so the ID alone proves nothing.
		if disk != nil && disk.Owner == ownerTag(req) {
			return disk, nil
		}
	}
	// The ID is missing if the process has ended between the create and the write of the status.
	return r.cloud.Find(ctx, ownerTag(req))
}

// ownerTag consists of what a tenant cannot choose. Two tenants can use the same namespace and name.
func ownerTag(req request) string {
	return req.Tenant.Cluster.String() + "/" + string(req.Object.UID)
}
