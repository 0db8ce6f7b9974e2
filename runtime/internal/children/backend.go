package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Backend is an ordinary Kubernetes cluster, as used by one controller for some kinds of children.
type Backend struct {
	Name string
	// Cluster is a standalone tenant for the backend's endpoint.
	Cluster *tenant.Tenant
	Kinds   []cache.Kind
	// HeldChanged, if set, is notified when a held child changes, or a child begins or ceases to be held.
	HeldChanged async.Signal
	// Health may be nil.
	Health *Health

	// informers has one informer for each kind, which holds only objects with the owner label.
	informers []*cache.Informer
}

// Start starts the informers. It must be called before the other methods.
func (b *Backend) Start() error {
	for _, kind := range b.Kinds {
		kind.Labels = ownerKey
		informer, err := b.Cluster.Endpoint.Informers.GetOrStart(kind)
		if err != nil {
			return err
		}
		b.informers = append(b.informers, informer)
	}
	return nil
}

// Subscribe passes the events of all children in the backend to h, until Unsubscribe.
func (b Backend) Subscribe(h cache.Handler) {
	for _, informer := range b.informers {
		informer.Subscribe(informer.SingleCluster, h)
	}
}

// Unsubscribe undoes Subscribe.
func (b Backend) Unsubscribe(h cache.Handler) {
	for _, informer := range b.informers {
		informer.Unsubscribe(informer.SingleCluster, h)
	}
}

func (b Backend) liveClient() client.Client { return tenantclient.NewLive(b.Cluster) }

// NamespacedClient returns a client without a cache. It reaches only one namespace, and no cluster-scoped kind.
func (b Backend) NamespacedClient(namespace string) client.Client {
	restricted := tenant.Standalone(b.Cluster.Endpoint)
	restricted.NamespacedOnly = true
	return client.NewNamespacedClient(tenantclient.NewLive(restricted), namespace)
}

// Destination returns the Destination for an owner's children. workspacePath is the path of its tenant,
// which is written on the namespace for operators to read. checkOwner is called before each child is created.
func (b Backend) Destination(owner Owner, ownerUID types.UID, workspacePath string, checkOwner func(context.Context) error) Destination {
	live := b.liveClient()
	to := InBackendNamespace(b.Name, cachedChildrenClient{Client: live, backend: b}, owner, owner.BackendNamespace())
	to.liveReader = live
	to.creator = ownerUID
	to.checkOwner = checkOwner
	to.setOwner = func(ctx context.Context, child *unstructured.Unstructured) error {
		return b.setOwner(ctx, owner, child)
	}
	to.ensureNamespace = func(ctx context.Context) error {
		return client.IgnoreAlreadyExists(live.Create(ctx, namespaceFor(owner, workspacePath)))
	}
	return to
}

func (b Backend) setOwner(ctx context.Context, owner Owner, child *unstructured.Unstructured) error {
	gvk := child.GroupVersionKind()
	// markWithOwner asks the REST mapper for the kind's scope, so the mapper must know the kind first.
	if _, err := b.Cluster.Endpoint.RESTMapping(ctx, gvk); err != nil {
		return err
	}
	if err := markWithOwner(b.liveClient(), child, owner, owner.BackendNamespace()); err != nil {
		return err
	}
	if !b.watches(gvk.GroupKind()) {
		return fmt.Errorf("its kind is not in OwnsIn[%q], so it would never be removed; add it there", b.Name)
	}
	return nil
}

// InBackendNamespace returns a Destination for an owner's children in a namespace that exists. It works
// with any client, such as the fake one in a provider's unit test.
func InBackendNamespace(backend string, c client.Client, owner Owner, namespace string) Destination {
	ownerAnnotation := annotationValue(owner)
	return Destination{
		backend:    backend,
		client:     c,
		liveReader: c,
		setOwner: func(_ context.Context, child *unstructured.Unstructured) error {
			return markWithOwner(c, child, owner, namespace)
		},
		isOwned: func(obj metav1.Object) bool { return obj.GetAnnotations()[ownerKey] == ownerAnnotation },
	}
}

// markWithOwner moves a child into the given namespace, and adds its owner's label and annotation.
func markWithOwner(c client.Client, child *unstructured.Unstructured, owner Owner, namespace string) error {
	if isClusterScoped(c, child) {
		return errors.New("a child in a backend cannot be cluster-scoped, since tenants' names would collide")
	}
	acceptedNamespaces := []string{"", owner.Namespace, namespace}
	if !slices.Contains(acceptedNamespaces, child.GetNamespace()) {
		return fmt.Errorf("a child in a backend goes to its owner's namespace there, and cannot name %q", child.GetNamespace())
	}
	child.SetNamespace(namespace)
	removeHeldMarks(child) // A reconciler may have copied them from a tenant's object.
	child.SetLabels(withEntry(child.GetLabels(), ownerKey, owner.labelValue()))
	child.SetAnnotations(withEntry(child.GetAnnotations(), ownerKey, annotationValue(owner)))
	return nil
}

func namespaceFor(owner Owner, workspacePath string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   owner.BackendNamespace(),
		Labels: map[string]string{tenantKey: owner.BackendTenant.labelValue()},
		Annotations: map[string]string{
			tenantKey:    annotationValue(owner.BackendTenant),
			workspaceKey: workspacePath,
			namespaceKey: owner.Namespace,
		},
	}}
}
