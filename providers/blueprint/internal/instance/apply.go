package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// An applier is the graph.Applier that writes the children of one reconciliation to their servers.
type applier struct {
	ctx context.Context
	*reconciliation
}

// SecretData implements graph.Applier.
func (a *applier) SecretData(resource *graph.Resource, name string) (map[string][]byte, error) {
	c, namespace := a.clientFor(a.backendOf(resource))
	secret := newObject(resource.Kind)
	if err := c.Get(a.ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return decode[corev1.Secret](secret).Data, nil
}

// Apply implements graph.Applier.
func (a *applier) Apply(resource *graph.Resource, child *unstructured.Unstructured) error {
	a.setMetadata(resource, child)
	a.setRestartAnnotation(child)
	// This has to be read before the apply, which replaces child with the stored object.
	templateSetsStopField := stopFieldValue(child) != nil

	backend := a.backendOf(resource)
	if backend != noBackend && !slices.Contains(a.catalog.ChildKinds[backend], resource.Kind) {
		return backendUnavailable(fmt.Errorf("the instance is in the backend %q, which does not serve %s", backend, resource.Kind))
	}
	var err error
	if backend == noBackend {
		err = a.request.Apply(a.ctx, child)
	} else {
		err = a.ApplyIn(a.ctx, backend, child)
	}
	if err != nil {
		return explainRejection(resource, child.GetName(), err)
	}
	if a.holdsData(resource) {
		a.childrenWithData = append(a.childrenWithData, child)
	}

	stored := existingChild{Unstructured: child, backend: backend}
	if err := a.adoptVolumeClaims(a.ctx, stored); err != nil {
		return err
	}
	return a.startIfStopped(a.ctx, stored, templateSetsStopField)
}

// setMetadata sets the labels and annotations that Bindery keeps on a rendered child.
func (r *reconciliation) setMetadata(resource *graph.Resource, child *unstructured.Unstructured) {
	ours := labels.Set{instanceLabel: r.nameHash(), resourceLabel: resource.ID}
	child.SetLabels(labels.Merge(child.GetLabels(), ours))

	if !resource.Prunable && r.holdsData(resource) {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{runtime.KeepAnnotation: "true"}))
	}

	// A template may copy the instance's annotations, and a tenant must not set a workload's replicas that way.
	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", beforeStopAnnotation)

	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", backendAnnotation)
	if resource.InBackend() && r.catalog.hasSeveralBackends() {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{backendAnnotation: r.backend}))
	}
}

// holdsData reports whether pruning a child of the resource would lose data. That is so for a volume, for a Secret
// with generated values, and for an instance of another Blueprint, which may own either of those.
func (r *reconciliation) holdsData(resource *graph.Resource) bool {
	kind := resource.Kind.GroupKind()
	isVolume := kind == schema.GroupKind{Kind: "PersistentVolumeClaim"}
	return isVolume || len(resource.Generate) > 0 || r.catalog.BlueprintKinds.Has(kind)
}

// explainRejection turns a server's rejection of a child into the reason ChildRefused, and returns other errors as
// they are. The tenant reads the message, so it names the rejected fields but not their values. The full error goes
// to the log, unless it may quote a Secret.
func explainRejection(resource *graph.Resource, name string, err error) error {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	isRejection := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if !ok || !isRejection {
		return err
	}
	// The runtime tells the tenant of a denial by its own webhook or policy, and retries. It does not quote one of a Secret.
	isDenial := strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
	runtimeKeepsSecrets := !resource.Sensitive || resource.Kind.Kind == "Secret"
	if isDenial && runtimeKeepsSecrets && !resource.InBackend() {
		return err
	}

	causes := []string{string(statusErr.ErrStatus.Reason)}
	if details := statusErr.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			causes = append(causes, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		}
	}

	stalled := runtime.StalledError{
		Reason: "ChildRefused",
		Message: fmt.Sprintf("The server refuses the %s %q of the resource %s: %s.",
			resource.Kind.Kind, name, resource.ID, strings.Join(causes, ", ")),
	}
	if !resource.Sensitive {
		stalled.Err = err
	}
	return stalled
}
