package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

// These labels are stored on children, so they must never change.
const (
	// instanceLabel has a hash of the instance's name. The name itself may be too long for a label.
	instanceLabel = "blueprints.bindery.dev/instance"
	// resourceLabel has the ID of the resource that the child was rendered from.
	resourceLabel = "blueprints.bindery.dev/resource"
)

// An existingChild is a child as its server has stored it.
type existingChild struct {
	*unstructured.Unstructured
	// backend is where the child is, or noBackend.
	backend string
}

// nameHash returns the value of instanceLabel.
func (r *reconciliation) nameHash() string {
	sum := sha256.Sum256([]byte(r.Object.GetName()))
	return hex.EncodeToString(sum[:16])
}

// clientFor returns the client and the namespace for the objects in one of the tenant's namespaces, in a backend or
// in noBackend. An empty tenantNamespace stands for the instance's.
func (r *reconciliation) clientFor(backend, tenantNamespace string) (client.Client, string) {
	tenantNamespace = cmp.Or(tenantNamespace, r.Object.GetNamespace())
	if backend == noBackend {
		return r.Client, tenantNamespace
	}
	counterpart := r.Backends[backend].In(tenantNamespace)
	return counterpart.Client, counterpart.Namespace
}

// clientOf returns a client that reaches a stored child.
func (r *reconciliation) clientOf(child existingChild) client.Client {
	c, namespace := r.clientFor(child.backend, "")
	if child.backend == noBackend || child.GetNamespace() == namespace {
		return c
	}
	return r.manager.BackendClient(child.backend)
}

func anyKind(schema.GroupVersionKind) bool { return true }

// listChildren returns the instance's children of the kinds that include accepts. A backend is read without a cache.
func (r *reconciliation) listChildren(
	ctx context.Context, include func(schema.GroupVersionKind) bool,
) ([]existingChild, error) {
	var all []existingChild
	for _, backend := range slices.Compact([]string{noBackend, r.backend}) {
		for _, kind := range r.catalog.ChildKinds[r.catalog.keyOf(backend)] {
			if !include(kind) {
				continue
			}
			children, err := r.listChildrenOfKind(ctx, backend, kind)
			if err != nil {
				return nil, err
			}
			all = append(all, children...)
		}
	}
	elsewhere, err := r.childrenElsewhereInBackend(ctx, include)
	return append(all, elsewhere...), err
}

// childrenElsewhereInBackend returns, from the cache, the children that are outside the instance's namespace there.
func (r *reconciliation) childrenElsewhereInBackend(
	ctx context.Context, include func(schema.GroupVersionKind) bool,
) ([]existingChild, error) {
	if !r.catalog.mayLeaveNamespace() {
		return nil, nil
	}
	backend := r.Backends[r.backend]
	cached, err := backend.Children(ctx)
	// A kind that cannot be listed must not block a deletion. The runtime looks again before it lets the instance go.
	if r.Object.GetDeletionTimestamp() != nil {
		err = nil
	}
	var children []existingChild
	for _, obj := range cached {
		child, ok := obj.(*unstructured.Unstructured)
		if ok && child.GetNamespace() != backend.Namespace && include(child.GroupVersionKind()) {
			children = append(children, existingChild{Unstructured: child, backend: r.backend})
		}
	}
	return children, err
}

func (r *reconciliation) listChildrenOfKind(
	ctx context.Context, backend string, kind schema.GroupVersionKind,
) ([]existingChild, error) {
	c, namespace := r.clientFor(backend, "")
	list := untyped.NewList(kind)
	if backend == noBackend && r.catalog.mayLeaveNamespace() {
		namespace = metav1.NamespaceAll
	}
	if backend != noBackend && untyped.IsClusterScoped(c, untyped.NewObject(kind)) {
		return nil, nil // childrenElsewhereInBackend finds those.
	}
	err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{instanceLabel: r.nameHash()})

	// A claim that the tenant has not accepted must not block a deletion. kcp's garbage collector removes
	// the children that it hides, by their owner references.
	hiddenByClaim := backend == noBackend && apierrors.IsForbidden(err)
	// Neither must a kind whose CRD is gone from the backend. The runtime confirms that before it lets the instance go.
	kindIsGone := backend != noBackend && (apierrors.IsNotFound(err) || meta.IsNoMatchError(err))
	if err != nil && !hiddenByClaim && !kindIsGone {
		return nil, err
	}

	var children []existingChild
	for _, item := range list.Items {
		if r.isDirectChild(&item, backend) {
			children = append(children, existingChild{Unstructured: &item, backend: backend})
		}
	}
	return children, nil
}

// isDirectChild reports whether an object with the instance's label was applied for the instance. The label alone
// does not prove that: an instance of the same name in another namespace has the same label, and another controller
// may copy a child's labels to objects of its own.
func (r *reconciliation) isDirectChild(obj *unstructured.Unstructured, backend string) bool {
	if backend == noBackend {
		return runtime.IsChildOf(obj, r.Object)
	}
	// An owner reference cannot point to another cluster, so a child in a backend has no controller.
	return metav1.GetControllerOf(obj) == nil && r.Backends[backend].IsChild(obj)
}
