package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/dropped"
	"github.com/bindery-kcp/bindery/providers/internal/external"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

// An applier is the graph.Applier that writes the children of one reconciliation to their servers.
type applier struct {
	ctx context.Context
	*reconciliation
}

// SecretData implements graph.Applier.
func (a *applier) SecretData(resource *graph.Resource, key client.ObjectKey) (map[string][]byte, error) {
	c, namespace := a.clientFor(a.backendOf(resource), key.Namespace)
	secret := untyped.NewObject(resource.Kind)
	if err := c.Get(a.ctx, client.ObjectKey{Namespace: namespace, Name: key.Name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return decode[corev1.Secret](secret).Data, nil
}

// Read implements graph.Applier.
func (a *applier) Read(resource *graph.Resource, query external.Query) ([]*unstructured.Unstructured, error) {
	if err := a.checkBackendServes(resource); err != nil {
		return nil, err
	}
	ref := external.Reference{ID: resource.ID, Backend: a.backendOf(resource), Kind: resource.Kind}
	return a.service.readers.Read(a.ctx, a.request, ref, query)
}

// Apply implements graph.Applier.
func (a *applier) Apply(resource *graph.Resource, child *unstructured.Unstructured) error {
	if err := a.checkBackendServes(resource); err != nil {
		return err
	}
	if resource.InBackend() {
		if err := a.prepareBackend(a.ctx, resource, child); err != nil {
			return err
		}
	}
	a.setMetadata(resource, child)
	if err := a.setRestartRequest(a.ctx, resource, child); err != nil {
		return err
	}
	if resource.Kind.GroupKind() == graph.JobKind {
		return a.applyJob(resource, child)
	}
	return a.applyChild(resource, child)
}

// applyChild stores a rendered child, and overwrites it with what is stored.
func (a *applier) applyChild(resource *graph.Resource, child *unstructured.Unstructured) error {
	// The runtime gives child new content, and leaves the old as it is.
	rendered := &unstructured.Unstructured{Object: child.Object}
	err := a.store(resource, child)
	if apierrors.IsInvalid(err) {
		err = a.replaceIfImmutable(resource, rendered, err)
	}
	if err != nil {
		return explainRejection(resource, child.GetName(), err)
	}

	if a.holdsData(resource) {
		a.childrenWithData = append(a.childrenWithData, child)
	}
	if fields := dropped.Fields(rendered, child); len(fields) > 0 {
		a.droppedFields[child] = fields
	}
	stored := existingChild{Unstructured: child, backend: a.backendOf(resource)}
	if err := a.adoptVolumeClaims(a.ctx, stored); err != nil {
		return err
	}
	return a.startIfStopped(a.ctx, stored, rendered)
}

func (a *applier) store(resource *graph.Resource, child *unstructured.Unstructured) error {
	if resource.InBackend() {
		return a.ApplyIn(a.ctx, a.backend, child)
	}
	return a.request.Apply(a.ctx, child)
}

func (r *reconciliation) checkBackendServes(resource *graph.Resource) error {
	if resource.InBackend() && !r.catalog.hasKind(r.catalog.keyOf(r.backend), resource) {
		return backendUnavailable(fmt.Errorf("the instance is in the backend %q, which does not serve %s", r.backend, resource.Kind))
	}
	return nil
}

// prepareBackend sets up the namespace that a rendered child goes into, or checks that it may go into none.
func (r *reconciliation) prepareBackend(ctx context.Context, resource *graph.Resource, child *unstructured.Unstructured) error {
	tenantNamespace := cmp.Or(child.GetNamespace(), r.Object.GetNamespace())
	// The scope of a custom kind was checked in one backend only, and may have changed since.
	if resource.Scope != v1alpha1.ScopeNamespaced && untyped.IsClusterScoped(r.Backends[r.backend].Client, child) {
		if err := r.graph.CheckScope(resource, v1alpha1.ScopeCluster); err != nil {
			return err
		}
		tenantNamespace = r.Object.GetNamespace()
	}
	if r.readyNamespaces.Has(tenantNamespace) || !r.catalog.setsUpNamespaces() {
		return nil
	}

	g, release, err := r.releaseOfNamespace(ctx)
	if err != nil {
		return err
	}
	inputs, err := r.inputsFor(ctx, g, release)
	if err != nil {
		return err
	}
	backend := r.Backends[r.backend].In(tenantNamespace)
	namespace, err := g.RenderBackendNamespace(ctx, inputs, backend.Namespace)
	if err != nil {
		return err
	}
	var objects []client.Object
	for _, obj := range namespace.Objects {
		objects = append(objects, obj)
	}
	if err := backend.SetUpNamespace(ctx, namespace.Labels, objects...); err != nil {
		if apierrors.IsConflict(err) {
			return err
		}
		return runtime.RetryError{Reason: "NamespaceNotReady", Message: "The provider cannot set up the namespace for this instance.", Err: err}
	}
	r.readyNamespaces.Insert(tenantNamespace)
	return nil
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
	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", undoStopAnnotation)

	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", backendAnnotation)
	if resource.InBackend() && r.catalog.hasSeveralBackends() {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{backendAnnotation: r.backend}))
	}
}

// holdsData reports whether pruning a child of the resource would lose data. That is also so for an instance of
// another Blueprint, which may own a volume.
func (r *reconciliation) holdsData(resource *graph.Resource) bool {
	return resource.HoldsData() || r.catalog.BlueprintKinds.Has(resource.Kind.GroupKind())
}

// explainRejection turns a server's rejection of a child into the reason ChildRefused, and returns other errors as
// they are. The tenant reads the message, so it names the rejected fields but not their values. The full error goes
// to the log, unless it may quote a Secret.
func explainRejection(resource *graph.Resource, name string, err error) error {
	if _, isExplained := errors.AsType[runtime.StalledError](err); isExplained {
		return err
	}
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	isRejection := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
	if !ok || !isRejection {
		return err
	}
	// The runtime tells the tenant of a denial by its own webhook or policy, and retries. It does not quote one of a Secret.
	isDenial := strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
	runtimeRedactsMessage := !resource.Sensitive || resource.Kind.Kind == "Secret"
	if isDenial && runtimeRedactsMessage && !resource.InBackend() {
		return err
	}

	return refusal(resource, err, "ChildRefused", fmt.Sprintf("The server refuses the %s %q of the resource %s: %s.",
		resource.Kind.Kind, name, resource.ID, rejectedFields(statusErr)))
}

// rejectedFields returns the reason of a rejection, and the fields that it is about.
func rejectedFields(rejection *apierrors.StatusError) string {
	causes := []string{string(rejection.ErrStatus.Reason)}
	if details := rejection.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			causes = append(causes, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		}
	}
	return strings.Join(causes, ", ")
}

func refusal(resource *graph.Resource, cause error, reason, message string) error {
	stalled := runtime.StalledError{Reason: reason, Message: message}
	if !resource.Sensitive {
		stalled.Err = cause
	}
	return stalled
}
