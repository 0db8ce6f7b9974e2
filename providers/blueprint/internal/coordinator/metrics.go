package coordinator

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// Only the leader has these series.
var (
	instancesGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_blueprint_instances",
		Help: "Instances of a Blueprint, by the version and the health in their status.",
	}, []string{"blueprint", "version", "health"})
	phaseGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_rollout_phase",
		Help: "1 for the phase of a Blueprint's latest rollout, and 0 for the other phases.",
	}, []string{"blueprint", "phase"})
	waveGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_rollout_instances",
		Help: "Instances in each wave of a Blueprint's latest rollout: pending, upgrading, updated, relapsed, failed or excluded.",
	}, []string{"blueprint", "wave", "state"})
)

var phases = []v1alpha1.RolloutPhase{
	v1alpha1.RolloutProgressing, v1alpha1.RolloutAwaitingApproval, v1alpha1.RolloutPaused,
	v1alpha1.RolloutHalted, v1alpha1.RolloutRolledBack, v1alpha1.RolloutComplete,
}

func deleteMetrics(blueprint string) {
	for _, gauge := range []*prometheus.GaugeVec{instancesGauge, phaseGauge, waveGauge} {
		gauge.DeletePartialMatch(prometheus.Labels{"blueprint": blueprint})
	}
}

func setMetrics(blueprint string, status *v1alpha1.BlueprintStatus) {
	ofBlueprint := prometheus.Labels{"blueprint": blueprint}
	instancesGauge.DeletePartialMatch(ofBlueprint)
	for _, count := range status.Instances {
		instancesGauge.WithLabelValues(blueprint, count.Version, string(count.Health)).Set(float64(count.Count))
	}

	waveGauge.DeletePartialMatch(ofBlueprint)
	if status.Rollout == nil {
		phaseGauge.DeletePartialMatch(ofBlueprint)
		return
	}
	for _, phase := range phases {
		value := 0.0
		if phase == status.Rollout.Phase {
			value = 1
		}
		phaseGauge.WithLabelValues(blueprint, string(phase)).Set(value)
	}
	for _, wave := range status.Rollout.Waves {
		for state, count := range map[string]int32{
			"pending": wave.Pending, "upgrading": wave.Upgrading, "updated": wave.Updated,
			"relapsed": wave.Relapsed, "failed": wave.Failed, "excluded": wave.Excluded,
		} {
			waveGauge.WithLabelValues(blueprint, wave.Name, state).Set(float64(count))
		}
	}
}
