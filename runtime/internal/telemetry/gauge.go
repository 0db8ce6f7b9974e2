package telemetry

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// An AddFunc adds a value to the series with the given label values.
type AddFunc func(value float64, labels ...string)

// A GaugeSource is called on each scrape, and calls add once for each of its series.
type GaugeSource func(add AddFunc)

// A LazyGauge is a gauge whose series are computed on each scrape. Handling an event therefore costs it
// nothing, and a series disappears together with its source. If several sources report the same series,
// as two managers in one process do, their values are summed.
type LazyGauge struct {
	opts   prometheus.GaugeOpts
	labels []string

	mu      sync.Mutex
	sources map[*GaugeSource]struct{}
}

// NewLazyGauge registers a gauge with controller-runtime's registry. It panics if the name is taken, so
// call it once, for a package-level variable.
func NewLazyGauge(name, help string, labels ...string) *LazyGauge {
	g := &LazyGauge{
		opts:    prometheus.GaugeOpts{Name: name, Help: help},
		labels:  labels,
		sources: map[*GaugeSource]struct{}{},
	}
	metrics.Registry.MustRegister(g)
	return g
}

// AddSource includes a source in each scrape until remove is called.
func (g *LazyGauge) AddSource(source GaugeSource) (remove func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sources[&source] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.sources, &source)
	}
}

// Describe implements prometheus.Collector.
func (g *LazyGauge) Describe(to chan<- *prometheus.Desc) {
	prometheus.NewGaugeVec(g.opts, g.labels).Describe(to)
}

// Collect implements prometheus.Collector.
func (g *LazyGauge) Collect(to chan<- prometheus.Metric) {
	g.mu.Lock()
	sources := slices.Collect(maps.Keys(g.sources))
	g.mu.Unlock()

	series := prometheus.NewGaugeVec(g.opts, g.labels)
	add := func(value float64, labels ...string) { series.WithLabelValues(labels...).Add(value) }
	for _, source := range sources {
		(*source)(add)
	}
	series.Collect(to)
}
