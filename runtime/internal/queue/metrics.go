package queue

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	// metricsPeriod is how often the age of the items in processing is published.
	metricsPeriod = 500 * time.Millisecond
	// maxPriorities limits the number of series of the depth gauge.
	maxPriorities = 25
)

// workqueueCollectors are the workqueue_* metrics of all queues in the process.
type workqueueCollectors struct {
	depth          *prometheus.GaugeVec
	unfinishedWork *prometheus.GaugeVec
	longestRunning *prometheus.GaugeVec
	adds           *prometheus.CounterVec
	retries        *prometheus.CounterVec
	queueDuration  *prometheus.HistogramVec
	workDuration   *prometheus.HistogramVec
}

// collectors returns controller-runtime's own workqueue_* collectors, so that dashboards show this queue
// like any other. controller-runtime does not export them, but the registry returns the existing
// collector to whoever registers an identical one. That is why the help texts must match exactly.
var collectors = sync.OnceValue(func() workqueueCollectors {
	return workqueueCollectors{
		depth: workqueueGauge(metrics.DepthKey, "Current depth of workqueue by workqueue and priority", "priority"),
		unfinishedWork: workqueueGauge(metrics.UnfinishedWorkKey,
			"How many seconds of work has been done that is in progress and hasn't been observed by work_duration. "+
				"Large values indicate stuck threads. "+
				"One can deduce the number of stuck threads by observing the rate at which this increases."),
		longestRunning: workqueueGauge(metrics.LongestRunningProcessorKey,
			"How many seconds has the longest running processor for workqueue been running."),
		adds: workqueueCounter(metrics.AddsKey, "Total number of adds handled by workqueue"),
		retries: workqueueCounter(metrics.RetriesKey,
			"Total number of items added to the workqueue with a non-zero delay "+
				"(rate-limited requeues, explicit RequeueAfter or AddAfter calls)"),
		queueDuration: workqueueHistogram(metrics.QueueLatencyKey,
			"How long in seconds an item stays in workqueue before being requested"),
		workDuration: workqueueHistogram(metrics.WorkDurationKey,
			"How long in seconds processing an item from workqueue takes."),
	}
})

var workqueueLabels = []string{"name", "controller"}

func workqueueGauge(name, help string, extraLabels ...string) *prometheus.GaugeVec {
	opts := prometheus.GaugeOpts{Subsystem: metrics.WorkQueueSubsystem, Name: name, Help: help}
	return registeredOr(prometheus.NewGaugeVec(opts, slices.Concat(workqueueLabels, extraLabels)))
}

func workqueueCounter(name, help string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Subsystem: metrics.WorkQueueSubsystem, Name: name, Help: help}
	return registeredOr(prometheus.NewCounterVec(opts, workqueueLabels))
}

func workqueueHistogram(name, help string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{Subsystem: metrics.WorkQueueSubsystem, Name: name, Help: help}
	return registeredOr(prometheus.NewHistogramVec(opts, workqueueLabels))
}

// registeredOr returns the registered collector that is identical to c. If there is none, as in a
// program that is built with another version of controller-runtime, it returns c. That program then
// lacks a metric, which is better than a crash.
func registeredOr[C prometheus.Collector](c C) C {
	err := metrics.Registry.Register(c)
	if duplicate, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if registered, ok := duplicate.ExistingCollector.(C); ok {
			return registered
		}
	}
	return c
}

// queueMetrics are the series of one queue. The queue's lock guards them.
type queueMetrics struct {
	name            string
	depthByPriority map[int]prometheus.Gauge
	unfinishedWork  prometheus.Gauge
	longestRunning  prometheus.Gauge
	adds            prometheus.Counter
	retries         prometheus.Counter
	queueDuration   prometheus.Observer
	workDuration    prometheus.Observer
}

func newQueueMetrics(name string) *queueMetrics {
	all := collectors()
	return &queueMetrics{
		name:            name,
		depthByPriority: map[int]prometheus.Gauge{},
		unfinishedWork:  all.unfinishedWork.WithLabelValues(name, name),
		longestRunning:  all.longestRunning.WithLabelValues(name, name),
		adds:            all.adds.WithLabelValues(name, name),
		retries:         all.retries.WithLabelValues(name, name),
		queueDuration:   all.queueDuration.WithLabelValues(name, name),
		workDuration:    all.workDuration.WithLabelValues(name, name),
	}
}

func (m *queueMetrics) depth(priority int) prometheus.Gauge {
	if gauge := m.depthByPriority[priority]; gauge != nil {
		return gauge
	}
	if len(m.depthByPriority) >= maxPriorities {
		return collectors().depth.WithLabelValues(m.name, m.name, "exceeded_cardinality_limit")
	}
	gauge := collectors().depth.WithLabelValues(m.name, m.name, strconv.Itoa(priority))
	m.depthByPriority[priority] = gauge
	return gauge
}

// updateUnfinishedWork publishes the age of the items in processing, and runs again while there are any.
func (q *Queue[T]) updateUnfinishedWork() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	var total, longest time.Duration
	for it := range q.processing {
		age := q.now() - it.started
		total += age
		longest = max(longest, age)
	}
	q.metrics.unfinishedWork.Set(total.Seconds())
	q.metrics.longestRunning.Set(longest.Seconds())

	if len(q.processing) == 0 {
		q.metricsTimer = nil
		return
	}
	q.metricsTimer.Reset(metricsPeriod)
}
