package tenantclient

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// patchInsteadOfUpdate returns the patch to send in place of an update of obj, or nil if an update is safe.
//
// During a schema change, a cached object can lack the new fields, and updating it would erase them on
// the server. The patch has only what the caller has changed in its copy of the cached object.
func (c liveClient) patchInsteadOfUpdate(obj client.Object) client.Patch {
	informers := c.tenant.Endpoint.Informers
	if !informers.SchemaChanging() {
		return nil
	}
	kind, err := cache.KindOf(obj, c.Scheme())
	if err != nil {
		return nil // The update reports this error.
	}
	key := cache.Key{Cluster: c.tenant.Cluster, ObjectKey: client.ObjectKeyFromObject(obj)}
	cached := informers.PatchBase(kind, key, obj.GetResourceVersion())
	if cached == nil {
		return nil
	}

	base, _ := cached.DeepCopyObject().(client.Object)
	// The caller's copy may have an empty TypeMeta, which must not show up as a change.
	base.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

func toPatchOptions(o *client.UpdateOptions) *client.PatchOptions {
	return &client.PatchOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}
}
