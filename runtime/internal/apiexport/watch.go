package apiexport

import (
	"context"
	"fmt"
	"sync/atomic"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

func (s *Supervisors) collection(resource string) listwatch.Collection {
	return listwatch.Collection{Path: s.Workspace.RequestPath() + "/apis/apis.kcp.io/v1alpha1/" + resource}
}

// watchExport asks by name, which is what a role with resourceNames allows.
func (s *Supervisors) watchExport(ctx context.Context, name string, into *listwatch.SnapshotSink[*apisv1alpha1.APIExport]) {
	collection := s.collection("apiexports")
	collection.FieldSelector = "metadata.name=" + name
	loop := listwatch.Reflector[*apisv1alpha1.APIExport]{
		Client: s.Server.REST, Locate: listwatch.Fixed(collection), New: listwatch.NewStruct[apisv1alpha1.APIExport], Sink: into,
	}
	loop.Run(ctx)
}

func (s *Supervisors) watchMatching(ctx context.Context, selector string, into *listwatch.SnapshotSink[*metav1.PartialObjectMetadata]) {
	collection := s.collection("apiexports")
	collection.LabelSelector = selector
	loop := listwatch.Reflector[*metav1.PartialObjectMetadata]{
		Client: s.Server.REST, Locate: listwatch.Fixed(collection), New: listwatch.NewStruct[metav1.PartialObjectMetadata], Sink: into,
	}
	loop.Run(ctx)
}

// A sliceWatch follows all slices of the workspace, since any may refer to the
// export. If the credentials may not, it follows the one named like the export.
type sliceWatch struct {
	listwatch.SnapshotSink[*apisv1alpha1.APIExportEndpointSlice]
	loop   listwatch.Reflector[*apisv1alpha1.APIExportEndpointSlice]
	byName atomic.Bool
}

func (s *Supervisors) newSliceWatch(name string, changed async.Signal) *sliceWatch {
	w := &sliceWatch{}
	w.Changed = changed
	w.loop.Client, w.loop.New, w.loop.Sink = s.Server.REST, listwatch.NewStruct[apisv1alpha1.APIExportEndpointSlice], w
	w.loop.Locate = func(context.Context) (listwatch.Collection, error) {
		collection := s.collection("apiexportendpointslices")
		if w.byName.Load() {
			collection.FieldSelector = "metadata.name=" + name
		}
		return collection, nil
	}
	return w
}

func (w *sliceWatch) Report(err error) {
	if apierrors.IsForbidden(err) && !w.byName.Swap(!w.byName.Load()) {
		return
	}
	w.SnapshotSink.ReportHealth(err)
}

// widen asks for all slices again, in case the right to has been granted since.
func (w *sliceWatch) widen() {
	if w.byName.Swap(false) {
		w.loop.Relist()
	}
}

func explain(resource string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the workspace does not exist, or the credentials may not list and watch %s in it; check the path, or grant that (%w)", resource, apierror.Explain(err))
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the workspace does not exist, or the server is not a kcp; check the path and the address (%w)", err)
	}
	return apierror.Explain(err)
}
