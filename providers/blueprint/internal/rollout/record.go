package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Condition is what the replica that serves an instance has made of it.
type Condition string

// The values are stored, so they must never change.
const (
	Healthy     Condition = "Healthy"
	Progressing Condition = "Progressing"
	// Failing means that a child has failed, or that the instance cannot be rendered or applied.
	Failing     Condition = "Failing"
	Unreachable Condition = "Unreachable"
	Pinned      Condition = "Pinned"
	Paused      Condition = "Paused"
	Stopped     Condition = "Stopped"
)

// isHeldByTenant reports whether the tenant keeps the instance from following its release.
func (c Condition) isHeldByTenant() bool { return c == Pinned || c == Paused || c == Stopped }

// A Record is the state of one instance in its Blueprint's rollouts. It is stored as JSON, so keys may only be added.
type Record struct {
	UID       types.UID `json:"uid"`
	Workspace string    `json:"workspace"`
	Cluster   string    `json:"cluster"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`

	// Release is what the instance is to run, and Rollout is the ID of the rollout that has assigned it.
	Release v1alpha1.Release `json:"release"`
	Rollout int64            `json:"rollout"`
	// Previous is the release from before. It is set from an upgrade's assignment until that has been applied.
	Previous *v1alpha1.Release `json:"previous,omitempty"`
	// Highest is the highest version that has been assigned.
	Highest string `json:"highest"`

	// IsJudged is set if the instance was Healthy before its upgrade, so that its health says something about the release.
	IsJudged bool `json:"isJudged,omitempty"`
	// Since is when the progress deadline began.
	Since time.Time `json:"since,omitzero"`
	// HealthyGeneration is the last generation of the instance that was Healthy with the release, if it IsJudged.
	HealthyGeneration int64 `json:"healthyGeneration,omitempty"`
	// Failed stays set until the instance is Healthy or gets another release, so that a tenant cannot hide a failure by pausing.
	Failed bool `json:"failed,omitempty"`

	Condition Condition `json:"condition,omitempty"`
	Message   string    `json:"message,omitempty"`

	// resourceVersion is that of the ConfigMap from which the Record was read.
	resourceVersion string
}

// An Observation is the result of one reconcile of an instance with the release in its Record.
type Observation struct {
	Condition  Condition
	Message    string
	Generation int64
	At         time.Time
}

// MayGoDownFrom reports whether a rollout has given the instance a version, so that it may also take that away.
func (r Record) MayGoDownFrom(installedVersion string) bool {
	return !isBelow(r.Highest, installedVersion)
}

// WithObservation returns the Record after a reconcile.
func (r Record) WithObservation(seen Observation) Record {
	wasWaiting := r.Condition != Healthy && r.Condition != Unreachable
	switch {
	case r.Failed && seen.Condition != Healthy:
		r.Previous = nil
		return r
	case seen.Condition.isHeldByTenant():
		r = r.backInLine()
		r.IsJudged = false
	case seen.Condition == Unreachable:
		return r.backInLine().unreachable("Its backend is down.")
	case !r.IsJudged:
	case seen.Condition == Healthy:
		r.HealthyGeneration = seen.Generation
	case r.HealthyGeneration != 0 && r.HealthyGeneration != seen.Generation:
		r.IsJudged = false // The tenant has changed an instance that worked with this release.
	case seen.Condition == Failing:
		r.Failed = true
	case !wasWaiting:
		r.Since = seen.At.UTC().Truncate(time.Second).Add(time.Second)
	}

	r.Previous = nil
	r.Condition = seen.Condition
	r.Message = ""
	if seen.Condition == Healthy {
		r.Failed = false
	} else if r.IsJudged {
		r.Message = fmt.Sprintf("%.400s", seen.Message)
	}
	return r
}

// backInLine takes back an upgrade that has not begun. It must wait for its turn again, or it could exceed maxConcurrent later.
func (r Record) backInLine() Record {
	r.Release = *cmp.Or(r.Previous, &r.Release)
	r.Previous = nil
	return r
}

func (r Record) unreachable(message string) Record {
	r.Condition = Unreachable
	r.Message = message
	return r
}

// withRelease returns the Record with another release, in the given rollout.
func (r Record) withRelease(release v1alpha1.Release, status *v1alpha1.RolloutStatus) Record {
	// An instance that an unfinished rollout has broken is still judged, or the fix would pass the wave untried.
	wasHealthyWithOldRelease := r.HealthyGeneration != 0 && r.Release == status.From
	r.IsJudged = r.Condition == Healthy || (r.IsJudged && !wasHealthyWithOldRelease)

	r.Release = release
	r.Rollout = status.ID
	r.Previous = nil
	if isBelow(r.Highest, release.Version) {
		r.Highest = release.Version
	}
	r.HealthyGeneration = 0
	r.Failed = false
	r.Message = ""
	return r
}

// upgraded returns the Record of an instance whose turn has come.
func (r Record) upgraded(status *v1alpha1.RolloutStatus, now time.Time) Record {
	next := r.withRelease(status.To, status)
	next.Previous = &r.Release
	next.Since = now.UTC()
	return next
}

// overdue returns the Record of an instance that has missed the progress deadline.
func (r Record) overdue(deadline time.Duration, irreversible Irreversible) Record {
	if r.Previous == nil {
		r.Message = strings.TrimSpace(fmt.Sprintf("It was not Healthy within %s. %s", deadline, r.Message))
		r.Failed = true
		return r
	}

	// No replica has reported on the new release, so that is not to blame. The instance's backend or its replica may be missing.
	if mayGoBack := irreversible.between(r.Release.Version, r.Previous.Version) == ""; mayGoBack {
		r = r.backInLine()
	}
	return r.unreachable(fmt.Sprintf("It has not been reconciled within %s. Its tenant may be paused, and its own status says why.", deadline))
}

// StartedFor returns the first Record of an instance. It takes the place of r, which is empty or older than spec.rollout.
func (r Record) StartedFor(
	instance metav1.Object, tenant runtime.Tenant, status *v1alpha1.RolloutStatus, policy *Policy, installedVersion string,
) Record {
	record := Record{
		UID:             instance.GetUID(),
		Workspace:       tenant.Path.String(),
		Cluster:         tenant.Cluster.String(),
		Namespace:       instance.GetNamespace(),
		Name:            instance.GetName(),
		Release:         Stable(status),
		Rollout:         status.FirstID,
		resourceVersion: r.resourceVersion,
	}
	// A new instance in a wave that is complete need not be installed twice.
	if policy != nil && installedVersion == "" && isGoingForward(status) {
		name := policy.waves[policy.waveOf(record.Workspace, record.Cluster)].Name
		if waveStatusOf(status, name).CompletedAt != nil {
			record.Release = status.To
			record.Rollout = status.ID
		}
	}
	record.Highest = record.Release.Version
	return record
}

func (r Record) reference() v1alpha1.RolloutInstance {
	if r.Previous != nil && r.Message == "" {
		r.Message = "It has not been reconciled yet. If that lasts, check whether its tenant is paused."
	}
	return v1alpha1.RolloutInstance{
		Workspace: fmt.Sprintf("%.253s", r.Workspace),
		Cluster:   r.Cluster,
		Namespace: r.Namespace,
		Name:      r.Name,
		Message:   fmt.Sprintf("%.512s", r.Message),
	}
}
