package runtime

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
)

// A Backend gives access to the namespace in a backend cluster that holds an object's children.
type Backend struct {
	// Client reaches only Namespace. It has no cache.
	Client    client.Client
	Namespace string

	// source is nil in a Backend that was built by hand.
	source *backendSource
}

type backendSource struct {
	children.Placement
	applySet *children.ApplySet
	// tenantNamespace is the one whose counterpart the Backend reaches.
	tenantNamespace string
}

// Children returns copies of the object's children in the backend, of the kinds in OwnsIn. It reads from the cache,
// so it also answers while the backend is down, provided that the backend has been listed once. For a Backend that
// was built by hand, it returns none.
//
// If a CRD is deleted while the backend cannot be watched, the cache keeps its objects. Children leaves those out only
// for an object that is being deleted, once the kind has been unserved for 30 s.
func (b Backend) Children(ctx context.Context) ([]client.Object, error) {
	if b.source == nil {
		return nil, nil
	}
	backend := b.source.Backend
	if b.source.OwnerIsDeleting {
		backend = backend.WithoutMissingKinds()
	}
	cached, err := backend.CachedChildren(ctx, b.source.Owner)
	for i, child := range cached {
		cached[i], _ = child.DeepCopyObject().(client.Object)
	}
	return cached, err
}

// IsChild reports whether an object from the backend has the mark that ApplyIn gives this object's children. A Backend
// that was built by hand knows no owner, and returns true.
func (b Backend) IsChild(obj client.Object) bool {
	if b.source == nil {
		return true
	}
	owner, isMarked := children.OwnerOf(obj)
	return isMarked && owner == b.source.Owner
}

// Err returns the cause once the backend has been unreachable for 30 s, and otherwise nil. Its cached children may
// then be out of date. Objects are reconciled when that changes, and the runtime sets Ready to Unknown meanwhile.
func (b Backend) Err() error {
	if b.source == nil {
		return nil
	}
	return b.source.Backend.Health.Err()
}

// In returns the Backend for the counterpart of another of the tenant's namespaces. With AnyNamespace, that is where
// ApplyIn puts a child that names this namespace. A Backend that was built by hand returns itself.
func (b Backend) In(tenantNamespace string) Backend {
	if b.source == nil || tenantNamespace == b.source.tenantNamespace {
		return b
	}
	return newBackend(b.source.Placement, b.source.applySet, tenantNamespace)
}

// Keep exempts a stored child from this reconcile's pruning, as ApplyIn would, but writes nothing. Use it for a child
// that must not be created again if it has just been deleted, such as a Job that has run.
func (b Backend) Keep(child client.Object) error {
	if b.source == nil {
		return nil
	}
	gvk, err := b.Client.GroupVersionKindFor(child)
	if err != nil {
		return err
	}
	b.source.applySet.Keep(b.source.Backend.Name, gvk.GroupKind(), client.ObjectKeyFromObject(child))
	return nil
}

// SetUpNamespace creates Namespace if it is missing, and gives it labels and objects of its own, such as a quota.
// It removes those that an earlier call gave it and this one does not. Call it before ApplyIn, with the same arguments
// for every object that uses the namespace. It makes one request if nothing differs.
//
// The objects' kinds must be in OwnsIn. They are nobody's children, and stay until the namespace is deleted.
func (b Backend) SetUpNamespace(ctx context.Context, labels map[string]string, objects ...client.Object) error {
	if b.source == nil {
		return errors.New("a Backend that was built by hand has no namespace to set up")
	}
	return toPublicError(b.source.applySet.SetUpNamespace(ctx, b.source.Placement, b.source.tenantNamespace, labels, objects))
}

func newBackend(placement children.Placement, applySet *children.ApplySet, tenantNamespace string) Backend {
	backend := placement.Backend
	namespace := placement.Owner.NamespaceFor(tenantNamespace)
	return Backend{
		Client:    applySet.TrackBackendReads(backend.NamespacedClient(namespace), backend.Name, namespace),
		Namespace: namespace,
		source:    &backendSource{Placement: placement, applySet: applySet, tenantNamespace: tenantNamespace},
	}
}
