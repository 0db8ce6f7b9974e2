package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Use is the kinds of children that one controller has in one backend.
type Backend struct {
	Name    string
	Cluster *tenant.Tenant
	Kinds   []cache.Kind
	// Children has an informer for each kind, which holds only objects with an Owner. Start fills it in.
	Children []*cache.Informer
}

// Start starts the informers.
func (u *Backend) Start() error {
	for _, kind := range u.Kinds {
		kind.Labels = OwnerKey
		children, err := u.Cluster.Endpoint.Informers.GetOrStart(kind)
		if err != nil {
			return err
		}
		u.Children = append(u.Children, children)
	}
	return nil
}

// Live returns a client without a cache.
func (u Backend) LiveClient() client.Client { return tenantclient.NewLive(u.Cluster) }

// Confined returns a client without a cache that reaches one namespace, and no cluster-scoped kind.
func (u Backend) NamespacedClient(namespace string) client.Client {
	t := tenant.Standalone(u.Cluster.Endpoint)
	t.NamespacedOnly = true
	return client.NewNamespacedClient(tenantclient.NewLive(t), namespace)
}

// Place returns where an owner's children go. workspace is the tenant's path.
func (u Backend) Destination(owner Owner, workspace string) Destination {
	place := InBackendNamespace(u.Name, cachedChildren{u.LiveClient(), u}, owner, owner.BackendNamespace())
	place.Live = u.LiveClient()
	claim := place.Claim
	place.Claim = func(ctx context.Context, want *unstructured.Unstructured) error {
		if _, err := u.Cluster.Endpoint.RESTMapping(ctx, want.GroupVersionKind()); err != nil {
			return err
		}
		if err := claim(ctx, want); err != nil {
			return err
		}
		if !slices.ContainsFunc(u.Children, func(i *cache.Informer) bool { return i.Kind.GroupKind() == want.GroupVersionKind().GroupKind() }) {
			return fmt.Errorf("its kind is not in OwnsIn[%q], so it would never be removed; add it there", u.Name)
		}
		return nil
	}
	place.Prepare = func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(u.LiveClient().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: owner.BackendNamespace(), Labels: map[string]string{tenantKey: owner.BackendTenant.label()},
			Annotations: map[string]string{tenantKey: text(owner.BackendTenant), workspaceKey: workspace, namespaceKey: owner.Namespace},
		}}))
	}
	return place
}

// In is the place for an owner's children in a namespace behind any client.
func InBackendNamespace(name string, c client.Client, owner Owner, namespace string) Destination {
	mark := text(owner)
	return Destination{
		Name: name, Client: c, Live: c,
		Owns: func(obj metav1.Object) bool { return obj.GetAnnotations()[OwnerKey] == mark },
		Claim: func(_ context.Context, want *unstructured.Unstructured) error {
			if ClusterScoped(c, want) {
				return errors.New("a child in a backend cannot be cluster-scoped, since tenants' names would collide")
			}
			if !slices.Contains([]string{"", owner.Namespace, namespace}, want.GetNamespace()) {
				return fmt.Errorf("a child in a backend goes to its owner's namespace there, and cannot name %q", want.GetNamespace())
			}
			want.SetNamespace(namespace)
			want.SetLabels(with(want.GetLabels(), owner.label()))
			want.SetAnnotations(with(want.GetAnnotations(), mark))
			return nil
		},
	}
}

func with(marks map[string]string, owner string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, marks)
	all[OwnerKey] = owner
	return all
}

// cachedChildren reads children from their informers.
type cachedChildren struct {
	client.Client
	use Backend
}

func (c cachedChildren) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	kind, err := cache.KindOf(obj, c.Scheme())
	kind.Labels = OwnerKey
	i := slices.IndexFunc(c.use.Children, func(i *cache.Informer) bool { return i.Kind == kind })
	if err != nil || i < 0 {
		return c.Client.Get(ctx, key, obj, opts...)
	}
	if err := c.use.Children[i].WaitUntilReadable(ctx); err != nil {
		return err
	}
	return tenantclient.ReadCached(c.use.Children[i], cache.Key{Cluster: c.use.Cluster.Cluster, ObjectKey: key}, obj)
}

// Of returns the cached children of one kind that an owner has.
func OfOwner(children *cache.Informer, owner Owner) []client.Object {
	return children.ByIndex(children.SingleCluster, OwnerKey, owner.label(), func(obj client.Object) []string {
		if owner, ok := OwnerOf(obj); ok {
			return []string{owner.label()}
		}
		return nil
	})
}

// OfTenant returns the cached children of one kind that a tenant has.
func OfTenant(children *cache.Informer, t BackendTenant) []client.Object {
	return children.ByIndex(children.SingleCluster, tenantKey, t.label(), func(obj client.Object) []string {
		if owner, ok := OwnerOf(obj); ok {
			return []string{owner.BackendTenant.label()}
		}
		return nil
	})
}

// Remove deletes an owner's children, and returns how many a live list still showed.
// If record is set, it takes only those with that annotation.
func (u Backend) DeleteChildren(ctx context.Context, owner Owner, record string) (found int, _ error) {
	for _, children := range u.Children {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(children.Kind.GroupVersionKind)
		if err := u.LiveClient().List(ctx, list, client.InNamespace(owner.BackendNamespace()), client.MatchingLabels{OwnerKey: owner.label()}); err != nil {
			return found, fmt.Errorf("backend %q: %w", u.Name, err)
		}
		for _, item := range list.Items {
			// A workload's controller may pass the marks on to objects of its own, which go with it.
			if marked, ok := OwnerOf(&item); !ok || marked != owner || metav1.GetControllerOfNoCopy(&item) != nil || record != "" && item.Annotations[record] == "" {
				continue
			}
			found++
			item.SetGroupVersionKind(children.Kind.GroupVersionKind)
			if err := Delete(ctx, u.LiveClient(), &item); err != nil {
				return found, fmt.Errorf("backend %q: %w", u.Name, err)
			}
		}
	}
	return found, nil
}

// Vacate deletes the namespaces of a tenant that has left.
func DeleteTenantNamespaces(ctx context.Context, cluster *tenant.Tenant, t BackendTenant) error {
	var namespaces corev1.NamespaceList
	c := tenantclient.NewLive(cluster)
	if err := c.List(ctx, &namespaces, client.MatchingLabels{tenantKey: t.label()}); err != nil {
		return err
	}
	for _, namespace := range namespaces.Items {
		if namespace.Name == (Owner{BackendTenant: t, Namespace: namespace.Annotations[namespaceKey]}).BackendNamespace() {
			if err := Delete(ctx, c, &namespace); err != nil {
				return err
			}
		}
	}
	return nil
}
