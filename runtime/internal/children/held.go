package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// A child or a namespace in a backend is held if its owner is gone although nobody saw it being deleted, as after
// a restore of kcp. The backend may then have the last copy of the tenant's data.
//
// These keys are stored in backends and must never change.
const (
	heldLabel = "bindery.dev/held"
	// heldSinceAnnotation has the time at which the retention began, in the format of RFC 3339.
	heldSinceAnnotation = "bindery.dev/held-since"
	// deletionRequestedAnnotation ends the retention early.
	deletionRequestedAnnotation = "bindery.dev/deletion-requested"
)

// HeldSince returns the time since which an object is held. It returns false if the object is not held.
func HeldSince(obj metav1.Object) (time.Time, bool) {
	since, err := time.Parse(time.RFC3339, obj.GetAnnotations()[heldSinceAnnotation])
	return since, err == nil
}

// IsHeld reports whether an object is held.
func IsHeld(obj client.Object) bool {
	_, held := HeldSince(obj)
	return held
}

// Hold marks an object as held from now on, unless it is held already.
func Hold(ctx context.Context, c client.Client, obj client.Object) error {
	if IsHeld(obj) {
		return nil
	}
	return patchMetadata(ctx, c, obj, func() {
		obj.SetLabels(withEntry(obj.GetLabels(), heldLabel, "true"))
		obj.SetAnnotations(withEntry(obj.GetAnnotations(), heldSinceAnnotation, time.Now().UTC().Format(time.RFC3339)))
	})
}

// Release undoes Hold and RequestDeletion.
func Release(ctx context.Context, c client.Client, obj client.Object) error {
	if !IsHeld(obj) {
		return nil
	}
	return patchMetadata(ctx, c, obj, func() { removeHeldMarks(obj) })
}

func removeHeldMarks(obj metav1.Object) {
	labels, annotations := obj.GetLabels(), obj.GetAnnotations()
	delete(labels, heldLabel)
	delete(annotations, heldSinceAnnotation)
	delete(annotations, deletionRequestedAnnotation)
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
}

// RequestDeletion ends the retention of a held object. It is still deleted only if its owner is still gone.
func RequestDeletion(ctx context.Context, c client.Client, obj client.Object) error {
	if isDeletionRequested(obj) {
		return nil
	}
	return patchMetadata(ctx, c, obj, func() {
		obj.SetAnnotations(withEntry(obj.GetAnnotations(), deletionRequestedAnnotation, "true"))
	})
}

func isDeletionRequested(obj client.Object) bool {
	return obj.GetAnnotations()[deletionRequestedAnnotation] != ""
}

// patchMetadata stores what edit changes in obj, provided that nobody else has changed the object.
func patchMetadata(ctx context.Context, c client.Client, obj client.Object, edit func()) error {
	before, _ := obj.DeepCopyObject().(client.Object)
	edit()
	defer obj.GetObjectKind().SetGroupVersionKind(before.GetObjectKind().GroupVersionKind()) // The answer clears it.
	return c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// A Retention says for how long objects are held. If it is not positive, they are deleted without being held.
type Retention time.Duration

// Remaining returns how long an object whose owner is gone must still be kept. If that is 0, it also returns the
// evidence for its deletion.
func (r Retention) Remaining(obj client.Object) (time.Duration, deletion.Evidence) {
	if r <= 0 {
		return 0, deletion.Evidence{Reason: "OwnerMissing", Message: "a live list lacks its owner, and orphans are not retained"}
	}
	since, held := HeldSince(obj)
	if !held {
		return time.Duration(r), deletion.Evidence{}
	}
	if isDeletionRequested(obj) {
		return 0, deletion.Evidence{Reason: "OperatorRequest", Message: "a live list lacks its owner, and an operator asked for its deletion"}
	}
	if remaining := time.Until(since.Add(time.Duration(r))); remaining > 0 {
		return remaining, deletion.Evidence{}
	}
	message := "a live list lacks its owner, and it has been held since " + since.Format(time.RFC3339)
	return 0, deletion.Evidence{Reason: "RetentionExpired", Message: message}
}

// HoldChildren holds the children of an owner that a live list has shown to be gone, and deletes those whose
// retention is over. It returns the time until the next one is due, or 0 if none is held.
func (b Backend) HoldChildren(ctx context.Context, owner Owner, retention Retention) (nextDue time.Duration, err error) {
	listed, err := b.listChildren(ctx, owner)
	if err != nil {
		return 0, err
	}
	newlyHeld := 0
	for _, child := range listed {
		remaining, evidence := retention.Remaining(child)
		if remaining == 0 {
			err = deletion.Delete(ctx, b.liveClient(), child, evidence, deletion.IfUnchanged(child))
		} else if !IsHeld(child) {
			err = Hold(ctx, b.liveClient(), child)
			newlyHeld++
		}
		if err != nil {
			return 0, fmt.Errorf("backend %q: %w", b.Name, err)
		}
		if remaining > 0 && (nextDue == 0 || remaining < nextDue) {
			nextDue = remaining
		}
	}
	if newlyHeld > 0 {
		telemetry.Warn(logr.FromContextOrDiscard(ctx), "Holding the children of an object that is gone, since its deletion was not seen",
			"backend", b.Name, "backendNamespace", owner.BackendNamespace(), "children", newlyHeld)
	}
	return nextDue, nil
}

// HasHeldChildren reports whether a live list shows a held child of an owner.
func (b Backend) HasHeldChildren(ctx context.Context, owner Owner) (bool, error) {
	listed, err := b.listChildren(ctx, owner)
	return slices.ContainsFunc(listed, IsHeld), err
}

// ReleaseChildren stops holding the children of an owner that is back. It sends no request if none is held.
func (b Backend) ReleaseChildren(ctx context.Context, owner Owner) error {
	if !b.hasCachedChild(owner, IsHeld) {
		return nil
	}
	listed, err := b.listChildren(ctx, owner)
	if err != nil {
		return err
	}
	for _, child := range listed {
		if err := Release(ctx, b.liveClient(), child); err != nil {
			return fmt.Errorf("backend %q: %w", b.Name, err)
		}
	}
	logr.FromContextOrDiscard(ctx).Info("The object is back, and has taken up its held children", "backend", b.Name)
	return nil
}

// RequestDeletionOfChildren ends the retention of an owner's held children, in all kinds that informers watch.
func RequestDeletionOfChildren(ctx context.Context, backend Backend, owner Owner) error {
	backend.informers = childInformers(backend.Cluster.Endpoint.Informers)
	for _, informer := range backend.informers {
		backend.Kinds = append(backend.Kinds, informer.Kind)
	}
	listed, err := backend.listChildren(ctx, owner)
	if err != nil {
		return err
	}
	for _, child := range listed {
		if IsHeld(child) {
			err = errors.Join(err, RequestDeletion(ctx, backend.liveClient(), child))
		}
	}
	return err
}

// HeldChildren returns the held children that any controller's informers have of a backend, by their owners.
// They must not be modified. If some kind cannot be read, it returns those of the other kinds with the error.
func HeldChildren(ctx context.Context, informers *cache.Informers) (map[Owner][]client.Object, error) {
	byOwner := map[Owner][]client.Object{}
	var firstErr error
	for _, informer := range childInformers(informers) {
		if err := informer.WaitUntilReadable(ctx); !errors.Is(err, cache.ErrNotServed) {
			firstErr = cmp.Or(firstErr, err)
		}
		for _, child := range informer.ByIndex(informer.SingleCluster, heldLabel, "true", indexByHeld) {
			if owner, ok := OwnerOf(child); ok && !hasInheritedOwner(child) {
				byOwner[owner] = append(byOwner[owner], child)
			}
		}
	}
	return byOwner, firstErr
}

func childInformers(informers *cache.Informers) []*cache.Informer {
	var ofChildren []*cache.Informer
	for _, informer := range informers.All() {
		if informer.Kind.Labels == ownerKey {
			ofChildren = append(ofChildren, informer)
		}
	}
	return ofChildren
}

func indexByHeld(child client.Object) []string {
	if IsHeld(child) {
		return []string{"true"}
	}
	return nil
}
