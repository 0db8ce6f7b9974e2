package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// childDeletionRecheck is how soon an owner looks again at children that are being deleted. Their delete
// events normally enqueue it sooner.
const childDeletionRecheck = 10 * time.Second

var ownerIsBeingDeleted = deletion.Evidence{Reason: "OwnerDeleted", Message: "its owner has a deletion timestamp"}

// prune deletes the children that this controller applied in an earlier reconcile and not in this one.
func (r *reconciliation) prune(ctx context.Context) error {
	for _, kind := range r.controller.Owns {
		if err := r.applySet.PruneInWorkspace(ctx, r.tenant, r.stored, kind); err != nil {
			return err
		}
	}
	for _, backend := range r.backends {
		if err := r.applySet.PruneInBackend(ctx, backend, r.backendOwner()); err != nil {
			return err
		}
	}
	return nil
}

// checkNotDeleted reads the object from the server before its first new child in a backend. After a failover, the
// cache may still show an object that another replica has finalized. No garbage collector would remove that child.
func (r *reconciliation) checkNotDeleted(ctx context.Context) error {
	if r.isConfirmedLive.Load() {
		return nil
	}
	live, err := r.listLive(ctx)
	if err != nil {
		return err
	}

	isGone := len(live) == 0 || live[0].GetUID() != r.stored.GetUID()
	deletionHasBegun := !isGone && live[0].GetDeletionTimestamp() != nil && !r.isDeleting()
	if isGone || deletionHasBegun {
		return apierrors.NewConflict(r.informer.Resource(), r.req.Name, errors.New("it has been deleted since it was cached"))
	}
	r.isConfirmedLive.Store(true)
	return nil
}

// deleteBackendChildren deletes the children in backends of an object that is being deleted. It returns a Waiting
// error, which names a child, until live lists show that none is left.
func (r *reconciliation) deleteBackendChildren(ctx context.Context) error {
	// While the object has other finalizers, another controller may still need its own children. The last
	// finalizer deletes all that are left.
	appliedBy := ""
	if len(r.stored.GetFinalizers()) > 1 {
		appliedBy = r.controller.Name
	}

	var remaining []client.Object
	for _, backend := range r.backends {
		if r.applySet.Skips(backend.Name) {
			continue
		}
		inBackend, err := backend.DeleteChildren(ctx, r.backendOwner(), appliedBy, ownerIsBeingDeleted)
		if err != nil {
			return err
		}
		remaining = append(remaining, inBackend...)
	}
	return waitForDeletion(remaining)
}

// deleteChildrenOutsideNamespace is deleteBackendChildren for those children in the tenant's workspace that cannot
// have an owner reference.
func (r *reconciliation) deleteChildrenOutsideNamespace(ctx context.Context) error {
	if !r.controller.AnyNamespace || r.stored.GetNamespace() == "" {
		return nil
	}
	var remaining []client.Object
	for _, kind := range r.controller.Owns {
		ofKind, err := children.DeleteOutsideNamespace(ctx, r.tenant, r.stored, kind, ownerIsBeingDeleted)
		if err != nil {
			return err
		}
		remaining = append(remaining, ofKind...)
	}
	return waitForDeletion(remaining)
}

// waitForDeletion returns a Waiting error that names one of the children, or nil if there are none.
func waitForDeletion(remaining []client.Object) error {
	if len(remaining) == 0 {
		return nil
	}
	child := remaining[0]
	return &status.Error{
		Class:   status.Waiting,
		Reason:  status.Finalizing.Reason,
		Message: fmt.Sprintf("The deletion waits for the %s %q.", child.GetObjectKind().GroupVersionKind().Kind, child.GetName()),
		After:   childDeletionRecheck,
	}
}

func (s *tenantSubscription) backendTenant() children.BackendTenant {
	return children.NewBackendTenant(s.controller.Installation, s.tenant.Endpoint.ExportID(), s.tenant.Cluster)
}

func (r *reconciliation) backendOwner() children.Owner {
	return children.Owner{
		BackendTenant: r.backendTenant(),
		Kind:          r.controller.Kind.GroupKind().String(),
		Namespace:     r.req.Namespace,
		Name:          r.req.Name,
	}
}

// watchBackend enqueues an object whenever one of its children in a backend changes, or the backend's health does.
func (c *controller) watchBackend(backend children.Backend) (stop func()) {
	handler := backendHandler{controller: c, heldChanged: backend.HeldChanged}
	backend.Subscribe(handler)
	stopWatchingHealth := c.watchBackendHealth(backend)
	return func() {
		stopWatchingHealth()
		backend.Unsubscribe(handler)
	}
}

// A backendHandler is the cache.Handler for the children of all tenants in a backend.
type backendHandler struct {
	controller  *controller
	heldChanged async.Signal
}

func (h backendHandler) Handle(event cache.Event) {
	if event.Old != nil {
		h.enqueueOwner(event.Old, event)
	}
	if event.New != nil {
		h.enqueueOwner(event.New, event)
	}
}

func (h backendHandler) enqueueOwner(child client.Object, event cache.Event) {
	if children.IsHeld(child) {
		h.heldChanged.Notify()
	}
	owner, ok := children.OwnerOf(child)
	if !ok {
		return
	}
	s := h.controller.subscription(tenant.NameOf(owner.Export, owner.Cluster))
	if s == nil {
		return
	}
	if owner.IsNamespace() && isDrift(event) {
		// Any of the tenant's objects may be using that namespace, and sets it up again.
		s.enqueueAll(enqueueOptions{priority: handler.LowPriority})
	}
	s.enqueueBackendOwner(owner, s.priorityOf(event))
}

// isDrift reports whether an event may show that somebody has edited or deleted an object. A new status, such as a
// quota gets with each Pod, is no edit.
func isDrift(event cache.Event) bool {
	if event.Old == nil {
		return false
	}
	return event.New == nil || !equality.Semantic.DeepEqual(withoutStatus(event.Old), withoutStatus(event.New))
}

func withoutStatus(obj client.Object) map[string]any {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject()) // It was decoded from JSON.
	delete(fields, "status")
	unstructured.RemoveNestedField(fields, "metadata", "resourceVersion")
	return fields
}

// enqueueBackendOwner enqueues an owner, unless it belongs to another installation or is of another kind.
func (s *tenantSubscription) enqueueBackendOwner(owner children.Owner, priority int) {
	if owner.BackendTenant == s.backendTenant() && owner.Kind == s.controller.Kind.GroupKind().String() {
		s.enqueue(client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, priority)
	}
}

// enqueueBackendOwners enqueues the owner of each of the tenant's children in the backends. That finds the
// owners which were deleted while this replica was not serving the tenant.
func (s *tenantSubscription) enqueueBackendOwners() {
	for _, backend := range s.controller.allBackends() {
		for _, owner := range backend.CachedOwners(s.backendTenant()) {
			s.enqueueBackendOwner(owner, handler.LowPriority)
		}
	}
}
