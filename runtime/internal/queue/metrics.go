package queue

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	samplePeriod = 500 * time.Millisecond
	// maxPriorities bounds the series of the depth gauge.
	maxPriorities = 25
)

type vectors struct {
	depth, unfinished, longest *prometheus.GaugeVec
	adds, retries              *prometheus.CounterVec
	wait, work                 *prometheus.HistogramVec
}

// shared returns controller-runtime's own workqueue_* collectors, so that
// dashboards see this queue like any other. They are private to it, but the
// registry hands a collector to whoever describes it exactly, help text included.
var shared = sync.OnceValue(func() vectors {
	labels := []string{"name", "controller"}
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Subsystem: metrics.WorkQueueSubsystem, Name: name, Help: help}
	}
	gauge := func(name, help string, more ...string) *prometheus.GaugeVec {
		return existing(prometheus.NewGaugeVec(prometheus.GaugeOpts(opts(name, help)), append(labels, more...)))
	}
	counter := func(name, help string) *prometheus.CounterVec {
		return existing(prometheus.NewCounterVec(prometheus.CounterOpts(opts(name, help)), labels))
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return existing(prometheus.NewHistogramVec(prometheus.HistogramOpts{Subsystem: metrics.WorkQueueSubsystem, Name: name, Help: help}, labels))
	}
	return vectors{
		depth: gauge(metrics.DepthKey, "Current depth of workqueue by workqueue and priority", "priority"),
		unfinished: gauge(metrics.UnfinishedWorkKey, "How many seconds of work has been done that is in progress and hasn't been observed by work_duration. "+
			"Large values indicate stuck threads. One can deduce the number of stuck threads by observing the rate at which this increases."),
		longest: gauge(metrics.LongestRunningProcessorKey, "How many seconds has the longest running processor for workqueue been running."),
		adds:    counter(metrics.AddsKey, "Total number of adds handled by workqueue"),
		retries: counter(metrics.RetriesKey, "Total number of items added to the workqueue with a non-zero delay (rate-limited requeues, explicit RequeueAfter or AddAfter calls)"),
		wait:    histogram(metrics.QueueLatencyKey, "How long in seconds an item stays in workqueue before being requested"),
		work:    histogram(metrics.WorkDurationKey, "How long in seconds processing an item from workqueue takes."),
	}
})

// existing falls back to the unregistered collector, which costs a program
// built with another controller-runtime a metric and not a crash.
func existing[C prometheus.Collector](c C) C {
	if twin, ok := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Registry.Register(c)); ok {
		if found, ok := twin.ExistingCollector.(C); ok {
			return found
		}
	}
	return c
}

// meters are the series of one queue. They are used under its lock.
type queueMetrics struct {
	name                string
	depths              map[int]prometheus.Gauge
	adds, retries       prometheus.Counter
	wait, work          prometheus.Observer
	unfinished, longest prometheus.Gauge
}

func newMeters(name string) *queueMetrics {
	v := shared()
	return &queueMetrics{
		name: name, depths: map[int]prometheus.Gauge{},
		adds: v.adds.WithLabelValues(name, name), retries: v.retries.WithLabelValues(name, name),
		wait: v.wait.WithLabelValues(name, name), work: v.work.WithLabelValues(name, name),
		unfinished: v.unfinished.WithLabelValues(name, name), longest: v.longest.WithLabelValues(name, name),
	}
}

func (m *queueMetrics) depth(priority int) prometheus.Gauge {
	if gauge := m.depths[priority]; gauge != nil {
		return gauge
	}
	if len(m.depths) >= maxPriorities {
		return shared().depth.WithLabelValues(m.name, m.name, "exceeded_cardinality_limit")
	}
	m.depths[priority] = shared().depth.WithLabelValues(m.name, m.name, strconv.Itoa(priority))
	return m.depths[priority]
}

// sample publishes the age of the running items, for as long as there are any.
func (q *Queue[T]) sample() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	var total, longest time.Duration
	for it := range q.active {
		age := q.now() - it.started
		total, longest = total+age, max(longest, age)
	}
	q.metrics.unfinished.Set(total.Seconds())
	q.metrics.longest.Set(longest.Seconds())
	if len(q.active) == 0 {
		q.sampler = nil
	} else {
		q.sampler.Reset(samplePeriod)
	}
}
