// Package release removes Bindery's finalizers.
package release

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/finalizer"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// Find returns the objects, of the export's kinds and of those that it claims, that have one of its
// default finalizers or one of the extra ones. Each comes with those finalizers.
func Find(ctx context.Context, e *survey.Export, extra []string) (held []Target, _ error) {
	own := survey.Resources(e.APIExport)
	resources, errs := slices.Clone(own), []error{e.Err()}
	for _, claim := range e.Spec.PermissionClaims {
		resources = append(resources, schema.GroupResource{Group: claim.Group, Resource: claim.Resource})
	}
	for i, resource := range resources {
		err := e.Objects(ctx, resource.WithVersion(""), func(obj survey.Object) {
			ours := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool {
				return !finalizer.Of(e.Name, name, i < len(own)) && !slices.Contains(extra, name)
			})
			if len(ours) > 0 {
				obj.Object = map[string]any{"metadata": obj.Object["metadata"]}
				held = append(held, Target{obj, ours})
			}
		})
		// No controller has run for a claimed kind that cannot be listed.
		if i < len(own) || !apierrors.IsForbidden(err) {
			errs = append(errs, err)
		}
	}
	return held, cmp.Or(errs...)
}

// A Target is an object's metadata, and some of its finalizers.
type Target struct {
	survey.Object
	Finalizers []string
}

// Release takes those finalizers off, and leaves others alone.
func (h Target) Release(ctx context.Context) error {
	server, url := h.Tenant.Endpoint.REST, survey.Locate(h.Tenant.Cluster.Path(), h.Resource, h.GetNamespace())
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var live metav1.PartialObjectMetadata
		if err := survey.ReadJSON(ctx, server.Get().AbsPath(url, h.GetName()), &live); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
		live.Finalizers = slices.DeleteFunc(live.Finalizers, func(name string) bool { return slices.Contains(h.Finalizers, name) })
		body, err := patch.Data(&live)
		if err != nil {
			return err
		}
		return server.Patch(types.MergePatchType).AbsPath(url, h.GetName()).Body(body).Do(ctx).Error()
	}))
}
