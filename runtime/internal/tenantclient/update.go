package tenantclient

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// inPlaceOfUpdate returns the changes that the caller has made to a cached
// object, if that may lack fields of a new schema. An update would erase those.
func (c liveClient) inPlaceOfUpdate(obj client.Object) client.Patch {
	informers := c.tenant.Endpoint.Informers
	if !informers.SchemaChanging() {
		return nil
	}
	kind, err := cache.KindOf(obj, c.Scheme())
	if err != nil {
		return nil
	}
	shown := informers.CachedBeforeSchemaChange(kind, cache.Key{Cluster: c.tenant.Cluster, ObjectKey: client.ObjectKeyFromObject(obj)}, obj.GetResourceVersion())
	if shown == nil {
		return nil
	}
	base, _ := shown.DeepCopyObject().(client.Object)
	base.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	return client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{})
}

func patchOptions(o *client.UpdateOptions) *client.PatchOptions {
	return &client.PatchOptions{DryRun: o.DryRun, FieldManager: o.FieldManager, FieldValidation: o.FieldValidation}
}
