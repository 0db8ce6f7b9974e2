package children

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// This file finds out what a backend has of one namespace of a tenant, whichever controller has put it there.

// HasNamespaceOf asks the backend whether it has the counterpart of an owner's namespace.
func (b Backend) HasNamespaceOf(ctx context.Context, owner Owner) (bool, error) {
	namespaces, err := listNamespaces(ctx, b.liveClient(), client.MatchingFields{"metadata.name": owner.BackendNamespace()})
	return len(namespaces) > 0, err
}

// HasCachedChildrenOfNamespace reports whether the cache has a child of any object in the owner's namespace.
func (b Backend) HasCachedChildrenOfNamespace(owner Owner) bool {
	return slices.ContainsFunc(childInformers(b.Cluster.Endpoint.Informers), func(informer *cache.Informer) bool {
		ofTenant := informer.ByIndex(informer.SingleCluster, tenantKey, owner.BackendTenant.labelValue(), indexByTenant)
		return slices.ContainsFunc(ofTenant, owner.sharesNamespaceWithOwnerOf)
	})
}

// HasChildrenOfNamespace is HasCachedChildrenOfNamespace for a caller that acts on a no. It confirms that with live lists.
func (b Backend) HasChildrenOfNamespace(ctx context.Context, owner Owner) (bool, error) {
	for _, informer := range childInformers(b.Cluster.Endpoint.Informers) {
		err := informer.WaitUntilReadable(ctx)
		if errors.Is(informer.Err(), cache.ErrNotServed) {
			continue
		}
		if err != nil {
			return false, err
		}
		if !informer.Namespaced() {
			continue
		}

		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(informer.Kind.GroupVersionKind)
		if err := b.liveClient().List(ctx, list, client.InNamespace(owner.BackendNamespace()), client.HasLabels{ownerKey}); err != nil {
			return false, err
		}
		for i := range list.Items {
			if owner.sharesNamespaceWithOwnerOf(&list.Items[i]) {
				return true, nil
			}
		}
	}
	return b.HasCachedChildrenOfNamespace(owner), nil
}

func (o Owner) sharesNamespaceWithOwnerOf(child client.Object) bool {
	other, ok := OwnerOf(child)
	isChildOfAnObject := ok && !other.IsNamespace() && !hasInheritedOwner(child)
	return isChildOfAnObject && other.BackendTenant == o.BackendTenant && other.Namespace == o.Namespace
}
