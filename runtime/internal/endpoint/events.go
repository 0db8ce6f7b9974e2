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

// These bound the events that wait to be written. Past either they go to the log.
const eventBacklog, tenantEventBacklog = 10_000, 500

// An Event is bound for a tenant's workspace.
type Event struct {
	*corev1.Event
	Cluster logicalcluster.Name
	// Log takes the event if it cannot be stored.
	Log logr.Logger
}

// An eventWriter serves all tenants of an endpoint with one goroutine, where
// client-go's broadcaster would need three and a client for each.
type eventWriter struct {
	start      sync.Once
	backlog    *queue.Queue[*Event]
	correlator *record.EventCorrelator

	mu      sync.Mutex
	waiting map[logicalcluster.Name]int
}

// Record writes an event in the background. Tenants take turns.
func (e *Endpoint) RecordEvent(event Event) {
	w := &e.events
	w.start.Do(func() {
		w.waiting, w.correlator = map[logicalcluster.Name]int{}, record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{})
		w.backlog = queue.New(queue.Options[*Event]{
			Name: "bindery-events", Workers: 1, Limiter: workqueue.DefaultTypedItemBasedRateLimiter[*Event](),
			TenantOf: func(event *Event) string { return event.Cluster.String() },
		})
		context.AfterFunc(e.ctx, w.backlog.ShutDown)
		e.Go(e.writeEvents)
	})
	if w.count(event.Cluster, 1) > tenantEventBacklog || w.backlog.Len() >= eventBacklog {
		w.count(event.Cluster, -1)
		event.LogNotStored(errors.New("too many events are waiting"))
		return
	}
	w.backlog.Add(&event)
}

func (w *eventWriter) count(cluster logicalcluster.Name, delta int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.waiting[cluster] + delta
	if w.waiting[cluster] = n; n == 0 {
		delete(w.waiting, cluster)
	}
	return n
}

// ToLog logs an event that was not stored, and why.
func (e Event) LogNotStored(cause error) {
	e.Log.Info("Event", "namespace", e.InvolvedObject.Namespace, "name", e.InvolvedObject.Name, "kind", e.InvolvedObject.Kind,
		"type", e.Type, "reason", e.Reason, "message", e.Message, "notStored", cause.Error())
}

func (e *Endpoint) writeEvents(ctx context.Context) {
	for {
		event, shutdown := e.events.backlog.Get()
		if shutdown {
			return
		}
		if err := e.writeEvent(ctx, *event); err != nil {
			event.LogNotStored(err)
		}
		e.events.count(event.Cluster, -1)
		e.events.backlog.Done(event)
	}
}

func (e *Endpoint) writeEvent(ctx context.Context, event Event) error {
	ctx, cancel := context.WithTimeout(WithCluster(ctx, event.Cluster), 5*time.Second)
	defer cancel()
	if e.KeepAllEvents {
		return e.Client.Create(ctx, event.Event)
	}
	// The source is part of every key of the correlator, which keeps tenants apart in it.
	event.Source.Host = event.Cluster.String()
	result, err := e.events.correlator.EventCorrelate(event.Event)
	if err != nil || result.Skip {
		return err
	}
	stored := result.Event.DeepCopy()
	if stored.Count > 1 {
		err = e.Client.Patch(ctx, stored, client.RawPatch(types.MergePatchType, result.Patch))
	}
	if result.Event.Count <= 1 || apierrors.IsNotFound(err) {
		stored.ResourceVersion = ""
		err = e.Client.Create(ctx, stored)
	}
	if err == nil {
		e.events.correlator.UpdateState(stored)
	}
	return err
}
