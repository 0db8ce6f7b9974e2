// Package release finds and removes the finalizers that an export's controllers have put on tenants'
// objects. The "release" command uses it, so that a service that no longer runs blocks no deletion. Package
// publish uses it for a resource that it removes from an export.
package release

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/finalizer"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// concurrentRemovals is the number of objects that RemoveAll patches at once.
const concurrentRemovals = 8

// A Target is an object with finalizers to remove.
type Target struct {
	// Object is only a reference, so that a large number of targets fits in memory.
	survey.Object
	// Finalizers are those of the object's finalizers that Remove removes.
	Finalizers []string
}

// Find returns the objects that have one of the export's default finalizers, or one of extraFinalizers.
// It searches the export's own kinds and those that it claims. If some objects could not be listed, it
// returns those that it found, and the first error.
func Find(ctx context.Context, export *survey.Export, extraFinalizers []string) ([]Target, error) {
	f := finder{export: export, extraFinalizers: extraFinalizers, err: export.Err()}
	for _, resource := range kcpapi.ExportedResources(export.APIExport) {
		f.search(ctx, resource, true)
	}
	for _, claim := range export.Spec.PermissionClaims {
		f.search(ctx, schema.GroupResource{Group: claim.Group, Resource: claim.Resource}, false)
	}
	return f.targets, f.err
}

// FindIn is Find for one of the export's own resources, and for default finalizers only.
func FindIn(ctx context.Context, export *survey.Export, resource schema.GroupResource) ([]Target, error) {
	f := finder{export: export, err: export.Err()}
	f.search(ctx, resource, true)
	return f.targets, f.err
}

// RemovedResources returns the resources that tenants still have, but the export no longer offers. Find cannot
// reach their objects.
func RemovedResources(export *survey.Export) []string {
	removed := sets.New[string]()
	for _, tenant := range export.Tenants() {
		for _, bound := range tenant.Binding.Status.BoundResources {
			removed.Insert(schema.GroupResource{Group: bound.Group, Resource: bound.Resource}.String())
		}
	}
	for _, resource := range kcpapi.ExportedResources(export.APIExport) {
		removed.Delete(resource.String())
	}
	return sets.List(removed)
}

type finder struct {
	export          *survey.Export
	extraFinalizers []string

	targets []Target
	// err is the first error.
	err error
}

func (f *finder) search(ctx context.Context, resource schema.GroupResource, isExported bool) {
	err := f.export.EachObject(ctx, resource.WithVersion(""), func(obj survey.Object) { f.visit(obj, isExported) })
	if !isExported && apierrors.IsForbidden(err) {
		return // The claim does not include "list", so no controller can have run for this kind.
	}
	if f.err == nil {
		f.err = err
	}
}

func (f *finder) visit(obj survey.Object, isExported bool) {
	var finalizers []string
	for _, name := range obj.GetFinalizers() {
		if finalizer.BelongsTo(f.export.Name, name, isExported) || slices.Contains(f.extraFinalizers, name) {
			finalizers = append(finalizers, name)
		}
	}
	if len(finalizers) == 0 {
		return
	}
	f.targets = append(f.targets, Target{Object: obj.Reference(), Finalizers: finalizers})
}

// Remove removes the target's Finalizers from the object, and keeps all others. An object that is gone is no error.
func (t Target) Remove(ctx context.Context) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return t.tryRemove(ctx) })
	return t.IgnoreGone(ctx, err)
}

// RemoveAll calls Remove for several targets at once, and returns the error of each.
func RemoveAll(ctx context.Context, targets []Target) []error {
	errs := make([]error, len(targets))
	forEach(ctx, len(targets), func(i int) { errs[i] = targets[i].Remove(ctx) })
	return errs
}

// forEach calls do for each index below n, several at once. It does not stop when ctx ends, so that each of the
// remaining targets gets an error.
func forEach(ctx context.Context, n int, do func(i int)) {
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), concurrentRemovals, n, do)
}

func (t Target) tryRemove(ctx context.Context) error {
	live, err := t.LiveMetadata(ctx)
	if err != nil {
		return err
	}

	// A merge patch replaces the whole list, so the lock protects a finalizer that was added since the read.
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	live.Finalizers = slices.DeleteFunc(live.Finalizers, func(name string) bool {
		return slices.Contains(t.Finalizers, name)
	})
	body, err := patch.Data(live)
	if err != nil {
		return err
	}
	return t.MergePatch(ctx, body)
}
