package tenants

import (
	"context"
	"slices"

	"github.com/kcp-dev/sdk/apis/core"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// bindingsByExport has APIBindings by the export that they refer to, as PATH:EXPORT.
// They are unstructured, because their API version depends on the server.
type bindingsByExport = map[string]*unstructured.Unstructured

// exportRef returns the export of a Plan's binding, as PATH:EXPORT.
func exportRef(b v1alpha1.Binding) string {
	return b.Path + ":" + b.Export
}

// boundExportRef returns the export that an APIBinding refers to, as PATH:EXPORT.
func boundExportRef(binding *unstructured.Unstructured) string {
	export, _, _ := unstructured.NestedStringMap(binding.Object, "spec", "reference", "export")
	return export["path"] + ":" + export["name"]
}

// ensureBindings binds the Plan's exports. It returns the exports that only an earlier Plan had, and that stay bound.
func (r *reconciliation) ensureBindings(ctx context.Context) (kept []string, err error) {
	err = retryWhileProvisioning(ctx, func() error {
		var syncErr error
		kept, syncErr = r.syncBindings(ctx)
		return syncErr
	})
	return kept, err
}

// syncBindings is one attempt of ensureBindings.
func (r *reconciliation) syncBindings(ctx context.Context) (kept []string, err error) {
	existing, err := r.listBindings(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.recordBindings(ctx, existing); err != nil {
		return nil, err
	}

	var errs []error
	for _, b := range r.plan.Bindings {
		errs = append(errs, ensureBinding(ctx, r.child, r.owner.BindingKind(), b, existing[exportRef(b)]))
	}
	// A typing mistake in the Plan looks like one binding dropped and another added.
	// So no binding is deleted until all that the Plan lists work.
	if err := mostSeriousError(errs); err != nil {
		return nil, err
	}
	return r.removeDroppedBindings(ctx, existing)
}

func (r *reconciliation) listBindings(ctx context.Context) (bindingsByExport, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(r.owner.BindingKind().GroupVersion().WithKind("APIBindingList"))
	if err := r.child.List(ctx, list); err != nil {
		return nil, err
	}

	bindings := bindingsByExport{}
	for i := range list.Items {
		bindings[boundExportRef(&list.Items[i])] = &list.Items[i]
	}
	return bindings, nil
}

// recordBindings updates the record's list of the bindings that Bindery has created.
// It adds those that are about to be created, and drops those that no longer exist.
func (r *reconciliation) recordBindings(ctx context.Context, existing bindingsByExport) error {
	created := sets.New(r.record.Status.Bindings...).Intersection(sets.KeySet(existing))
	for _, b := range r.plan.Bindings {
		if existing[exportRef(b)] == nil {
			created.Insert(exportRef(b))
		}
	}
	return r.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) { record.Status.Bindings = sets.List(created) })
}

// mostSeriousError prefers an error that somebody has to fix to one that only says that kcp has not finished.
func mostSeriousError(errs []error) error {
	for _, err := range errs {
		if err != nil && !isProvisioning(err) {
			return err
		}
	}
	return firstError(errs...)
}

// removeDroppedBindings handles the bindings that Bindery created and that the Plan no longer lists.
// It deletes them if the Plan says so, and otherwise returns their exports.
func (r *reconciliation) removeDroppedBindings(ctx context.Context, existing bindingsByExport) (kept []string, err error) {
	var errs []error
	for _, ref := range r.record.Status.Bindings {
		inPlan := slices.ContainsFunc(r.plan.Bindings, func(b v1alpha1.Binding) bool { return exportRef(b) == ref })
		binding := existing[ref]
		// A binding without the label has been created again, or taken over, by the team.
		if inPlan || binding == nil || !isManaged(binding) {
			continue
		}

		if !r.plan.RemoveDroppedBindings {
			kept = append(kept, ref)
			continue
		}
		evidence := runtime.Evidence{Reason: "DroppedFromPlan", Message: "the Plan no longer lists it, and removes dropped bindings"}
		errs = append(errs, explainRejection("the removal of "+ref, runtime.Delete(ctx, r.child, binding, evidence)))
	}
	return kept, firstError(errs...)
}

// bindingInProgress is the error for a binding that kcp has not completed yet.
func bindingInProgress(b v1alpha1.Binding) error {
	return provisioningError("Binding", "kcp is binding %s.", exportRef(b))
}

// ensureBinding takes the next step towards a usable APIBinding, and returns nil once it is usable.
// existing is nil if there is no APIBinding for the export yet.
func ensureBinding(
	ctx context.Context, c client.Client, kind schema.GroupVersionKind, b v1alpha1.Binding, existing *unstructured.Unstructured,
) error {
	if existing == nil {
		return createBinding(ctx, c, kind, b)
	}
	if existing.GetDeletionTimestamp() != nil {
		return provisioningError("BindingDeleted",
			"The binding of %s is being deleted. It is made again once it is gone.", exportRef(b))
	}
	if b.AcceptClaims {
		if err := acceptClaims(ctx, c, b, existing); err != nil {
			return err
		}
	}
	return checkBindingUsable(existing, b)
}

// createBinding creates an APIBinding. After a success it returns bindingInProgress, so the result is never nil.
func createBinding(ctx context.Context, c client.Client, kind schema.GroupVersionKind, b v1alpha1.Binding) error {
	export := map[string]any{"path": b.Path, "name": b.Export}
	binding := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"reference": map[string]any{"export": export}},
	}}
	binding.SetGroupVersionKind(kind)
	binding.SetName(b.Export)
	binding.SetLabels(managedLabels())
	// Older servers fill in the workspace's path only if the annotation is there.
	binding.SetAnnotations(map[string]string{core.LogicalClusterPathAnnotationKey: ""})

	err := c.Create(ctx, binding)
	switch {
	case apierrors.IsAlreadyExists(err):
		return failedError("BindingFailed", "The export %s cannot be bound: an APIBinding with its name, "+
			"which may hold data, refers to another export. Check the path in the Plan.", exportRef(b))
	case isRejected(err):
		return failedError("ExportUnavailable", "The export %s does not exist, or the provider may not bind it.", exportRef(b))
	case err != nil:
		return err
	}

	// A mutating webhook of the team could use the owner's rights to bind another export.
	if boundExportRef(binding) != exportRef(b) {
		if err := runtime.Delete(ctx, c, binding, tamperedWith); err != nil {
			return err
		}
		return failedError("BindingFailed", "A webhook in the workspace changes the binding of %s. Remove it.", exportRef(b))
	}
	return bindingInProgress(b)
}

// acceptClaims accepts all permission claims of an APIBinding. It returns nil only if they were accepted already.
func acceptClaims(ctx context.Context, c client.Client, b v1alpha1.Binding, binding *unstructured.Unstructured) error {
	what := "the claims of " + exportRef(b)
	changed, err := provider.AcceptClaims(binding)
	if err != nil {
		return explainRejection(what, err)
	}
	if !changed {
		return nil
	}

	// A conflict is expected, because kcp writes a new binding several times.
	if err := c.Update(ctx, binding); err != nil && !apierrors.IsConflict(err) {
		return explainRejection(what, err)
	}
	return bindingInProgress(b)
}
