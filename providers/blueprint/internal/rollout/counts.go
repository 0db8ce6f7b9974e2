package rollout

import (
	"cmp"
	"slices"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// These are the limits of status.rollout.failures and waitingFor.
const (
	maxFailuresNamed = 10
	maxWaitingNamed  = 5
)

// fillInCounts gives a status an entry for each wave, and the numbers and names of the Fleet as it is now.
func (f *Fleet) fillInCounts(status *v1alpha1.RolloutStatus) {
	var waves []v1alpha1.WaveStatus
	for i, spec := range f.policy.waves {
		w := waveStatusOf(status, spec.Name)
		w.Instances = int32(f.sizeOf(i))
		w.Pending = int32(f.count(i, statePending))
		w.Upgrading = int32(f.count(i, stateUpgrading))
		w.Updated = int32(f.count(i, stateUpdated))
		w.Relapsed = int32(f.count(i, stateRelapsed))
		w.Failed = int32(f.count(i, stateFailed))
		w.Excluded = w.Instances - w.Pending - w.Upgrading - w.Updated - w.Relapsed - w.Failed
		waves = append(waves, w)
	}
	status.Waves = waves
	status.Excluded = v1alpha1.ExcludedInstances{
		Broken:       int32(f.countInAllWaves(stateBroken)),
		Pinned:       int32(f.countInAllWaves(statePinned)),
		Paused:       int32(f.countInAllWaves(statePaused)),
		Stopped:      int32(f.countInAllWaves(stateStopped)),
		Skipped:      int32(f.countInAllWaves(stateSkipped)),
		Unreachable:  int32(f.countInAllWaves(stateUnreachable)),
		Irreversible: int32(f.countInAllWaves(stateIrreversible)),
	}
	status.Failures = f.name(maxFailuresNamed, stateFailed)
	status.WaitingFor = nil
	if !HasEnded(status) {
		status.WaitingFor = f.name(maxWaitingNamed, stateRelapsed, stateUpgrading)
	}
}

// name returns up to limit instances that are in any of the states, sorted.
func (f *Fleet) name(limit int, states ...state) []v1alpha1.RolloutInstance {
	var named []v1alpha1.RolloutInstance
	for wave := range f.groups {
		for _, s := range states {
			for _, record := range f.groups[wave][s].first(limit - len(named)) {
				named = append(named, record.reference())
			}
		}
	}
	slices.SortFunc(named, compareInstances)
	return named
}

func compareInstances(a, b v1alpha1.RolloutInstance) int {
	return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// IsSameStep reports whether two statuses differ at most in their counts, names and messages.
func IsSameStep(a, b *v1alpha1.RolloutStatus) bool {
	hasSameTimes := func(a, b v1alpha1.WaveStatus) bool {
		return a.Name == b.Name && a.StartedAt.Equal(b.StartedAt) && a.UpgradedAt.Equal(b.UpgradedAt) && a.CompletedAt.Equal(b.CompletedAt)
	}
	return a.ID == b.ID && a.Phase == b.Phase && a.Wave == b.Wave && a.Resumes == b.Resumes && slices.EqualFunc(a.Waves, b.Waves, hasSameTimes)
}
