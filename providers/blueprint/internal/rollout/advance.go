package rollout

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// Sight is what the leader knows from reading the instances of all shards, which it does now and then.
type Sight struct {
	// Err is set if the last reading has failed, or if there has been none.
	Err error
	// At is when the last reading began, and Since is when the first did of those that have succeeded in a row.
	At, Since time.Time
	// Unrecorded is the result of Fleet.OnePerWave for the instances that say they are installed, and had no Record.
	Unrecorded []v1alpha1.RolloutInstance
}

// An Input is what a decision depends on, beside the Fleet and the status.
type Input struct {
	Controls Controls
	Sight    Sight
	Now      time.Time
}

// Advance returns the next status. It takes at most one step, which must be stored before any instance is upgraded for it.
func (f *Fleet) Advance(stored *v1alpha1.RolloutStatus, in Input) *v1alpha1.RolloutStatus {
	status := stored.DeepCopy()
	if status.Phase == v1alpha1.RolloutRolledBack {
		return status // It goes on showing how far the rollout had got, and who had failed.
	}
	f.fillInCounts(status)
	if status.Phase == v1alpha1.RolloutComplete {
		return status
	}

	current := slices.IndexFunc(status.Waves, func(w v1alpha1.WaveStatus) bool { return w.CompletedAt == nil })
	if current < 0 {
		current = len(status.Waves) - 1 // The later waves have been removed from the spec.
	}
	status.Wave = status.Waves[current].Name
	isResumed := in.Controls.Resumes > status.Resumes
	status.Resumes = in.Controls.Resumes
	if status.Phase == v1alpha1.RolloutHalted {
		if !isResumed {
			status.Failures = keepIfEmpty(status.Failures, stored.Failures)
			return status
		}
		status.Waves[current].UpgradedAt = nil // Its soak starts again.
	}
	status.Phase, status.Message = f.step(status, current, in)
	if HasEnded(status) {
		status.WaitingFor = nil
	}
	return status
}

// keepIfEmpty keeps a halted rollout naming the instances that halted it, even if their tenants have deleted them.
func keepIfEmpty(now, before []v1alpha1.RolloutInstance) []v1alpha1.RolloutInstance {
	if len(now) == 0 {
		return before
	}
	return now
}

// step returns the phase and the message, and notes the times in the current wave's status.
func (f *Fleet) step(status *v1alpha1.RolloutStatus, current int, in Input) (v1alpha1.RolloutPhase, string) {
	if version := f.plan.Irreversible.between(status.From.Version, status.To.Version); version != "" {
		return v1alpha1.RolloutHalted, fmt.Sprintf("There is no way back from version %s. Apply that or a later one.", version)
	}
	if wave := f.waveWithTooManyFailures(status); wave >= 0 {
		return f.afterFailure(status, wave)
	}
	if in.Controls.Paused {
		return v1alpha1.RolloutPaused, "An operator has paused the rollout."
	}

	spec := f.policy.waves[current]
	wave := &status.Waves[current]
	if wave.StartedAt == nil && spec.Approval && !slices.Contains(in.Controls.Approved, spec.Name) {
		return v1alpha1.RolloutAwaitingApproval, fmt.Sprintf("The wave %q waits for approval.", spec.Name)
	}
	if in.Sight.Err != nil {
		return v1alpha1.RolloutProgressing, fmt.Sprintf("The rollout waits until it can see all shards: %.800s", in.Sight.Err)
	}
	if wave.StartedAt == nil {
		wave.StartedAt = new(metav1.NewTime(in.Now.Truncate(time.Second)))
	}
	if message := f.whyUnfinished(status, current, in); message != "" {
		return v1alpha1.RolloutProgressing, message
	}
	if wave.UpgradedAt == nil {
		// A stored time has only whole seconds, and rounding it down would shorten the soak.
		wave.UpgradedAt = new(metav1.NewTime(in.Now.Truncate(time.Second).Add(time.Second)))
	}
	if end := wave.UpgradedAt.Add(spec.soak()); in.Sight.At.Before(end) {
		if spec.soak() == 0 {
			return v1alpha1.RolloutProgressing, fmt.Sprintf("The wave %q has been upgraded.", spec.Name)
		}
		return v1alpha1.RolloutProgressing, fmt.Sprintf("The wave %q soaks until %s.", spec.Name, end.UTC().Format(time.RFC3339))
	}

	wave.CompletedAt = new(metav1.NewTime(in.Now.Truncate(time.Second)))
	if current < len(status.Waves)-1 {
		return v1alpha1.RolloutProgressing, fmt.Sprintf("The wave %q is complete.", spec.Name)
	}
	return v1alpha1.RolloutComplete, fmt.Sprintf("All instances that are not excluded have %s.", Describe(status.To))
}

// waveWithTooManyFailures returns an index, or -1.
func (f *Fleet) waveWithTooManyFailures(status *v1alpha1.RolloutStatus) int {
	for i, wave := range status.Waves {
		if wave.StartedAt != nil && f.count(i, stateFailed) > shareOf(f.policy.maxFailures, f.sizeOf(i)) {
			return i
		}
	}
	return -1
}

func (f *Fleet) afterFailure(status *v1alpha1.RolloutStatus, wave int) (v1alpha1.RolloutPhase, string) {
	first := f.groups[wave][stateFailed].first(1)[0].reference()
	message := fmt.Sprintf("Too many instances of the wave %q have failed: %d of %d. One is %q in %s.",
		status.Waves[wave].Name, f.count(wave, stateFailed), f.sizeOf(wave), first.Name, first.Workspace)
	if !f.policy.rollsBack {
		return v1alpha1.RolloutHalted, message
	}
	if err := CheckUndo(status, f.plan.Irreversible); err != nil {
		return v1alpha1.RolloutHalted, fmt.Sprintf("%s Nothing is taken back, because %s.", message, err)
	}
	return v1alpha1.RolloutRolledBack, fmt.Sprintf("%s All are taken back to %s.", message, Describe(status.From))
}

// whyUnfinished returns "" if the current wave and all before it have nothing left to upgrade.
func (f *Fleet) whyUnfinished(status *v1alpha1.RolloutStatus, current int, in Input) string {
	name := status.Waves[current].Name
	for wave := range current + 1 {
		if f.count(wave, statePending, stateUpgrading, stateRelapsed) > 0 {
			return fmt.Sprintf("The wave %q is being upgraded.", status.Waves[wave].Name)
		}
	}
	if f.count(current, stateUnreachable) > 0 && f.count(current, stateUpdated) == 0 {
		first := f.groups[current][stateUnreachable].first(1)[0].reference()
		return fmt.Sprintf("The wave %q waits for its unreachable instances, because no other has been updated. One is %q in %s. %s",
			name, first.Name, first.Workspace, first.Message)
	}
	// An instance that no replica serves never gets a Record, and must not hold up all others for ever.
	giveUpAt := later(time.UnixMilli(status.ID), in.Sight.Since).Add(f.policy.deadline)
	for _, i := range in.Sight.Unrecorded {
		isAwaited := f.policy.waveOf(i.Workspace, i.Cluster) <= current && !f.skips(i.Workspace, i.Cluster)
		if isAwaited && in.Sight.At.Before(giveUpAt) {
			return fmt.Sprintf("The wave %q waits for instances that no replica has reconciled yet, such as %q in %.253s.", name, i.Name, i.Workspace)
		}
	}
	return ""
}

// OnePerWave returns the first by name of each wave's instances, leaving out those of skipped tenants. It needs a Plan.
func (f *Fleet) OnePerWave(instances iter.Seq[v1alpha1.RolloutInstance]) []v1alpha1.RolloutInstance {
	byWave := map[int]v1alpha1.RolloutInstance{}
	for i := range instances {
		wave := f.policy.waveOf(i.Workspace, i.Cluster)
		first, hasFirst := byWave[wave]
		if !f.skips(i.Workspace, i.Cluster) && (!hasFirst || compareInstances(i, first) < 0) {
			byWave[wave] = i
		}
	}
	return slices.SortedFunc(maps.Values(byWave), compareInstances)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Assignments returns up to limit Records with a new release, for a status that Advance has left in its phase and wave.
func (f *Fleet) Assignments(status *v1alpha1.RolloutStatus, in Input, limit int) []Record {
	var changed []Record
	if HasEnded(status) {
		for _, record := range f.behind.first(limit) {
			changed = append(changed, record.withRelease(f.plan.Target, status))
		}
		return changed
	}

	started := slices.IndexFunc(status.Waves, func(w v1alpha1.WaveStatus) bool { return w.StartedAt == nil })
	if started < 0 {
		started = len(status.Waves)
	}
	if started == 0 || !isGoingForward(status) || in.Sight.Err != nil {
		return nil
	}
	allowed := max(1, shareOf(f.policy.maxConcurrent, f.sizeOf(started-1)))
	room := min(limit, allowed-f.countInAllWaves(stateUpgrading, stateRelapsed))
	for wave := range started {
		for _, record := range f.groups[wave][statePending].first(room - len(changed)) {
			changed = append(changed, record.upgraded(status, in.Now))
		}
	}
	return changed
}

// Overdue returns up to limit Records of instances that have missed the progress deadline, with that noted. Time counts
// only while all shards are in sight. It looks at all that are upgrading, so call it only when the Sight is new.
func (f *Fleet) Overdue(status *v1alpha1.RolloutStatus, sight Sight, limit int) []Record {
	if HasEnded(status) || sight.Err != nil {
		return nil
	}
	var changed []Record
	for wave := range f.groups {
		for _, m := range slices.Concat(f.groups[wave][stateUpgrading], f.groups[wave][stateRelapsed]) {
			isOverdue := sight.At.After(later(m.record.Since, sight.Since).Add(f.policy.deadline))
			if isOverdue && m.record.Condition != Unreachable && len(changed) < limit {
				changed = append(changed, m.record.overdue(f.policy.deadline, f.plan.Irreversible))
			}
		}
	}
	return changed
}
