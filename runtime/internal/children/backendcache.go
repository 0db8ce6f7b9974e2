package children

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// A cachedChildrenClient answers Get from a Backend's informers if it has one for the object's Go type,
// unless that kind is missing.
type cachedChildrenClient struct {
	client.Client
	backend Backend
}

func (c cachedChildrenClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	informer := c.informerFor(obj)
	if informer == nil || c.backend.Health.isMissing(informer.Kind) {
		return c.Client.Get(ctx, key, obj, opts...)
	}
	if err := informer.WaitUntilReadable(ctx); err != nil {
		transport.NoteOutage(ctx)
		return err
	}
	return tenantclient.ReadCached(informer, cache.Key{Cluster: informer.SingleCluster, ObjectKey: key}, obj)
}

func (c cachedChildrenClient) informerFor(obj client.Object) *cache.Informer {
	kind, err := cache.KindOf(obj, c.Scheme())
	if err != nil {
		return nil
	}
	kind.Labels = ownerKey
	for _, informer := range c.backend.informers {
		if informer.Kind == kind {
			return informer
		}
	}
	return nil
}

// HasCachedChildren reports whether the cache holds any child of an owner.
func (b Backend) HasCachedChildren(owner Owner) bool {
	return b.hasCachedChild(owner, func(client.Object) bool { return true })
}

func (b Backend) hasCachedChild(owner Owner, matches func(client.Object) bool) bool {
	for _, informer := range b.informers {
		for _, child := range cachedChildrenOf(informer, owner) {
			if !hasInheritedOwner(child) && matches(child) {
				return true
			}
		}
	}
	return false
}

// CachedChildren returns an owner's children from the cache. They must not be modified.
func (b Backend) CachedChildren(ctx context.Context, owner Owner) ([]client.Object, error) {
	var all []client.Object
	for _, informer := range b.informers {
		if err := informer.WaitUntilReadable(ctx); err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(cachedChildrenOf(informer, owner), hasInheritedOwner)...)
	}
	return all, nil
}

// CachedOwners returns the owner of each cached child of a tenant. An owner with several children is repeated.
func (b Backend) CachedOwners(t BackendTenant) []Owner {
	var owners []Owner
	for _, informer := range b.informers {
		for _, child := range informer.ByIndex(informer.SingleCluster, tenantKey, t.labelValue(), indexByTenant) {
			owner, _ := OwnerOf(child) // The index holds only children that have one.
			owners = append(owners, owner)
		}
	}
	return owners
}

func cachedChildrenOf(informer *cache.Informer, owner Owner) []client.Object {
	return informer.ByIndex(informer.SingleCluster, ownerKey, owner.labelValue(), indexByOwner)
}

func indexByOwner(child client.Object) []string {
	if owner, ok := OwnerOf(child); ok {
		return []string{owner.labelValue()}
	}
	return nil
}

func indexByTenant(child client.Object) []string {
	if owner, ok := OwnerOf(child); ok {
		return []string{owner.BackendTenant.labelValue()}
	}
	return nil
}
