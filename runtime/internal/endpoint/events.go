package endpoint

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/queue"
)

const (
	// If more Events than this wait to be written, in all or for one tenant, further ones are only logged.
	maxPendingEvents          = 10_000
	maxPendingEventsPerTenant = 500

	eventWriteTimeout = 5 * time.Second
)

// An Event is a Kubernetes Event that is to be written to a logical cluster.
type Event struct {
	*corev1.Event
	Cluster logicalcluster.Name
	// Log receives the Event if it cannot be written.
	Log logr.Logger
}

// LogNotStored logs the Event, with the reason why it is not written to its cluster.
func (e Event) LogNotStored(cause error) {
	e.Log.Info("Event",
		"namespace", e.InvolvedObject.Namespace,
		"name", e.InvolvedObject.Name,
		"kind", e.InvolvedObject.Kind,
		"type", e.Type,
		"reason", e.Reason,
		"message", e.Message,
		"notStored", cause.Error())
}

// An eventWriter writes the Events of all tenants of an endpoint from one goroutine, which starts with
// the first Event. client-go's broadcaster would need three goroutines and a client for each tenant.
type eventWriter struct {
	start      sync.Once
	queue      *queue.Queue[*Event]
	correlator *record.EventCorrelator

	mu               sync.Mutex
	pendingByCluster map[logicalcluster.Name]int
}

// RecordEvent writes an Event in the background, with fair queuing between tenants.
func (e *Endpoint) RecordEvent(event Event) {
	w := &e.events
	w.start.Do(e.startEventWriter)
	pending := w.addPending(event.Cluster, 1)
	if pending > maxPendingEventsPerTenant || w.queue.Len() >= maxPendingEvents {
		w.addPending(event.Cluster, -1)
		event.LogNotStored(errors.New("too many events are waiting"))
		return
	}
	w.queue.Add(&event)
}

func (e *Endpoint) startEventWriter() {
	w := &e.events
	w.pendingByCluster = map[logicalcluster.Name]int{}
	w.correlator = record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{})
	w.queue = queue.New(queue.Options[*Event]{
		Name:     "bindery-events",
		Workers:  1,
		Limiter:  workqueue.DefaultTypedItemBasedRateLimiter[*Event](),
		TenantOf: func(event *Event) string { return event.Cluster.String() },
	})
	context.AfterFunc(e.ctx, w.queue.ShutDown)
	e.Go(e.writeEvents)
}

// addPending changes the count of a cluster's pending Events, and returns the new count.
func (w *eventWriter) addPending(cluster logicalcluster.Name, delta int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	pending := w.pendingByCluster[cluster] + delta
	if pending == 0 {
		delete(w.pendingByCluster, cluster)
	} else {
		w.pendingByCluster[cluster] = pending
	}
	return pending
}

func (e *Endpoint) writeEvents(ctx context.Context) {
	for {
		event, shutdown := e.events.queue.Get()
		if shutdown {
			return
		}
		if err := e.writeEvent(ctx, *event); err != nil {
			event.LogNotStored(err)
		}
		e.events.addPending(event.Cluster, -1)
		e.events.queue.Done(event)
	}
}

func (e *Endpoint) writeEvent(ctx context.Context, event Event) error {
	ctx, cancel := context.WithTimeout(WithCluster(ctx, event.Cluster), eventWriteTimeout)
	defer cancel()
	if e.KeepAllEvents {
		return e.Client.Create(ctx, event.Event)
	}

	// All tenants share the correlator. Its keys include the source, so this keeps their Events apart.
	event.Source.Host = event.Cluster.String()
	correlated, err := e.events.correlator.EventCorrelate(event.Event)
	if err != nil || correlated.Skip {
		return err
	}
	stored, err := e.createOrCountEvent(ctx, correlated)
	if err != nil {
		return err
	}
	e.events.correlator.UpdateState(stored)
	return nil
}

// createOrCountEvent raises the count of an Event that was written before, or else creates it.
func (e *Endpoint) createOrCountEvent(ctx context.Context, correlated *record.EventCorrelateResult) (*corev1.Event, error) {
	event := correlated.Event.DeepCopy()
	if isRepeat := event.Count > 1; isRepeat {
		err := e.Client.Patch(ctx, event, client.RawPatch(types.MergePatchType, correlated.Patch))
		if !apierrors.IsNotFound(err) {
			return event, err
		}
		// The earlier Event has expired.
	}
	event.ResourceVersion = ""
	return event, e.Client.Create(ctx, event)
}
