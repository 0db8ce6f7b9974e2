package children

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// KeepAnnotation exempts a child from pruning.
const KeepAnnotation = "bindery.dev/keep"

// controllerIndex is the name of the cache index on the UID in a child's controller reference.
const controllerIndex = "bindery.dev/controller"

var noLongerApplied = deletion.Evidence{Reason: "Pruned", Message: "a reconcile of its owner succeeded without applying it"}

// PruneInWorkspace deletes the owner's children of one kind, in its tenant's workspace, that this
// controller applied in an earlier reconcile and not in this one.
func (s *ApplySet) PruneInWorkspace(ctx context.Context, t *tenant.Tenant, owner metav1.Object, kind cache.Kind) error {
	informer, err := t.Endpoint.Informers.GetOrStart(kind)
	if err != nil {
		return err
	}
	// Until an unbound foreign kind has been listed, there is nothing to prune, and its first list will
	// enqueue the owners of the children that it finds. A later list would not, so later 404s do not skip.
	if !informer.HasListed() && informer.IsUnboundForeignKind() {
		return nil
	}
	if err := informer.WaitUntilReadable(ctx); err != nil {
		return err
	}
	owned := informer.ByIndex(t.Cluster, controllerIndex, string(owner.GetUID()), controllerUID)
	return s.prune(ctx, tenantclient.New(t), "", kind.GroupKind(), owned)
}

// PruneInBackend is like PruneInWorkspace, for all kinds that the controller has in a backend.
func (s *ApplySet) PruneInBackend(ctx context.Context, backend Backend, owner Owner) error {
	// An informer that has yet to list is empty. Its first list enqueues the owners of the children that it finds.
	for _, informer := range backend.informers {
		owned := slices.DeleteFunc(cachedChildrenOf(informer, owner), hasInheritedOwner)
		if err := s.prune(ctx, backend.liveClient(), backend.Name, informer.Kind.GroupKind(), owned); err != nil {
			return err
		}
	}
	return nil
}

func (s *ApplySet) prune(ctx context.Context, c client.Client, backend string, kind schema.GroupKind, owned []client.Object) error {
	for _, cached := range owned {
		if !s.isPrunable(backend, kind, cached) {
			continue
		}
		child, _ := cached.DeepCopyObject().(client.Object)
		// The cache may not show yet that somebody has just marked the child to be kept.
		if err := deletion.Delete(ctx, c, child, noLongerApplied, deletion.IfUnchanged(child)); err != nil {
			return fmt.Errorf("pruning %s %q: %w", kind.Kind, child.GetName(), err)
		}
	}
	return nil
}

// isPrunable reports whether this controller applied a child earlier and no longer wants it.
func (s *ApplySet) isPrunable(backend string, kind schema.GroupKind, child client.Object) bool {
	annotations := child.GetAnnotations()
	if _, keep := annotations[KeepAnnotation]; keep {
		return false
	}
	if annotations[RecordKey(s.Controller)] == "" {
		return false // Another controller of the same owner applied it.
	}
	return !s.wasApplied(childKey{backend: backend, kind: kind, ObjectKey: client.ObjectKeyFromObject(child)})
}

func controllerUID(obj client.Object) []string {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return []string{string(ref.UID)}
	}
	return nil
}
