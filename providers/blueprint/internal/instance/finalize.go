package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

var instanceIsBeingDeleted = runtime.Evidence{Reason: "OwnerDeleted", Message: "its instance has a deletion timestamp"}

// finalize deletes the children of one resource at a time, in reverse dependency order.
// Afterwards, the runtime and kcp's garbage collector remove the data that other versions left behind.
func (s *Service) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	defer s.noteChange()
	r := s.newReconciliation(req)
	if r.catalog.Rollout != nil {
		if err := r.store().Delete(ctx, r.ProviderClient, r.Object.GetUID()); err != nil {
			return reconcile.Result{}, err
		}
	}
	if err := r.findBackendToFinalize(ctx); err != nil {
		return reconcile.Result{}, err
	}
	children, err := r.childrenToDelete(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}

	installed := r.catalog.ByVersion[r.status.InstalledVersion]
	if installed == nil {
		installed = r.catalog.Latest
	}
	for _, id := range deletionOrder(installed, children) {
		if err := r.deleteChildrenOf(ctx, id, children); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, nil
}

// deletionOrder returns the IDs of the resources whose children are deleted, one after the other. It starts with
// what an unfinished upgrade has left, which may be a workload that keeps a volume from being deleted.
func deletionOrder(installed *graph.Graph, children []existingChild) []string {
	var ids []string
	for _, resource := range slices.Backward(installed.Resources) {
		ids = append(ids, resource.ID)
	}
	ofOtherVersions := sets.New[string]()
	for _, child := range children {
		_, holdsData := child.GetAnnotations()[runtime.KeepAnnotation]
		id := child.GetLabels()[resourceLabel]
		if !holdsData && child.GetKind() != "PersistentVolumeClaim" && !slices.Contains(ids, id) {
			ofOtherVersions.Insert(id)
		}
	}
	return append(sets.List(ofOtherVersions), ids...)
}

// childrenToDelete lists the children that go with the instance, and adds the volume claims of its StatefulSets to
// those that the runtime deletes.
func (r *reconciliation) childrenToDelete(ctx context.Context) ([]existingChild, error) {
	children, err := r.listChildren(ctx, anyKind)
	if err != nil {
		return nil, err
	}
	// With "kubectl delete --cascade=orphan", the children in the instance's own namespace stay.
	if slices.Contains(r.Object.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		children = slices.DeleteFunc(children, func(child existingChild) bool {
			return child.backend == noBackend && metav1.IsControlledBy(child, r.Object)
		})
	}
	for _, child := range children {
		if err := r.adoptVolumeClaims(ctx, child); err != nil {
			return nil, err
		}
	}
	return children, nil
}

// deleteChildrenOf deletes those children that belong to one resource. It returns nil only if there were none, and
// otherwise a WaitingError that names one of them.
func (r *reconciliation) deleteChildrenOf(ctx context.Context, resourceID string, children []existingChild) error {
	var waitErr error
	for _, child := range children {
		if child.GetLabels()[resourceLabel] != resourceID {
			continue
		}
		if err := r.deleteChild(ctx, child); err != nil {
			return err
		}
		waitErr = runtime.WaitingError{
			Reason:  "Finalizing",
			Message: fmt.Sprintf("The deletion waits for the %s %q.", child.GetKind(), child.GetName()),
			After:   time.Minute, // The watch on the children normally triggers the next step sooner.
		}
	}
	return waitErr
}

func (r *reconciliation) deleteChild(ctx context.Context, child existingChild) error {
	if child.GetDeletionTimestamp() != nil {
		return nil
	}
	var options []client.DeleteOption
	if child.backend == noBackend {
		// The cache may not show yet that the garbage collector has orphaned the child.
		options = append(options, client.Preconditions{ResourceVersion: new(child.GetResourceVersion())})
	}
	if err := runtime.Delete(ctx, r.clientOf(child), child.Unstructured, instanceIsBeingDeleted, options...); err != nil {
		return err
	}
	r.Eventf(corev1.EventTypeNormal, "Deleting", "Deleted the %s %q.", child.GetKind(), child.GetName())
	return nil
}
