package tenantclient

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var errEventsNotClaimed = errors.New("the export has no claim on events, or the tenant has not accepted it")

// Recorder returns a recorder that writes Events to the tenant's workspace. An Event that cannot be
// written there is logged.
func Recorder(t *tenant.Tenant, component string) record.EventRecorder {
	return recorder{tenant: t, component: component}
}

// A recorder writes core/v1 Events. In kcp, a claim on events.k8s.io alone does not allow writing any.
type recorder struct {
	tenant    *tenant.Tenant
	component string
}

func (r recorder) Event(obj runtime.Object, eventType, reason, message string) {
	r.record(obj, &corev1.Event{Type: eventType, Reason: reason, Message: message})
}

func (r recorder) Eventf(obj runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(obj, eventType, reason, fmt.Sprintf(format, args...))
}

func (r recorder) AnnotatedEventf(obj runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any) {
	r.record(obj, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Annotations: annotations},
		Type:       eventType,
		Reason:     reason,
		Message:    fmt.Sprintf(format, args...),
	})
}

// record completes an Event about obj, and passes it to the endpoint's writer.
func (r recorder) record(obj runtime.Object, event *corev1.Event) {
	e := r.tenant.Endpoint
	pending := endpoint.Event{Event: event, Cluster: r.tenant.Cluster, Log: r.tenant.Logger(e.Log)}
	involved, err := reference.GetReference(e.Scheme, obj)
	if err != nil {
		pending.LogNotStored(err)
		return
	}

	now := metav1.Now()
	event.Name = recordutil.GenerateEventName(involved.Name, now.UnixNano())
	event.Namespace = cmp.Or(involved.Namespace, metav1.NamespaceDefault)
	event.InvolvedObject = *involved
	event.Source.Component = r.component
	event.ReportingController = r.component
	event.FirstTimestamp = now
	event.LastTimestamp = now
	event.Count = 1

	if err := r.checkMayWrite(); err != nil {
		pending.LogNotStored(err)
		return
	}
	e.RecordEvent(pending)
}

func (r recorder) checkMayWrite() error {
	t := r.tenant
	if err := t.Err(); err != nil {
		return err
	}
	if !t.Fence.AllowsWrites() {
		return t.NotLeaderError()
	}
	if t.Endpoint.IsVirtualWorkspace() && !t.Grants().IsInForce(corev1.Resource("events")) {
		return errEventsNotClaimed
	}
	return nil
}

// An eventsRecorder has the interface of the events.k8s.io recorder, and also writes core/v1 Events.
type eventsRecorder struct{ core recorder }

func (r eventsRecorder) Eventf(regarding, related runtime.Object, eventType, reason, action, format string, args ...any) {
	event := &corev1.Event{Type: eventType, Reason: reason, Action: action, Message: fmt.Sprintf(format, args...)}
	if related != nil {
		// The Event is still useful if the related object has no reference.
		event.Related, _ = reference.GetReference(r.core.tenant.Endpoint.Scheme, related)
	}
	r.core.record(regarding, event)
}
