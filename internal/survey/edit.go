package survey

import (
	"context"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// UnstructuredExport reads an export in the newest version that the server has. It is unstructured, so that an
// update keeps the fields that only a newer kcp knows. After a 404, the result has only a kind and a name.
func (w *Workspace) UnstructuredExport(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	hasV1alpha2, err := kcpclient.HasV1alpha2(w)
	if err != nil {
		return nil, err
	}
	version := apisv1alpha1.SchemeGroupVersion
	if hasV1alpha2 {
		version = apisv1alpha2.SchemeGroupVersion
	}
	export := &unstructured.Unstructured{}
	export.SetGroupVersionKind(version.WithKind("APIExport"))
	export.SetName(name)
	return export, w.Get(ctx, client.ObjectKey{Name: name}, export)
}

// EditExport reads an export, edits it and updates it. It starts over after a conflict.
func (w *Workspace) EditExport(ctx context.Context, name string, edit func(*unstructured.Unstructured) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		export, err := w.UnstructuredExport(ctx, name)
		if err != nil {
			return err
		}
		if err := edit(export); err != nil {
			return err
		}
		return w.Update(ctx, export)
	})
}

// ReplaceSchema makes an unstructured export refer to another schema, and keeps all of its other fields. It
// returns false if the export does not refer to the old one.
func ReplaceSchema(export *unstructured.Unstructured, oldName, newName string) bool {
	spec, _ := export.Object["spec"].(map[string]any)

	// v1alpha1 has a list of names, and v1alpha2 a list of objects.
	names, _ := spec["latestResourceSchemas"].([]any)
	for i, name := range names {
		if name == oldName {
			names[i] = newName
			return true
		}
	}
	resources, _ := spec["resources"].([]any)
	for _, item := range resources {
		resource, _ := item.(map[string]any)
		if resource["schema"] == oldName {
			resource["schema"] = newName
			return true
		}
	}
	return false
}

// HasSchema reports whether an unstructured export refers to a schema.
func HasSchema(export *unstructured.Unstructured, name string) bool {
	return ReplaceSchema(export, name, name)
}
