// Package release finds and removes the finalizers that an export's controllers have put on tenants'
// objects. The "release" command uses it, so that a service that no longer runs blocks no deletion.
package release

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/finalizer"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Target is an object with finalizers to remove.
type Target struct {
	// Object has only its metadata, so that a large number of targets fits in memory.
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
	obj.Object = map[string]any{"metadata": obj.Object["metadata"]}
	f.targets = append(f.targets, Target{Object: obj, Finalizers: finalizers})
}

// Remove removes the target's Finalizers from the object, and keeps all others. An object that is gone is no error.
func (t Target) Remove(ctx context.Context) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return t.tryRemove(ctx) })
	return client.IgnoreNotFound(err)
}

func (t Target) tryRemove(ctx context.Context) error {
	server := t.Tenant.Endpoint.REST
	collection := kcpapi.ResourcePath(t.Tenant.Cluster.Path(), t.Resource, t.GetNamespace())

	var live metav1.PartialObjectMetadata
	if err := survey.ReadJSON(ctx, server.Get().AbsPath(collection, t.GetName()), &live); err != nil {
		return err
	}

	// A merge patch replaces the whole list, so the lock protects a finalizer that was added since the read.
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	live.Finalizers = slices.DeleteFunc(live.Finalizers, func(name string) bool {
		return slices.Contains(t.Finalizers, name)
	})
	body, err := patch.Data(&live)
	if err != nil {
		return err
	}
	return server.Patch(types.MergePatchType).AbsPath(collection, t.GetName()).Body(body).Do(ctx).Error()
}
