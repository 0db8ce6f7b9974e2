package telemetry

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// A Source calls add for each series. Equal series of several sources, as of two managers, are summed.
type GaugeSource func(add func(value float64, labels ...string))

// A Gauge is in controller-runtime's registry.
type LazyGauge struct {
	opts    prometheus.GaugeOpts
	labels  []string
	mu      sync.Mutex
	sources map[*GaugeSource]struct{}
}

// NewGauge is for a package's variables.
func NewLazyGauge(name, help string, labels ...string) *LazyGauge {
	g := &LazyGauge{opts: prometheus.GaugeOpts{Name: name, Help: help}, labels: labels, sources: map[*GaugeSource]struct{}{}}
	metrics.Registry.MustRegister(g)
	return g
}

// From adds a source, until remove is called.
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
	for _, source := range sources {
		(*source)(func(value float64, labels ...string) { series.WithLabelValues(labels...).Add(value) })
	}
	series.Collect(to)
}
