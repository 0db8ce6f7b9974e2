package apiexport

import (
	"context"
	"fmt"
	"sync/atomic"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// collection returns all objects of a resource of apis.kcp.io in the provider workspace.
func (s *Supervisors) collection(resource string) listwatch.Collection {
	return listwatch.Collection{
		Path: kcpapi.ResourcePath(s.Workspace, apisv1alpha1.SchemeGroupVersion.WithResource(resource), ""),
	}
}

// watchExport watches one APIExport until ctx ends. It selects by name, which an RBAC rule with
// resourceNames allows.
func (s *Supervisors) watchExport(ctx context.Context, name string, sink listwatch.Sink[*apisv1alpha1.APIExport]) {
	collection := s.collection("apiexports")
	collection.FieldSelector = "metadata.name=" + name
	reflector := listwatch.Reflector[*apisv1alpha1.APIExport]{
		Client: s.Server.REST,
		Locate: listwatch.Fixed(collection),
		New:    listwatch.NewStruct[apisv1alpha1.APIExport],
		Sink:   sink,
		// managedFields record when the export's spec was last changed.
		KeepManagedFields: true,
	}
	reflector.Run(ctx)
}

// watchMatchingExports watches the APIExports that match a label selector until ctx ends.
func (s *Supervisors) watchMatchingExports(ctx context.Context, selector string, sink listwatch.Sink[*metav1.PartialObjectMetadata]) {
	collection := s.collection("apiexports")
	collection.LabelSelector = selector
	collection.MetadataOnly = true
	reflector := listwatch.Reflector[*metav1.PartialObjectMetadata]{
		Client: s.Server.REST,
		Locate: listwatch.Fixed(collection),
		New:    listwatch.NewStruct[metav1.PartialObjectMetadata],
		Sink:   sink,
	}
	reflector.Run(ctx)
}

// A sliceWatch watches all APIExportEndpointSlices of the provider workspace, since any of them may refer
// to the export. If RBAC forbids that, it watches only the slice that has the export's name.
type sliceWatch struct {
	listwatch.SnapshotSink[*apisv1alpha1.APIExportEndpointSlice]
	reflector  listwatch.Reflector[*apisv1alpha1.APIExportEndpointSlice]
	allSlices  listwatch.Collection
	export     string
	onlyByName atomic.Bool
}

func (s *Supervisors) newSliceWatch(export string, changed async.Signal) *sliceWatch {
	w := &sliceWatch{allSlices: s.collection("apiexportendpointslices"), export: export}
	w.Changed = changed
	w.reflector.Client = s.Server.REST
	w.reflector.Locate = w.locate
	w.reflector.New = listwatch.NewStruct[apisv1alpha1.APIExportEndpointSlice]
	w.reflector.Sink = w
	return w
}

func (w *sliceWatch) locate(context.Context) (listwatch.Collection, error) {
	collection := w.allSlices
	if w.onlyByName.Load() {
		collection.FieldSelector = "metadata.name=" + w.export
	}
	return collection, nil
}

// ReportHealth implements listwatch.Sink. While requests are forbidden, the watch alternates between its
// two forms. It reports the error only when the narrower form is forbidden too.
func (w *sliceWatch) ReportHealth(err error) {
	if apierrors.IsForbidden(err) {
		wasByName := w.onlyByName.Load()
		w.onlyByName.Store(!wasByName)
		if !wasByName {
			return
		}
	}
	w.SnapshotSink.ReportHealth(err)
}

// retryWatchingAll asks for all slices again, in case RBAC allows that by now.
func (w *sliceWatch) retryWatchingAll() {
	if wasByName := w.onlyByName.Swap(false); wasByName {
		w.reflector.Relist()
	}
}

// explainWatchError adds the likely cause and remedy to an error from watching a resource in the provider workspace.
func explainWatchError(resource string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		// kcp gives the same answer for a workspace that is missing and for one that the user may not enter.
		return fmt.Errorf("the workspace does not exist, or the credentials may not list and watch %s in it; "+
			"check the path, or grant that (%w)", resource, apierror.Explain(err))
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the workspace does not exist, or the server is not a kcp; check the path and the address (%w)", err)
	default:
		return apierror.Explain(err)
	}
}
