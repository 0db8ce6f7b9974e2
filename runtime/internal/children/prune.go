package children

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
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

// controllerIndex is the name of the cache index on the UID of a child's WorkspaceOwner.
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

// DeleteOutsideNamespace deletes those of the owner's children of one kind, in its tenant's workspace, that the garbage
// collector would not. It returns the children that a live list still showed.
func DeleteOutsideNamespace(
	ctx context.Context, t *tenant.Tenant, owner metav1.Object, kind cache.Kind, evidence deletion.Evidence,
) (remaining []client.Object, err error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersionKind)
	var options []client.ListOption
	if kind.Labels != "" {
		options = append(options, client.HasLabels{kind.Labels})
	}
	err = tenantclient.APIReader(t).List(ctx, list, options...)
	// A claim that the tenant has not accepted, or a kind that it has not bound, must not block a deletion for good.
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	for i := range list.Items {
		child := &list.Items[i]
		if child.Namespace == owner.GetNamespace() || !IsChildOf(child, owner) {
			continue
		}
		child.SetGroupVersionKind(kind.GroupVersionKind)
		remaining = append(remaining, child)
		if err := deletion.Delete(ctx, tenantclient.New(t), child, evidence); err != nil {
			return nil, err
		}
	}
	return remaining, nil
}

// PruneInBackend is like PruneInWorkspace, for all kinds that the controller has in a backend.
func (s *ApplySet) PruneInBackend(ctx context.Context, backend Backend, owner Owner) error {
	// An informer that has yet to list is empty. Its first list enqueues the owners of the children that it finds.
	for _, informer := range backend.WithoutMissingKinds().informers {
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
	if owner, ok := WorkspaceOwnerOf(obj); ok {
		return []string{string(owner.UID)}
	}
	return nil
}
