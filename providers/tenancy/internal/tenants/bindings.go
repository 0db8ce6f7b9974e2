package tenants

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kcp-dev/sdk/apis/core"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// exportOf returns what an APIBinding refers to, as PATH:EXPORT.
func exportOf(binding *unstructured.Unstructured) string {
	export, _, _ := unstructured.NestedStringMap(binding.Object, "spec", "reference", "export")
	return export["path"] + ":" + export["name"]
}

func refOf(b v1alpha1.Binding) string { return b.Path + ":" + b.Export }

func (p *reconciliation) listBindings(ctx context.Context) (map[string]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(p.owner.Binding.GroupVersion().WithKind("APIBindingList"))
	err := p.child.List(ctx, list)
	bindings := map[string]*unstructured.Unstructured{}
	for i := range list.Items {
		bindings[exportOf(&list.Items[i])] = &list.Items[i]
	}
	return bindings, err
}

// ensureBindings returns those of earlier Plans that are kept.
func (p *reconciliation) ensureBindings(ctx context.Context, plan *v1alpha1.PlanSpec) (kept []string, err error) {
	err = retryWhileProvisioning(ctx, func() error {
		stored, err := p.listBindings(ctx)
		if err != nil {
			return err
		}
		// What is about to be made is recorded first, and what is gone is forgotten.
		err = p.edit(ctx, func(r *v1alpha1.WorkspaceRecord) {
			made := sets.New(r.Status.Bindings...).Intersection(sets.KeySet(stored))
			for _, b := range plan.Bindings {
				if stored[refOf(b)] == nil {
					made.Insert(refOf(b))
				}
			}
			r.Status.Bindings = sets.List(made)
		})
		if err != nil {
			return err
		}
		var errs []error
		for _, b := range plan.Bindings {
			errs = append(errs, bind(ctx, p.child, p.owner.Binding, b, stored[refOf(b)]))
		}
		// A mistake in the Plan looks like one binding dropped and another added, so nothing goes until all others work.
		if err = worst(errs); err == nil {
			kept, err = p.dropBindings(ctx, plan, stored)
		}
		return err
	})
	return kept, err
}

// worst prefers what somebody has to mend to what kcp is still doing.
func worst(errs []error) error {
	for _, err := range errs {
		if known, _ := errors.AsType[notReadyError](err); err != nil && known.phase != v1alpha1.PhaseProvisioning {
			return err
		}
	}
	return cmp.Or(errs...)
}

func (p *reconciliation) dropBindings(ctx context.Context, plan *v1alpha1.PlanSpec, stored map[string]*unstructured.Unstructured) (kept []string, err error) {
	for _, ref := range p.record.Status.Bindings {
		binding := stored[ref]
		// Without the label, the team has made it anew, or taken it over.
		if binding == nil || binding.GetLabels()[v1alpha1.ManagedLabel] == "" || slices.ContainsFunc(plan.Bindings, func(b v1alpha1.Binding) bool { return refOf(b) == ref }) {
			continue
		}
		if !plan.RemoveDroppedBindings {
			kept = append(kept, ref)
		} else if binding.GetDeletionTimestamp() == nil {
			err = cmp.Or(err, inside("the removal of "+ref, client.IgnoreNotFound(p.child.Delete(ctx, binding, client.Preconditions{UID: new(binding.GetUID())}))))
		}
	}
	return kept, err
}

// bind takes one step towards a usable binding, from the one that is stored, if any. It returns nil once there is none left.
func bind(ctx context.Context, c client.Client, kind schema.GroupVersionKind, b v1alpha1.Binding, stored *unstructured.Unstructured) error {
	binding := provisioningError("Binding", "kcp is binding %s.", refOf(b))
	if stored == nil {
		want := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"reference": map[string]any{"export": map[string]any{"path": b.Path, "name": b.Export}}}}}
		want.SetGroupVersionKind(kind)
		want.SetName(b.Export)
		want.SetLabels(managed("", "").Labels)
		// Older servers fill in the workspace's path only if the annotation is there.
		want.SetAnnotations(map[string]string{core.LogicalClusterPathAnnotationKey: ""})
		switch err := c.Create(ctx, want); {
		case apierrors.IsAlreadyExists(err):
			return failedError("BindingFailed", "The export %s cannot be bound: an APIBinding of its name, which may hold data, refers to another. Check the path in the Plan.", refOf(b))
		case refused(err):
			return failedError("ExportUnavailable", "The export %s does not exist, or the provider may not bind it.", refOf(b))
		case err == nil && exportOf(want) != refOf(b):
			return cmp.Or(c.Delete(ctx, want, client.Preconditions{UID: new(want.GetUID())}), failedError("BindingFailed", "A webhook in the workspace changes the binding of %s. Remove it.", refOf(b)))
		default:
			return cmp.Or(err, binding)
		}
	}
	if stored.GetDeletionTimestamp() != nil {
		return provisioningError("BindingDeleted", "The binding of %s is being deleted. It is made again once it is gone.", refOf(b))
	}
	if b.AcceptClaims {
		changed, err := provider.AcceptClaims(stored)
		if err == nil && changed {
			// kcp writes a new binding several times.
			if err = c.Update(ctx, stored); err == nil || apierrors.IsConflict(err) {
				return binding
			}
		}
		if err != nil {
			return inside("the claims of "+refOf(b), err)
		}
	}
	return stateOf(stored, b, binding)
}
