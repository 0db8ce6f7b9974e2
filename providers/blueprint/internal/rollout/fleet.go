package rollout

import (
	"iter"
	"reflect"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

// A state is where an instance stands in a rollout.
type state int

const (
	statePending state = iota
	stateUpgrading
	stateUpdated
	stateRelapsed
	stateFailed
	// The rollout does not wait for an instance in any of the remaining states.
	stateBroken
	statePinned
	statePaused
	stateStopped
	stateSkipped
	stateUnreachable
	stateIrreversible
	stateCount
)

// A Plan has all that decides the wave and the state of an instance, beside its Record.
type Plan struct {
	Spec         *v1alpha1.Rollout
	Irreversible Irreversible
	Skipped      []string
	// Target is the release that all instances are to have in the end.
	Target v1alpha1.Release
	// FirstID is that of the status.
	FirstID int64
	// UndoesAfter, if it is not 0, is the ID of the rollout that has led to the Target. Only the work of later ones
	// is then undone: the instances that those have assigned, and the ones that have the Abandoned release.
	UndoesAfter int64
	Abandoned   v1alpha1.Release
}

// PlanFor returns the Plan for the rollout in a status.
func PlanFor(spec *v1alpha1.Rollout, status *v1alpha1.RolloutStatus, controls Controls, irreversible Irreversible) Plan {
	plan := Plan{Spec: spec, Irreversible: irreversible, Skipped: controls.Skipped, Target: status.To, FirstID: status.FirstID}
	if status.Phase == v1alpha1.RolloutRolledBack {
		plan.Target = status.From
		plan.Skipped = nil
	}
	if plan.Target == status.From {
		plan.UndoesAfter = status.FromID
		plan.Abandoned = status.To
	}
	return plan
}

// A Fleet holds the Records of one Blueprint, grouped by wave and state. Only SetPlan and All take longer for more
// instances. The zero value is empty. The caller locks.
type Fleet struct {
	entries map[types.UID]*entry

	plan Plan
	// policy is nil until SetPlan.
	policy    *Policy
	isSkipped offering.TenantFilter
	groups    [][stateCount]group
	// behind has the instances that lack the target and may be given it.
	behind group
}

type entry struct {
	Record
	// byState and ifBehind are its places in the Fleet's groups.
	byState  member
	ifBehind member
}

// A group is a set with a fixed cost for each operation. A map would get slow to iterate after most of it has been deleted.
type group []*member

type member struct {
	record *Record
	group  *group
	index  int
}

func (g *group) add(m *member, record *Record) {
	*m = member{record: record, group: g, index: len(*g)}
	*g = append(*g, m)
}

func (m *member) leave() {
	if m.group == nil {
		return
	}
	members := *m.group
	last := members[len(members)-1]
	last.index = m.index
	members[m.index] = last
	*m.group = members[:len(members)-1]
	m.group = nil
}

// first returns up to n of the group's Records.
func (g group) first(n int) []Record {
	var records []Record
	for _, m := range g[:max(0, min(n, len(g)))] {
		records = append(records, *m.record)
	}
	return records
}

// Put adds or replaces a Record.
func (f *Fleet) Put(record Record) {
	f.Remove(record.UID)
	if f.entries == nil {
		f.entries = map[types.UID]*entry{}
	}
	e := &entry{Record: record}
	f.entries[record.UID] = e
	f.addToGroups(e)
}

// Remove removes a Record, if there is one.
func (f *Fleet) Remove(uid types.UID) {
	if e := f.entries[uid]; e != nil {
		e.byState.leave()
		e.ifBehind.leave()
		delete(f.entries, uid)
	}
}

// All yields every Record, in no order.
func (f *Fleet) All() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, e := range f.entries {
			if !yield(e.Record) {
				return
			}
		}
	}
}

// SetPlan groups the Records anew, if the plan has changed.
func (f *Fleet) SetPlan(plan Plan) error {
	if f.policy != nil && reflect.DeepEqual(plan, f.plan) {
		return nil
	}
	policy, err := Compile(plan.Spec)
	if err != nil {
		return err
	}
	isSkipped, err := offering.CompileWorkspaces("the annotation "+controlsAnnotation, plan.Skipped)
	if err != nil {
		return err
	}

	f.plan = plan
	f.policy = policy
	f.isSkipped = isSkipped
	f.groups = make([][stateCount]group, len(policy.waves))
	f.behind = nil
	for _, e := range f.entries {
		e.byState = member{}
		e.ifBehind = member{}
		f.addToGroups(e)
	}
	return nil
}

func (f *Fleet) addToGroups(e *entry) {
	if f.policy == nil || e.Rollout < f.plan.FirstID {
		return
	}
	s := f.stateOf(e.Record)
	f.groups[f.policy.waveOf(e.Workspace, e.Cluster)][s].add(&e.byState, &e.Record)
	if e.Release != f.plan.Target && s != stateSkipped && s != stateIrreversible {
		f.behind.add(&e.ifBehind, &e.Record)
	}
}

func (f *Fleet) stateOf(r Record) state {
	hasTarget := r.Release == f.plan.Target
	wasLeftBehind := !hasTarget && r.Rollout <= f.plan.UndoesAfter && r.Release != f.plan.Abandoned
	switch {
	case wasLeftBehind || f.skips(r.Workspace, r.Cluster):
		return stateSkipped
	case !hasTarget && f.plan.Irreversible.between(r.Release.Version, f.plan.Target.Version) != "":
		return stateIrreversible
	case hasTarget && r.Failed:
		return stateFailed
	case hasTarget && r.Previous != nil:
		return stateUpgrading
	case r.Condition == Pinned:
		return statePinned
	case r.Condition == Paused:
		return statePaused
	case r.Condition == Stopped:
		return stateStopped
	case r.Condition == Unreachable:
		return stateUnreachable
	case !hasTarget:
		return statePending
	case r.Condition == Healthy:
		return stateUpdated
	case !r.IsJudged:
		return stateBroken
	case r.HealthyGeneration == 0:
		return stateUpgrading
	default:
		return stateRelapsed
	}
}

func (f *Fleet) skips(workspace, cluster string) bool {
	return len(f.plan.Skipped) > 0 && f.isSkipped(workspace, cluster)
}

// count returns how many instances of a wave are in any of the states.
func (f *Fleet) count(wave int, states ...state) int {
	total := 0
	for _, s := range states {
		total += len(f.groups[wave][s])
	}
	return total
}

func (f *Fleet) countInAllWaves(states ...state) int {
	total := 0
	for wave := range f.groups {
		total += f.count(wave, states...)
	}
	return total
}

func (f *Fleet) sizeOf(wave int) int {
	total := 0
	for _, members := range f.groups[wave] {
		total += len(members)
	}
	return total
}
