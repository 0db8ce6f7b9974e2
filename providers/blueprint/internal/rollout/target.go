package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// Stable returns the release that instances have, unless a rollout under way has reached them.
func Stable(status *v1alpha1.RolloutStatus) v1alpha1.Release {
	if status.Phase == v1alpha1.RolloutComplete {
		return status.To
	}
	return status.From
}

// HasEnded reports whether all instances are to have the Stable release.
func HasEnded(status *v1alpha1.RolloutStatus) bool {
	return status.Phase == v1alpha1.RolloutComplete || status.Phase == v1alpha1.RolloutRolledBack
}

func isGoingForward(status *v1alpha1.RolloutStatus) bool {
	return status.Phase == v1alpha1.RolloutProgressing || status.Phase == v1alpha1.RolloutAwaitingApproval
}

// Describe returns a release in words, such as "2.0.0" or "2.0.0 (config 3f9a1c07b2e4)".
func Describe(release v1alpha1.Release) string {
	if release.Config == "" {
		return release.Version
	}
	return fmt.Sprintf("%s (config %s)", release.Version, release.Config)
}

// First returns the status for a Blueprint that has just got spec.rollout, and whose instances have the given release.
func First(release v1alpha1.Release, now time.Time) *v1alpha1.RolloutStatus {
	return &v1alpha1.RolloutStatus{Phase: v1alpha1.RolloutComplete, ID: now.UnixMilli(), FirstID: now.UnixMilli(), From: release, To: release}
}

// Retarget returns the status after a new release or an operator has replaced or undone the rollout, and otherwise nil.
func Retarget(
	status *v1alpha1.RolloutStatus, desired v1alpha1.Release, controls Controls, irreversible Irreversible, now time.Time,
) *v1alpha1.RolloutStatus {
	isRetried := status.Phase == v1alpha1.RolloutRolledBack && controls.Resumes > status.Resumes
	if desired != status.To || isRetried {
		next := &v1alpha1.RolloutStatus{
			Phase:   v1alpha1.RolloutProgressing,
			ID:      max(status.ID+1, now.UnixMilli()),
			FirstID: status.FirstID,
			FromID:  status.FromID,
			From:    Stable(status),
			To:      desired,
		}
		if next.From != status.From {
			next.FromID = status.ID
		}
		// The old release has been applied again. It needs no waves, because most instances still have it.
		if next.From == next.To {
			next.Phase = v1alpha1.RolloutComplete
			next.Message = fmt.Sprintf("The old version has been applied again, so instances are taken back to %s.", Describe(desired))
		}
		return next
	}
	return Undo(status, controls, irreversible)
}

// Undo returns the status after an operator has asked to take a rollout back, and otherwise nil.
func Undo(status *v1alpha1.RolloutStatus, controls Controls, irreversible Irreversible) *v1alpha1.RolloutStatus {
	if !controls.Undo || status.Phase == v1alpha1.RolloutRolledBack || CheckUndo(status, irreversible) != nil {
		return nil
	}
	next := status.DeepCopy()
	next.Phase = v1alpha1.RolloutRolledBack
	next.Message = fmt.Sprintf("An operator has taken the instances back to %s.", Describe(status.From))
	next.WaitingFor = nil
	next.Resumes = controls.Resumes
	return next
}

// CheckUndo returns an error unless the instances can be taken back to the release from before a rollout.
func CheckUndo(status *v1alpha1.RolloutStatus, irreversible Irreversible) error {
	if status.From == status.To {
		return fmt.Errorf("no rollout has led to %s; apply an earlier version to go back to that", Describe(status.To))
	}
	if version := irreversible.between(status.To.Version, status.From.Version); version != "" {
		return fmt.Errorf("there is no way back from version %s, which has spec.irreversible", version)
	}
	return nil
}

// waveStatusOf returns the status of the named wave, which is empty if the rollout has yet to reach that.
func waveStatusOf(status *v1alpha1.RolloutStatus, name string) v1alpha1.WaveStatus {
	if index := slices.IndexFunc(status.Waves, func(w v1alpha1.WaveStatus) bool { return w.Name == name }); index >= 0 {
		return status.Waves[index]
	}
	return v1alpha1.WaveStatus{Name: name}
}
