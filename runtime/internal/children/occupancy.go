package children

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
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
	// A proxy or a wrong address can answer 404 for every kind. Only a backend that lists its namespaces is believed.
	if _, err := b.HasNamespaceOf(ctx, owner); err != nil {
		return false, err
	}
	for _, informer := range childInformers(b.Cluster.Endpoint.Informers) {
		if hasChildren, err := b.hasLiveChildren(ctx, informer, owner); hasChildren || err != nil {
			return hasChildren, err
		}
	}
	return b.HasCachedChildrenOfNamespace(owner), nil
}

// hasLiveChildren is HasChildrenOfNamespace for the kind of one informer.
func (b Backend) hasLiveChildren(ctx context.Context, informer *cache.Informer, owner Owner) (bool, error) {
	err := informer.WaitUntilReadable(ctx)
	seemsUnserved := errors.Is(informer.Err(), cache.ErrNotServed)
	if !seemsUnserved && (err != nil || !informer.Namespaced()) {
		return false, err
	}

	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(informer.Kind.GroupVersionKind)
	// The endpoint's own client passes on the 404 for a kind that is not served.
	err = b.Cluster.Endpoint.Client.List(ctx, list, client.InNamespace(owner.BackendNamespace()), client.HasLabels{ownerKey})
	if seemsUnserved && (meta.IsNoMatchError(err) || apierrors.IsNotFound(err)) {
		return false, nil
	}
	return slices.ContainsFunc(list.Items, func(child metav1.PartialObjectMetadata) bool {
		return owner.sharesNamespaceWithOwnerOf(&child)
	}), err
}

func (o Owner) sharesNamespaceWithOwnerOf(child client.Object) bool {
	other, ok := OwnerOf(child)
	isChildOfAnObject := ok && !other.IsNamespace() && !hasInheritedOwner(child)
	return isChildOfAnObject && other.BackendTenant == o.BackendTenant && other.Namespace == o.Namespace
}
