package instance

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

var cannotChangeInPlace = runtime.Evidence{
	Reason:  "Replaced",
	Message: "the server refuses to change it in place, and would accept it as a new object",
}

// replaceIfImmutable handles the rejection of a rendered child as invalid. If only the change is invalid, it deletes
// the stored child where that is allowed, and the next reconcile creates the new one. It never returns nil.
func (a *applier) replaceIfImmutable(resource *graph.Resource, rendered *unstructured.Unstructured, rejection error) error {
	stored, err := a.findStored(resource, rendered)
	if err != nil {
		return err
	}
	statusErr, ok := errors.AsType[*apierrors.StatusError](rejection)
	if stored == nil || !ok || !a.isValidAsNew(*stored, rendered) {
		return rejection
	}

	problem := fmt.Sprintf("The %s %q of the resource %s cannot be changed in place: %s.",
		resource.Kind.Kind, stored.GetName(), resource.ID, rejectedFields(statusErr))
	isJob := resource.Kind.GroupKind() == graph.JobKind
	switch {
	case a.holdsData(resource) || losesDataIfDeleted(stored.Unstructured):
		return refusal(resource, rejection, "ChildRefused",
			problem+" It holds data, so it is not replaced. Undo the change, or move the data to a new instance.")
	case !resource.Replaceable && !isJob:
		return refusal(resource, rejection, "ChildRefused",
			problem+" Undo the change, or ask the provider to set replaceable on that resource.")
	}

	unchanged := client.Preconditions{ResourceVersion: new(stored.GetResourceVersion())}
	if err := runtime.Delete(a.ctx, a.clientOf(*stored), stored.Unstructured, cannotChangeInPlace, unchanged); err != nil {
		return err
	}
	a.Eventf(corev1.EventTypeNormal, "Replacing", "%s It is made anew.", problem)
	return waiting("Progressing", fmt.Sprintf("The %s %q is being replaced.", resource.Kind.Kind, stored.GetName()))
}

// findStored returns the instance's stored child for a rendered one, or nil.
func (a *applier) findStored(resource *graph.Resource, rendered *unstructured.Unstructured) (*existingChild, error) {
	children, err := a.listChildren(a.ctx, func(kind schema.GroupVersionKind) bool { return kind == resource.Kind })
	backend := a.backendOf(resource)
	_, namespace := a.clientFor(backend, rendered.GetNamespace())
	for _, child := range children {
		name := child.GetName()
		isClusterScoped := child.GetNamespace() == ""
		if isClusterScoped && backend != noBackend {
			name = name[:strings.LastIndex(name, "-")] // The runtime has added the tenant's suffix.
		}
		if child.backend == backend && name == rendered.GetName() && (isClusterScoped || child.GetNamespace() == namespace) {
			return &child, nil
		}
	}
	return nil, err
}

// isValidAsNew asks the server, without storing anything. A server validates an object before it looks for its name,
// so "already exists" means that it is valid. This needs no knowledge of which fields are immutable.
func (a *applier) isValidAsNew(stored existingChild, rendered *unstructured.Unstructured) bool {
	trial := rendered.DeepCopy()
	trial.SetNamespace(stored.GetNamespace())
	trial.SetName(stored.GetName())
	err := a.clientOf(stored).Create(a.ctx, trial, client.DryRunAll)
	// The stored child uses its part of a quota until it is deleted.
	isOverQuota := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
	return apierrors.IsAlreadyExists(err) || isOverQuota
}

// losesDataIfDeleted reports whether a stored child is marked as holding data, or takes its volumes with it.
func losesDataIfDeleted(child *unstructured.Unstructured) bool {
	_, isKept := child.GetAnnotations()[runtime.KeepAnnotation]
	whenDeleted, _, _ := unstructured.NestedString(child.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return isKept || whenDeleted == "Delete"
}
