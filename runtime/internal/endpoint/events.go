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
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// eventBacklog bounds the events that wait to be written. Past it they go to the log.
const eventBacklog = 1000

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
	backlog    chan Event
	correlator *record.EventCorrelator
}

// Record writes an event in the background.
func (e *Endpoint) Record(event Event) {
	e.events.start.Do(func() {
		e.events.backlog = make(chan Event, eventBacklog)
		e.events.correlator = record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{})
		e.Go(e.writeEvents)
	})
	select {
	case e.events.backlog <- event:
	default:
		event.ToLog(errors.New("too many events are waiting"))
	}
}

// ToLog logs an event that was not stored, and why.
func (e Event) ToLog(cause error) {
	e.Log.Info("Event", "namespace", e.InvolvedObject.Namespace, "name", e.InvolvedObject.Name, "kind", e.InvolvedObject.Kind,
		"type", e.Type, "reason", e.Reason, "message", e.Message, "notStored", cause.Error())
}

func (e *Endpoint) writeEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-e.events.backlog:
			if err := e.writeEvent(ctx, event); err != nil {
				event.ToLog(err)
			}
		}
	}
}

func (e *Endpoint) writeEvent(ctx context.Context, event Event) error {
	ctx, cancel := context.WithTimeout(In(ctx, event.Cluster), 5*time.Second)
	defer cancel()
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
