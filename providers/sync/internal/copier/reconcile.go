package copier

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
	"github.com/bindery-kcp/bindery/runtime"
)

var originalIsBeingDeleted = runtime.Evidence{Reason: "OwnerDeleted", Message: "the tenant's object has a deletion timestamp"}

// A reconciliation is the state of one reconcile of one object.
type reconciliation struct {
	*copier
	request
	backendName string
	backend     runtime.Backend
	inputs      mapping.Inputs
	// copied has the related objects that have been copied so far.
	copied sets.Set[relatedKey]
}

func (c *copier) newReconciliation(req request) *reconciliation {
	backendName := c.Spec.Backend
	if c.Placement != nil {
		backendName = req.PlacedIn
	}
	backend := req.Backends[backendName]
	return &reconciliation{
		copier:      c,
		request:     req,
		backendName: backendName,
		backend:     backend,
		copied:      sets.New[relatedKey](),
		inputs: mapping.Inputs{
			Object:             req.Object,
			Path:               req.Tenant.Path.String(),
			Cluster:            req.Tenant.Cluster.String(),
			BackendNamespaceOf: func(namespace string) string { return backend.In(namespace).Namespace },
		},
	}
}

// reconcile returns nil only if it has made every copy, because the runtime then deletes all others.
func (c *copier) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	result, err := c.newReconciliation(req).run(ctx)
	// An evaluation that has run out of time says nothing about the spec, so it is retried.
	if failure, ok := errors.AsType[*expr.Error](err); ok && ctx.Err() == nil {
		message := fmt.Sprintf("The provider's SyncedResource cannot be evaluated for this object, at %s.", failure.Field)
		return result, runtime.StalledError{Reason: "RenderFailed", Message: message, Err: err}
	}
	return result, err
}

func (r *reconciliation) run(ctx context.Context) (reconcile.Result, error) {
	if err := r.backend.Err(); err != nil {
		return reconcile.Result{}, runtime.WaitingError{
			Reason:  "BackendUnavailable",
			Message: "The provider cannot reach the cluster for this object.",
			After:   time.Hour, // The runtime reconciles every object when the backend is back.
		}
	}
	if r.ReadsBackendObject {
		var err error
		if r.inputs.BackendObject, err = r.cachedCopy(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}

	if err := r.copyDown(ctx); err != nil {
		// The operator goes on working on the last spec that the backend has accepted, and the tenant should see that.
		earlier, _ := r.cachedCopy(ctx)
		if earlier == nil {
			return reconcile.Result{}, err
		}
		r.inputs.BackendObject = earlier
		r.copyStatusUp()
		_ = r.copyRelated(ctx, v1alpha1.FromBackend) // The first error is the one to show.
		return reconcile.Result{}, err
	}

	r.copyStatusUp()
	if err := r.copyRelated(ctx, v1alpha1.FromBackend); err != nil {
		return reconcile.Result{}, err
	}
	return r.delayPruning(ctx)
}

// copyDown copies the object, after the related objects that its operator will look for.
func (r *reconciliation) copyDown(ctx context.Context) error {
	if err := r.copyRelated(ctx, v1alpha1.FromTenant); err != nil {
		return err
	}
	copied, err := r.Down(ctx, r.inputs)
	if err != nil {
		return err
	}
	sent := *copied // ApplyIn gives its argument new content, and leaves the old as it is.
	if err := r.applyInBackend(ctx, copied); err != nil {
		return err
	}
	r.inputs.BackendObject = copied
	if refusal, hasDropped := r.ExplainDropped(&sent, copied); hasDropped {
		return runtime.RetryError{Reason: refusal.Reason, Message: refusal.Message}
	}
	return nil
}

// applyInBackend applies a copy, and puts an error into words for the tenant.
func (r *reconciliation) applyInBackend(ctx context.Context, copied *unstructured.Unstructured) error {
	err := r.ApplyIn(ctx, r.backendName, copied)
	if waiting, ok := errors.AsType[runtime.WaitingError](err); ok && copied.GroupVersionKind() == r.SourceKind() {
		// The runtime's message has the kind and the name that the copy has in the backend.
		waiting.Message = "The provider has another object of this name, or is still deleting one."
		return waiting
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
		return runtime.RetryError{Reason: "BackendUnavailable", Message: "The provider's cluster does not serve this kind at the moment.", Err: err}
	}
	refusal, isRefusal := r.Explain(err, copied, r.inputs)
	if !isRefusal {
		return err
	}
	// The cause is not logged, because it may quote a Secret. No watch reports a new quota, webhook or CRD, so it is retried.
	return runtime.RetryError{Reason: refusal.Reason, Message: refusal.Message}
}

// cachedCopy returns the backend's copy of the object, or nil.
func (r *reconciliation) cachedCopy(ctx context.Context) (*unstructured.Unstructured, error) {
	children, err := r.backend.Children(ctx)
	for _, child := range children {
		if copied, ok := child.(*unstructured.Unstructured); ok && copied.GroupVersionKind() == r.SourceKind() {
			return copied, nil
		}
	}
	return nil, err
}

// copyStatusUp replaces the status of the request's object. The runtime adds its condition, and stores any change.
func (r *reconciliation) copyStatusUp() {
	status := r.Up(r.Object, r.inputs.BackendObject)
	if status == nil {
		delete(r.Object.Object, "status")
	} else {
		r.Object.Object["status"] = status
	}
}

// finalize deletes the copy, and waits for the operator's finalizers. The operator may need the related objects until
// then. The runtime deletes those afterwards, and makes sure with live lists that nothing is left.
func (c *copier) finalize(ctx context.Context, req request) (reconcile.Result, error) {
	r := c.newReconciliation(req)
	copied, _ := r.cachedCopy(ctx) // If the backend cannot be read, the runtime's lists fail too.
	if copied == nil {
		return reconcile.Result{}, nil
	}
	if err := runtime.Delete(ctx, c.backendClient(r.backendName), copied, originalIsBeingDeleted); err != nil {
		return reconcile.Result{}, err
	}
	r.inputs.BackendObject = copied
	r.copyStatusUp()
	// The operator may be waiting for a corrected password, and other objects may share it. A failure must not block the deletion.
	_ = r.copyRelated(ctx, v1alpha1.FromTenant)
	return reconcile.Result{}, runtime.WaitingError{
		Reason:  "Finalizing",
		Message: "The deletion waits for the provider's operator.",
		After:   10 * time.Minute, // The deletion of the copy reconciles the object sooner.
	}
}
