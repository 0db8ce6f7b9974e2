package rollout

import (
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// started returns a simulation in which the instance "canary" has been given 2.0.0, and "other" waits in the second wave.
func started(t *testing.T, settings string, canary Condition) *simulation {
	s := newSimulation(t, `{waves: [{name: first, workspaces: ["root:internal:*"], soak: 1m}, {name: rest}], `+settings+`}`)
	s.create("canary", "root:internal:a", canary)
	s.create("other", "root:acme", Healthy)
	s.desired = v2
	s.settle()
	return s
}

func (s *simulation) is(phase v1alpha1.RolloutPhase, message string, releases map[types.UID]v1alpha1.Release) {
	s.t.Helper()
	s.settle()
	if s.status.Phase != phase || !strings.Contains(s.status.Message, message) {
		s.t.Fatalf("the rollout is %s: %s; want %s: %s", s.status.Phase, s.status.Message, phase, message)
	}
	for uid, want := range releases {
		if got := s.records[uid].Release; got != want {
			s.t.Fatalf("%s has %v, want %v", uid, got, want)
		}
	}
}

type releases = map[types.UID]v1alpha1.Release

func TestAFailureHaltsUntilAnOperatorActs(t *testing.T) {
	s := started(t, "", Healthy)
	s.observe("canary", Failing)
	s.is(v1alpha1.RolloutHalted, `"app" in root:internal:a`, releases{"canary": v2, "other": v1})

	t.Log("its tenant can neither hide the failure nor end the halt")
	s.observe("canary", Paused)
	s.controls.Resumes++
	s.is(v1alpha1.RolloutHalted, "1 of 1", nil)
	s.observe("canary", Healthy)
	s.step(time.Hour)
	s.is(v1alpha1.RolloutHalted, "", releases{"other": v1})
	if len(s.status.Failures) != 1 {
		t.Errorf("the failures are %v", s.status.Failures)
	}

	s.controls.Resumes++
	s.is(v1alpha1.RolloutProgressing, "soaks", releases{"other": v1})
}

func TestASkippedTenantStaysAsItIs(t *testing.T) {
	s := started(t, "", Healthy)
	s.observe("canary", Failing)
	s.settle()
	s.controls = Controls{Skipped: []string{"canary", "root:acme"}, Resumes: 1}
	s.settle()
	s.step(time.Minute)
	s.is(v1alpha1.RolloutComplete, "", releases{"canary": v2, "other": v1})
	if s.status.Excluded.Skipped != 2 {
		t.Errorf("excluded: %+v", s.status.Excluded)
	}
}

func TestARollbackStartsNothingByItself(t *testing.T) {
	s := started(t, "onFailure: Rollback", Healthy)
	s.observe("canary", Failing)
	s.is(v1alpha1.RolloutRolledBack, "back to 1.0.0", releases{"canary": v1, "other": v1})
	if !s.records["canary"].MayGoDownFrom("2.0.0") || s.records["other"].MayGoDownFrom("2.0.0") {
		t.Error("only the instance that was given 2.0.0 may be taken down from it")
	}

	t.Log("the next version is tried on the instance that is still recovering")
	s.observe("canary", Progressing)
	s.desired = v3
	s.is(v1alpha1.RolloutProgressing, "", releases{"canary": v3, "other": v1})
	s.observe("canary", Failing)
	s.is(v1alpha1.RolloutRolledBack, "", releases{"canary": v1})
	s.controls.Resumes++
	s.is(v1alpha1.RolloutProgressing, "", releases{"canary": v3})
}

func TestThereIsNoWayBackFromAnIrreversibleVersion(t *testing.T) {
	s := started(t, "onFailure: Rollback", Healthy)
	s.irreversible = Irreversible{"2.0.0"}
	s.observe("canary", Failing)
	s.controls.Undo = true
	s.is(v1alpha1.RolloutHalted, "no way back from version 2.0.0", releases{"canary": v2})

	s.desired = v3
	s.settle()
	s.observe("canary", Failing)
	s.is(v1alpha1.RolloutHalted, "no way back from version 2.0.0", releases{"canary": v3})
	s.desired = v1
	s.is(v1alpha1.RolloutComplete, "", releases{"canary": v3, "other": v1})
	if s.status.Excluded.Irreversible != 1 {
		t.Errorf("excluded: %+v", s.status.Excluded)
	}
}

func TestTheDeadlineRunsOnlyWhileAllIsInSight(t *testing.T) {
	s := started(t, "", Healthy)
	s.observe("canary", Progressing)
	s.sight.Err = errShardIsDown
	s.step(time.Hour)
	s.is(v1alpha1.RolloutProgressing, "a shard is down", nil)
	s.sight.Err = nil
	s.step(9 * time.Minute)
	s.is(v1alpha1.RolloutProgressing, "is being upgraded", nil)

	s.observe("canary", Unreachable)
	s.step(time.Hour)
	s.observe("canary", Progressing)
	s.step(9 * time.Minute)
	s.is(v1alpha1.RolloutProgressing, "is being upgraded", nil)
	s.step(time.Minute)
	s.is(v1alpha1.RolloutHalted, "", nil)
	if got := s.status.Failures[0].Message; got != "It was not Healthy within 10m0s. why" {
		t.Errorf("got %q", got)
	}
}

func TestWhatHappensDuringASoak(t *testing.T) {
	for name, tc := range map[string]struct {
		seen  Observation
		after time.Duration
		phase v1alpha1.RolloutPhase
		other v1alpha1.Release
	}{
		"staying healthy passes":                  {Observation{Condition: Healthy, Generation: 1}, time.Minute, v1alpha1.RolloutProgressing, v2},
		"a failure halts":                         {Observation{Condition: Failing, Generation: 1}, time.Minute, v1alpha1.RolloutHalted, v1},
		"a relapse holds the wave":                {Observation{Condition: Progressing, Generation: 1}, time.Minute, v1alpha1.RolloutProgressing, v1},
		"a long relapse halts":                    {Observation{Condition: Progressing, Generation: 1}, time.Hour, v1alpha1.RolloutHalted, v1},
		"the tenant's own mistake does not":       {Observation{Condition: Failing, Generation: 2}, time.Minute, v1alpha1.RolloutProgressing, v2},
		"a backend that goes down holds the wave": {Observation{Condition: Unreachable}, time.Hour, v1alpha1.RolloutProgressing, v1},
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t, "", Healthy)
			s.observe("canary", Healthy)
			s.is(v1alpha1.RolloutProgressing, "soaks", nil)
			tc.seen.At = s.now
			s.put(s.records["canary"].WithObservation(tc.seen))
			s.step(tc.after)
			s.is(tc.phase, "", releases{"other": tc.other})
		})
	}
}

func TestSomeInstancesNeitherBlockNorFail(t *testing.T) {
	for condition, want := range map[Condition]v1alpha1.ExcludedInstances{
		Failing: {Broken: 1}, Progressing: {Broken: 1}, Pinned: {Pinned: 1}, Paused: {Paused: 1}, Stopped: {Stopped: 1},
	} {
		t.Run(string(condition), func(t *testing.T) {
			s := started(t, "", condition)
			s.observe("canary", condition)
			s.is(v1alpha1.RolloutProgressing, "soaks", nil)
			if s.status.Excluded != want {
				t.Errorf("excluded: %+v", s.status.Excluded)
			}
		})
	}
}

func TestAWaveWaitsForWhatItCannotJudge(t *testing.T) {
	s := started(t, "", Unreachable)
	s.is(v1alpha1.RolloutProgressing, "waits for its unreachable", releases{"canary": v1})

	s.sight.Unrecorded = []v1alpha1.RolloutInstance{{Workspace: "root:internal:b", Name: "lost"}}
	s.remove("canary")
	s.is(v1alpha1.RolloutProgressing, `no replica has reconciled yet, such as "lost" in root:internal:b`, nil)
	s.step(10 * time.Minute)
	s.is(v1alpha1.RolloutProgressing, "soaks", nil)
}

func TestAWaveNamesTheInstanceThatNobodyReconciles(t *testing.T) {
	s := started(t, "", Healthy)
	if waiting := s.status.WaitingFor; len(waiting) != 1 || !strings.Contains(waiting[0].Message, "tenant is paused") {
		t.Errorf("it waits for %+v", waiting)
	}
	s.step(10 * time.Minute)
	s.is(v1alpha1.RolloutProgressing, `One is "app" in root:internal:a. It has not been reconciled within 10m0s. Its tenant may be paused`, nil)
}

func TestAForgedStatusHoldsUpOnlyItsOwnWaveUntilItIsSkipped(t *testing.T) {
	s := started(t, "", Healthy)
	forged := []v1alpha1.RolloutInstance{{Workspace: "root:evil", Name: "b"}, {Workspace: "root:evil", Name: "a"}}
	s.sight.Unrecorded = s.fleet.OnePerWave(slices.Values(forged))
	s.observe("canary", Healthy)
	s.settle()
	s.step(time.Minute)
	s.is(v1alpha1.RolloutProgressing, "", releases{"other": v2})
	s.observe("other", Healthy)
	s.is(v1alpha1.RolloutProgressing, `"a" in root:evil`, nil)
	s.controls.Skipped = []string{"root:evil"}
	s.is(v1alpha1.RolloutComplete, "", nil)
}

func TestAnInstanceOutOfReachHoldsUpNoOther(t *testing.T) {
	for name, loseSight := range map[string]func(*simulation){
		"its backend goes down before its upgrade": func(s *simulation) { s.observe("far", Unreachable) },
		"its backend goes down after that":         func(s *simulation) { s.observe("far", Healthy); s.observe("far", Unreachable) },
		"nobody reconciles it":                     func(s *simulation) { s.step(10 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t, "onFailure: Rollback", Healthy)
			s.create("far", "root:internal:b", Healthy)
			s.is(v1alpha1.RolloutProgressing, "", releases{"far": v2})
			s.observe("canary", Healthy)
			loseSight(s)
			s.settle()
			s.step(time.Minute)
			s.is(v1alpha1.RolloutProgressing, "", releases{"other": v2})
			if s.status.Excluded.Unreachable != 1 {
				t.Errorf("excluded: %+v", s.status.Excluded)
			}
			s.observe("other", Healthy)
			s.observe("far", Healthy)
			s.settle()
			s.observe("far", Healthy)
			s.is(v1alpha1.RolloutComplete, "", releases{"far": v2})
		})
	}
}

func TestGoingBackUpgradesNobody(t *testing.T) {
	for name, goBack := range map[string]func(*simulation){
		"a rollback":            func(s *simulation) { s.observe("canary", Failing) },
		"the old version again": func(s *simulation) { s.desired = v2 },
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t, "onFailure: Rollback", Healthy)
			s.controls.Skipped = []string{"root:acme"}
			s.observe("canary", Healthy)
			s.settle()
			s.step(time.Minute)
			s.is(v1alpha1.RolloutComplete, "", releases{"canary": v2, "other": v1})
			s.desired = v3
			s.is(v1alpha1.RolloutProgressing, "", releases{"canary": v3})
			goBack(s)
			s.settle()
			s.is(s.status.Phase, "back to 2.0.0", releases{"canary": v2, "other": v1})
		})
	}
}

func TestANewInstanceGetsTheReleaseOfItsWave(t *testing.T) {
	s := started(t, "", Healthy)
	s.observe("canary", Healthy)
	s.settle()
	s.step(time.Minute)
	s.create("early", "root:internal:b", Failing)
	s.create("late", "root:initech", Healthy)
	if s.records["early"].Release != v2 || s.records["late"].Release != v1 {
		t.Errorf("got %+v", s.records)
	}
	s.is(v1alpha1.RolloutProgressing, `"rest" is being upgraded`, releases{"late": v2})
}

func TestAConfigIsRolledOutLikeAVersion(t *testing.T) {
	s := newSimulation(t, "maxConcurrent: 1")
	s.create("a", "root:a", Healthy)
	s.create("b", "root:b", Healthy)
	s.desired.Config = "new"
	s.settle()
	if (s.records["a"].Release == s.desired) == (s.records["b"].Release == s.desired) {
		t.Errorf("got %+v", s.records)
	}
}

func TestCompileNamesEachMistake(t *testing.T) {
	for text, want := range map[string]string{
		"maxConcurrent: 0":                           "spec.rollout.maxConcurrent: it must be above zero",
		"maxConcurrent: '20'":                        "spec.rollout.maxConcurrent: use a number",
		"maxFailures: 101%":                          "spec.rollout.maxFailures: use a number",
		"maxFailures: -1":                            "spec.rollout.maxFailures: use a number",
		"progressDeadline: 0s":                       "spec.rollout.progressDeadline",
		"waves: [{name: a}, {name: b}]":              "spec.rollout.waves[0]: it needs workspaces or percent",
		"waves: [{name: a, workspaces: ['root/a']}]": "spec.rollout.waves[0].workspaces",
		"waves: [{name: a, workspaces: ['root:a']}]": "the last wave takes all",
		"waves: [{name: a, percent: 10}, {name: b, percent: 10}, {name: c}]": "waves[1].percent: it includes",
		"waves: [{name: a, workspaces: ['']}]":                               "is empty",
	} {
		var spec v1alpha1.Rollout
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if _, err := Compile(&spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheHashOfAClusterNeverChanges(t *testing.T) {
	if got := percentileOf("2wqmxtmr259j7677"); got != 21 {
		t.Errorf("got %d", got)
	}
}
