package tenantclient

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var errEventsUnclaimed = errors.New("the tenant has not accepted a claim on events")

// Recorder returns a recorder whose events land in the tenant's workspace, or else in the log.
func Recorder(t *tenant.Tenant, component string) record.EventRecorder { return recorder{t, component} }

// A recorder writes core Events, the only ones that a claim gives access to on every server.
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
		ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Type: eventType, Reason: reason, Message: fmt.Sprintf(format, args...),
	})
}

func (r recorder) record(obj runtime.Object, event *corev1.Event) {
	bound := endpoint.Event{Event: event, Cluster: r.tenant.Cluster, Log: r.tenant.Logger(r.tenant.Endpoint.Log)}
	involved, err := reference.GetReference(r.tenant.Endpoint.Scheme, obj)
	if err != nil {
		bound.LogNotStored(err)
		return
	}
	now := metav1.Now()
	event.Name, event.Namespace = util.GenerateEventName(involved.Name, now.UnixNano()), cmp.Or(involved.Namespace, metav1.NamespaceDefault)
	event.InvolvedObject, event.Source.Component, event.ReportingController = *involved, r.component, r.component
	event.FirstTimestamp, event.LastTimestamp, event.Count = now, now, 1
	switch {
	case r.tenant.Err() != nil:
		bound.LogNotStored(r.tenant.Err())
	case !r.tenant.Fence.AllowsWrites():
		bound.LogNotStored(r.tenant.NotLeaderError())
	case r.tenant.Endpoint.SingleCluster == "" && !r.tenant.Grants().InForce(corev1.Resource("events")):
		bound.LogNotStored(errEventsUnclaimed)
	default:
		r.tenant.Endpoint.RecordEvent(bound)
	}
}

// An actionRecorder offers the interface of events.k8s.io.
type actionRecorder struct{ core recorder }

func (r actionRecorder) Eventf(regarding, related runtime.Object, eventType, reason, action, format string, args ...any) {
	event := &corev1.Event{Type: eventType, Reason: reason, Action: action, Message: fmt.Sprintf(format, args...)}
	if related != nil {
		event.Related, _ = reference.GetReference(r.core.tenant.Endpoint.Scheme, related) // The event is of use without it.
	}
	r.core.record(regarding, event)
}
