package cache

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

var undecodableTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_undecodable_objects_total",
	Help: "Times that an object was received which does not fit its Go type.",
}, []string{"export", "kind"})

// An informerSink is the listwatch.Sink through which an Informer's reflector updates it.
type informerSink struct{ *Informer }

// NoteRestore implements listwatch.RestoreSink.
func (s informerSink) NoteRestore() { s.restored.Store(true) }

// Update implements listwatch.Sink.
func (s informerSink) Update(item listwatch.Item[client.Object], deleted bool) {
	switch {
	case !deleted:
		s.store(item, FromWatch)
	case item.Undecodable != nil:
		s.Delete(s.KeyOf(item.Undecodable), nil)
	default:
		s.Delete(s.KeyOf(item.Object), item.Object)
	}
}

func (s informerSink) store(item listwatch.Item[client.Object], origin Origin) {
	if item.Undecodable != nil {
		s.reportUndecodable(item.Undecodable)
		s.MarkUndecodable(s.KeyOf(item.Undecodable), item.Undecodable.Err)
		return
	}
	s.Put(item.Object, item.JSON, origin)
}

// ReportHealth implements listwatch.Sink.
func (s informerSink) ReportHealth(err error) {
	if apierrors.IsNotFound(err) {
		err = ErrIdleShard
	}
	kindIsAbsent := errors.Is(err, ErrIdleShard) || errors.Is(err, ErrNotServed)
	err = apierror.Explain(s.withRemedy(err))
	if err != nil && !kindIsAbsent {
		s.informers.Retries.Inc()
	}
	// In a virtual workspace an absent kind can be normal, so the export's supervisor decides whether to log it.
	supervisorLogs := kindIsAbsent && s.SingleCluster == ""
	mayBeInstalling := (kindIsAbsent || isFillingCache(err)) && s.isNew()
	if !supervisorLogs && !mayBeInstalling {
		s.failures.Record(s.log, "Watching", err)
	}

	s.mu.Lock()
	s.health = err
	if kindIsAbsent {
		s.markSynced()
	}
	s.finishAttempt()
	s.mu.Unlock()
	s.informers.Changed.Notify()
}

func (s informerSink) reportUndecodable(obj *listwatch.Undecodable) {
	key := s.KeyOf(obj)
	undecodableTotal.WithLabelValues(s.informers.Export, s.Kind.GroupKind().String()).Inc()
	telemetry.Warn(s.log, "An object does not fit its Go type and is not reconciled until it is fixed",
		"cluster", key.Cluster.String(), "namespace", key.Namespace, "name", key.Name, "err", obj.Err.Error())
}

// withRemedy adds what the operator can do about an error, if that is known.
func (s informerSink) withRemedy(err error) error {
	inVirtualWorkspace := s.SingleCluster == ""
	switch {
	case apierrors.IsForbidden(err) && inVirtualWorkspace:
		return fmt.Errorf("%w; grant list and watch on apiexports/content, and in the claim if it has verbs", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant list and watch on it", err)
	case errors.Is(err, ErrNotServed) && inVirtualWorkspace:
		return fmt.Errorf("%w, since the export neither serves nor claims it; publish its CRD, or add a claim", err)
	case errors.Is(err, ErrNotServed):
		return fmt.Errorf("%w; install its CRD", err)
	default:
		return err
	}
}

func (s informerSink) isSynced() bool {
	select {
	case <-s.synced:
		return true
	default:
		return false
	}
}

func (s informerSink) markSynced() {
	if !s.isSynced() {
		close(s.synced)
	}
}

// finishAttempt releases the readers in WaitUntilReadable. The caller holds the informer's lock.
func (s informerSink) finishAttempt() {
	close(s.attemptDone)
	s.attemptDone = make(chan struct{})
}
