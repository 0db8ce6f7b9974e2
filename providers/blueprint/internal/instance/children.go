package instance

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// These labels are stored on children, so they must never change.
const (
	// instanceLabel has a digest of the instance's name, which may be too long for a label.
	instanceLabel = "blueprints.bindery.dev/instance"
	resourceLabel = "blueprints.bindery.dev/resource"
)

func (p *reconciliation) digest() string {
	sum := sha256.Sum256([]byte(p.Object.GetName()))
	return hex.EncodeToString(sum[:16])
}

// clientIn returns the client and the namespace of the children in a backend, or in the tenant's workspace.
func (p *reconciliation) clientIn(backend string) (client.Client, string) {
	if backend == "" {
		return p.Client, p.Object.GetNamespace()
	}
	return p.Backends[backend].Client, p.Backends[backend].Namespace
}

// A world applies one pass's children.
type applier struct {
	ctx context.Context
	*reconciliation
}

func (w *applier) backendOf(r *graph.Resource) string {
	if r.InBackend() {
		return w.catalog.Backends[w.graph.Spec.Version]
	}
	return ""
}

func (w *applier) SecretData(r *graph.Resource, name string) (map[string][]byte, error) {
	c, namespace := w.clientIn(w.backendOf(r))
	secret := blank(r.Kind)
	err := c.Get(w.ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	return decode[corev1.Secret](secret).Data, client.IgnoreNotFound(err)
}

func (w *applier) Apply(r *graph.Resource, child *unstructured.Unstructured) (err error) {
	child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{instanceLabel: w.digest(), resourceLabel: r.ID}))
	// Another Blueprint's instance would take its volumes and generated Secrets with it.
	if kind := r.Kind.GroupKind(); !r.Prunable && (len(r.Generate) > 0 || w.catalog.Offered.Has(kind) || kind == schema.GroupKind{Kind: "PersistentVolumeClaim"}) {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{runtime.KeepAnnotation: "true"}))
	}
	unstructured.RemoveNestedField(child.Object, "metadata", "annotations", stoppedKey) // A template may pass a tenant's annotations on.
	w.markRestart(child)
	backend, scaled := w.backendOf(r), isScaled(child)
	if backend == "" {
		err = w.reconciliation.Apply(w.ctx, child)
	} else {
		err = w.ApplyIn(w.ctx, backend, child)
	}
	if err != nil {
		return explainRejection(r, child.GetName(), err)
	}
	return w.start(w.ctx, backend, child, scaled)
}

// refusal names the fields that a server has refused, and not their values. Those go to the log, unless they may be secret.
func explainRejection(r *graph.Resource, name string, err error) error {
	refused, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsRequestEntityTooLargeError(err) {
		return err
	}
	causes := []string{string(refused.ErrStatus.Reason)}
	if details := refused.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			causes = append(causes, fmt.Sprintf("%s (%s)", cause.Field, cause.Type))
		}
	}
	if r.Secret {
		err = nil
	}
	return runtime.StalledError{Reason: "ChildRefused", Err: err, Message: fmt.Sprintf("The server refuses the %s %q of the resource %s: %s.", r.Kind.Kind, name, r.ID, strings.Join(causes, ", "))}
}

// A stored child is one that an earlier pass has applied.
type stored struct {
	*unstructured.Unstructured
	backend string
}

// children returns the instance's children of the kinds that a test admits. Those in a backend are read live.
func (p *reconciliation) children(ctx context.Context, admits func(schema.GroupVersionKind) bool) (children []stored, _ error) {
	for backend, kinds := range p.catalog.Kinds {
		c, namespace := p.clientIn(backend)
		for _, kind := range kinds {
			if admits != nil && !admits(kind) {
				continue
			}
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			// What a claim hides in a tenant's workspace goes with its owner all the same.
			if err := c.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{instanceLabel: p.digest()}); err != nil && (backend != "" || !apierrors.IsForbidden(err)) {
				return nil, err
			}
			for _, item := range list.Items {
				// A workload's controller may pass the labels on to objects of its own.
				if backend == "" && metav1.IsControlledBy(&item, p.Object) || backend != "" && metav1.GetControllerOf(&item) == nil {
					children = append(children, stored{&item, backend})
				}
			}
		}
	}
	return children, nil
}

// finalize deletes the children of one resource at a time, in reverse order. The runtime and kcp remove any others afterwards.
func (s *Service) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	p := s.begin(req)
	children, err := p.children(ctx, nil)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, r := range slices.Backward(cmp.Or(p.catalog.ByVersion[p.status.InstalledVersion], p.catalog.Latest).Resources) {
		if left, err := p.remove(ctx, r.ID, children); err != nil {
			return reconcile.Result{}, err
		} else if left {
			return reconcile.Result{RequeueAfter: time.Minute}, nil // The deletions wake it sooner.
		}
	}
	return reconcile.Result{}, nil
}

func (p *reconciliation) remove(ctx context.Context, id string, children []stored) (left bool, _ error) {
	for _, child := range children {
		if child.GetLabels()[resourceLabel] != id {
			continue
		}
		if left = true; child.GetDeletionTimestamp() == nil {
			c, _ := p.clientIn(child.backend)
			err := c.Delete(ctx, child.Unstructured, client.Preconditions{UID: new(child.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
			if err == nil {
				p.Eventf(corev1.EventTypeNormal, "Deleting", "Deleted the %s %q.", child.GetKind(), child.GetName())
			} else if !apierrors.IsNotFound(err) {
				return true, err
			}
		}
	}
	return left, nil
}
