package instance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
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

// clientFor returns the client and the namespace for the instance's children in a backend, or in noBackend.
func (r *reconciliation) clientFor(backend string) (client.Client, string) {
	if backend == noBackend {
		return r.Client, r.Object.GetNamespace()
	}
	return r.Backends[backend].Client, r.Backends[backend].Namespace
}

func anyKind(schema.GroupVersionKind) bool { return true }

// listChildren returns the instance's children of the kinds that include accepts. A backend is read without a cache.
func (r *reconciliation) listChildren(
	ctx context.Context, include func(schema.GroupVersionKind) bool,
) ([]existingChild, error) {
	var all []existingChild
	for backend, kinds := range r.catalog.ChildKinds {
		for _, kind := range kinds {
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
	return all, nil
}

func (r *reconciliation) listChildrenOfKind(
	ctx context.Context, backend string, kind schema.GroupVersionKind,
) ([]existingChild, error) {
	c, namespace := r.clientFor(backend)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{instanceLabel: r.nameHash()})

	// A claim that the tenant has not accepted must not block a deletion. kcp's garbage collector removes
	// the children that it hides, by their owner references.
	hiddenByClaim := backend == noBackend && apierrors.IsForbidden(err)
	if err != nil && !hiddenByClaim {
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
// does not prove that, because another controller may copy a child's labels to objects of its own.
func (r *reconciliation) isDirectChild(obj *unstructured.Unstructured, backend string) bool {
	if backend == noBackend {
		return metav1.IsControlledBy(obj, r.Object)
	}
	// An owner reference cannot point to another cluster, so a child in a backend has no controller.
	return metav1.GetControllerOf(obj) == nil
}

// finalize deletes the children of one resource at a time, in reverse dependency order.
// Afterwards, the runtime and kcp's garbage collector remove any children that other versions left behind.
func (s *Service) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	r := newReconciliation(s.manager, s.Catalog(), req)
	children, err := r.listChildren(ctx, anyKind)
	if err != nil {
		return reconcile.Result{}, err
	}

	installed := r.catalog.ByVersion[r.status.InstalledVersion]
	if installed == nil {
		installed = r.catalog.Latest
	}
	for _, resource := range slices.Backward(installed.Resources) {
		found, err := r.deleteChildrenOf(ctx, resource.ID, children)
		if err != nil {
			return reconcile.Result{}, err
		}
		if found {
			// The watch on the children normally triggers the next step sooner.
			return reconcile.Result{RequeueAfter: time.Minute}, nil
		}
	}
	return reconcile.Result{}, nil
}

// deleteChildrenOf deletes those children that belong to one resource. It reports whether there were any.
func (r *reconciliation) deleteChildrenOf(ctx context.Context, resourceID string, children []existingChild) (bool, error) {
	found := false
	for _, child := range children {
		if child.GetLabels()[resourceLabel] != resourceID {
			continue
		}
		found = true
		if child.GetDeletionTimestamp() != nil {
			continue
		}
		if err := r.deleteChild(ctx, child); err != nil {
			return true, err
		}
	}
	return found, nil
}

func (r *reconciliation) deleteChild(ctx context.Context, child existingChild) error {
	c, _ := r.clientFor(child.backend)
	sameObject := client.Preconditions{UID: new(child.GetUID())}
	err := c.Delete(ctx, child.Unstructured, sameObject, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	r.Eventf(corev1.EventTypeNormal, "Deleting", "Deleted the %s %q.", child.GetKind(), child.GetName())
	return nil
}
