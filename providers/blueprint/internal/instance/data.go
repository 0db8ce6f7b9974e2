package instance

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file notices when a child that holds data has been lost and made anew.

// dataAnnotation lists an instance's children that hold data, as "<hash of kind and name>=<hash of UID>,...". It is
// stored on instances, so it must never change. The tenant can write it, which affects only the tenant's own Events.
const dataAnnotation = "blueprints.bindery.dev/data"

// withoutOwnAnnotations returns the instance as templates see it: without the annotations that Bindery keeps on it.
// A template that copies the instance's annotations would otherwise restart its Pods whenever they change.
func withoutOwnAnnotations(instance *unstructured.Unstructured) *unstructured.Unstructured {
	visible := instance.DeepCopy()
	unstructured.RemoveNestedField(visible.Object, "metadata", "annotations", dataAnnotation)
	unstructured.RemoveNestedField(visible.Object, "metadata", "annotations", jobsAnnotation)
	unstructured.RemoveNestedField(visible.Object, "metadata", "annotations", backendAnnotation)
	return visible
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}

// rememberChildren stores on the instance which children hold its data, which Jobs have run, and which backend it is
// in. It records an Event for each child with data that is not the one from before. If isComplete is false, some
// children were not applied.
func (r *reconciliation) rememberChildren(ctx context.Context, isComplete bool) error {
	stored := r.Object.GetAnnotations()
	before, _ := labels.ConvertSelectorToLabelsMap(stored[dataAnnotation]) // What cannot be read is replaced.
	after := labels.Set{}
	if !isComplete {
		maps.Copy(after, before)
	}

	var replaced []*unstructured.Unstructured
	for _, child := range r.childrenWithData {
		key := shortHash(child.GetKind() + "/" + child.GetName())
		if child.GetNamespace() != r.Object.GetNamespace() && child.GetNamespace() != r.Backends[r.backend].Namespace {
			key = shortHash(key + "/" + child.GetNamespace())
		}
		after[key] = shortHash(string(child.GetUID()))
		if before.Has(key) && before[key] != after[key] {
			replaced = append(replaced, child)
		}
	}

	desired := map[string]string{dataAnnotation: after.String(), jobsAnnotation: r.jobsAnnotationValue(isComplete)}
	if r.catalog.hasSeveralBackends() {
		desired[backendAnnotation] = r.backend
	}
	if err := r.setAnnotations(ctx, desired); err != nil {
		return err
	}
	for _, child := range replaced {
		r.Eventf(corev1.EventTypeWarning, "ChildLost",
			"The %s %q was lost and has been made anew. Unless it was restored from a backup, what it held is gone.",
			child.GetKind(), child.GetName())
	}
	return nil
}

// setAnnotations stores annotations on the instance, unless it has them. An empty value removes one.
func (r *reconciliation) setAnnotations(ctx context.Context, desired map[string]string) error {
	annotations := labels.Merge(r.Object.GetAnnotations(), desired)
	for key, value := range desired {
		if value == "" {
			delete(annotations, key)
		}
	}
	if maps.Equal(annotations, r.Object.GetAnnotations()) {
		return nil
	}

	updated := r.Object.DeepCopy()
	updated.SetAnnotations(annotations)
	if err := r.Client.Patch(ctx, updated, client.MergeFromWithOptions(r.Object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	// The runtime writes the status on condition that the object is still at this version.
	r.Object.SetResourceVersion(updated.GetResourceVersion())
	return nil
}
