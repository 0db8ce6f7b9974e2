package telemetry

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
)

var testGauge = NewLazyGauge("bindery_test_gauge", "A gauge for a test.", "export")

func TestLazyGaugeSumsItsSourcesAndDropsRemovedOnes(t *testing.T) {
	scrape := func() map[string]float64 {
		registry := prometheus.NewRegistry()
		registry.MustRegister(testGauge)
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		values := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				values[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
		return values
	}
	t.Cleanup(testGauge.AddSource(func(add AddFunc) { add(1, "a") }))
	remove := testGauge.AddSource(func(add AddFunc) {
		add(2, "a")
		add(5, "b")
	})
	if diff := cmp.Diff(map[string]float64{"a": 3, "b": 5}, scrape()); diff != "" {
		t.Error(diff)
	}
	remove()
	if diff := cmp.Diff(map[string]float64{"a": 1}, scrape()); diff != "" {
		t.Error(diff)
	}
}
