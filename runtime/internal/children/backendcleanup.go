package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

var (
	statefulSets = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	volumeClaims = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
)

// DeleteChildren deletes an owner's children, and returns those that a live list still showed. If appliedBy
// is set, it leaves out the children that only other controllers have applied.
func (b Backend) DeleteChildren(
	ctx context.Context, owner Owner, appliedBy string, evidence deletion.Evidence,
) (remaining []client.Object, err error) {
	// Only the cache knows of children in other namespaces. Without an answer from it, they would be left behind.
	for _, informer := range b.informers {
		if err := informer.WaitUntilReadable(ctx); errors.Is(err, listwatch.ErrPending) {
			return nil, err
		}
	}
	listed, err := b.listChildren(ctx, owner)
	if err != nil {
		return nil, err
	}
	for _, child := range listed {
		isForOtherController := appliedBy != "" && child.GetAnnotations()[RecordKey(appliedBy)] == ""
		if isForOtherController && b.watches(child.GetObjectKind().GroupVersionKind().GroupKind()) {
			continue
		}
		remaining = append(remaining, child)
		if err := deletion.Delete(ctx, b.liveClient(), child, evidence); err != nil {
			return nil, fmt.Errorf("backend %q: %w", b.Name, err)
		}
	}
	return remaining, nil
}

func (b Backend) watches(kind schema.GroupKind) bool {
	return slices.ContainsFunc(b.Kinds, func(watched cache.Kind) bool { return watched.GroupKind() == kind })
}

// listChildren returns the metadata of an owner's children, from live lists.
func (b Backend) listChildren(ctx context.Context, owner Owner) ([]client.Object, error) {
	var all []client.Object
	// A StatefulSet's volume claims are children if the provider has copied the owner's mark to them. They come
	// first: nothing watches them, so only their StatefulSet brings the owner back here after an interruption.
	if b.watches(statefulSets) && !b.watches(volumeClaims.GroupKind()) {
		claims, err := b.listChildrenOfKind(ctx, owner, volumeClaims)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("backend %q: %w", b.Name, err)
		}
		all = claims
	}

	for _, kind := range b.Kinds {
		listed, err := b.listChildrenOfKind(ctx, owner, kind.GroupVersionKind)
		if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			listed, err = b.listChildrenInAnyVersion(ctx, owner, kind.GroupKind())
		}
		if err != nil {
			return nil, fmt.Errorf("backend %q: %w", b.Name, err)
		}
		all = append(all, listed...)
	}
	return all, nil
}

// listChildrenInAnyVersion is for a kind whose version the backend no longer serves. If discovery shows no other
// version either, the kind's CRD has been deleted, and its objects have gone with it.
func (b Backend) listChildrenInAnyVersion(ctx context.Context, owner Owner, kind schema.GroupKind) ([]client.Object, error) {
	gvk, err := b.Cluster.Endpoint.Informers.ServedVersion(ctx, kind)
	if errors.Is(err, cache.ErrNotServed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return b.listChildrenOfKind(ctx, owner, gvk)
}

func (b Backend) listChildrenOfKind(ctx context.Context, owner Owner, gvk schema.GroupVersionKind) ([]client.Object, error) {
	mapping, err := b.Cluster.Endpoint.RESTMapping(ctx, gvk)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return b.listChildrenIn(ctx, owner, gvk, "")
	}

	var all []client.Object
	for _, namespace := range b.namespacesOf(owner) {
		listed, err := b.listChildrenIn(ctx, owner, gvk, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, listed...)
	}
	return all, nil
}

// namespacesOf returns the owner's namespace, and those in which the cache has its children. A list of all namespaces
// would grow with the backend. A child that reaches the cache later enqueues its owner again.
func (b Backend) namespacesOf(owner Owner) []string {
	namespaces := sets.New(owner.BackendNamespace())
	for _, informer := range b.informers {
		for _, child := range cachedChildrenOf(informer, owner) {
			namespaces.Insert(child.GetNamespace())
		}
	}
	return sets.List(namespaces.Delete(""))
}

func (b Backend) listChildrenIn(ctx context.Context, owner Owner, gvk schema.GroupVersionKind, namespace string) ([]client.Object, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk)
	err := b.liveClient().List(ctx, list,
		client.InNamespace(namespace),
		client.MatchingLabels{ownerKey: owner.labelValue()})
	if err != nil {
		return nil, err
	}

	var owned []client.Object
	for i := range list.Items {
		child := &list.Items[i]
		annotated, ok := OwnerOf(child)
		if !ok || annotated != owner || hasInheritedOwner(child) {
			continue
		}
		child.SetGroupVersionKind(gvk)
		owned = append(owned, child)
	}
	return owned, nil
}

// hasInheritedOwner reports whether an object in a backend was made by another controller, which copied the
// owner label from a real child. A Service's EndpointSlices are an example. They go with that child.
func hasInheritedOwner(obj client.Object) bool {
	return metav1.GetControllerOfNoCopy(obj) != nil
}
