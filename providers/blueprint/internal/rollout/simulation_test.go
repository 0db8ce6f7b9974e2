package rollout

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

var (
	v1 = v1alpha1.Release{Version: "1.0.0"}
	v2 = v1alpha1.Release{Version: "2.0.0"}
	v3 = v1alpha1.Release{Version: "3.0.0"}

	errShardIsDown = errors.New("a shard is down")
)

// A simulation stands for the provider workspace and the leader. The tests play the replicas and the tenants.
type simulation struct {
	t            testing.TB
	spec         *v1alpha1.Rollout
	irreversible Irreversible
	desired      v1alpha1.Release
	controls     Controls
	now          time.Time
	sight        Sight

	// status and records are all that is stored.
	status  *v1alpha1.RolloutStatus
	records map[types.UID]Record
	fleet   *Fleet
}

func newSimulation(t testing.TB, spec string) *simulation {
	s := &simulation{t: t, desired: v1, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), records: map[types.UID]Record{}, fleet: &Fleet{}}
	if err := yaml.UnmarshalStrict([]byte(spec), &s.spec); err != nil {
		t.Fatal(err)
	}
	s.status = First(v1, s.now)
	s.sight.Since = s.now
	return s
}

func (s *simulation) put(record Record) {
	s.records[record.UID] = record
	s.fleet.Put(record)
}

func (s *simulation) remove(uid types.UID) {
	delete(s.records, uid)
	s.fleet.Remove(uid)
}

// create adds an instance to a tenant of its own, whose cluster ID is the UID.
func (s *simulation) create(uid types.UID, path string, condition Condition) {
	tenant := runtime.Tenant{Cluster: logicalcluster.Name(uid), Path: logicalcluster.NewPath(path)}
	s.records[uid] = Record{}.StartedFor(&metav1.ObjectMeta{UID: uid, Name: "app"}, tenant, s.status, s.fleet.policy, "")
	s.observe(uid, condition)
}

func (s *simulation) observe(uid types.UID, condition Condition) {
	s.put(s.records[uid].WithObservation(Observation{Condition: condition, Message: "why", Generation: 1, At: s.now}))
}

// failOver replaces the leader with one that knows only what is stored.
func (s *simulation) failOver() {
	s.fleet = &Fleet{}
	for _, record := range s.records {
		s.fleet.Put(record)
	}
	s.sight = Sight{Since: s.now}
}

// step lets time pass, does what package coordinator does, and returns the records that it has given another release.
func (s *simulation) step(elapsed time.Duration) []Record {
	s.now = s.now.Add(elapsed)
	s.sight.At = s.now
	if s.sight.Err != nil {
		s.sight.Since = s.now
	}
	if next := Retarget(s.status, s.desired, s.controls, s.irreversible, s.now); next != nil {
		if next.ID != s.status.ID {
			s.controls = Controls{Paused: s.controls.Paused}
		}
		s.status = next
		return nil
	}
	if err := s.fleet.SetPlan(PlanFor(s.spec, s.status, s.controls, s.irreversible)); err != nil {
		s.t.Fatal(err)
	}
	in := Input{Controls: s.controls, Sight: s.sight, Now: s.now}
	before := s.status
	s.status = s.fleet.Advance(before, in)
	if !IsSameStep(before, s.status) {
		return nil
	}
	assigned := s.fleet.Assignments(s.status, in, len(s.records))
	for _, record := range append(s.fleet.Overdue(s.status, s.sight, len(s.records)), assigned...) {
		s.put(record)
	}
	return assigned
}

// settle takes enough steps for everything that needs no instance and no long wait.
func (s *simulation) settle() {
	for range 12 {
		s.step(time.Second)
	}
}

const fourWaves = `
waves:
- {name: canary, workspaces: ["root:internal:**"], soak: 10m}
- {name: tenth, percent: 10, soak: 1h}
- {name: half, percent: 50}
- {name: rest, approval: true}
maxFailures: 5%
`

// A churn runs a simulation with random tenants and faults. It keeps its own account of what the instances are doing.
type churn struct {
	*simulation
	random  *rand.Rand
	policy  *Policy
	created int
	alive   []types.UID
	waveOf  map[types.UID]int
	sizes   [4]int
	// upgrading are the instances that were given the target, and have yet to become Healthy or to drop out.
	upgrading []types.UID
	// upgradedAt is when each wave was first found to have nothing left to upgrade.
	upgradedAt [4]time.Time
}

func (c *churn) addTenant() {
	c.created++
	uid := types.UID(fmt.Sprint("c", c.created))
	path := "root:customers:" + string(uid)
	if c.random.IntN(500) == 0 {
		path = "root:internal:" + string(uid)
	}
	conditions := []Condition{Pinned, Paused, Stopped, Failing, Progressing}
	condition := Healthy
	if draw := c.random.IntN(100); draw < len(conditions) {
		condition = conditions[draw]
	}
	c.create(uid, path, condition)
	c.alive = append(c.alive, uid)
	c.waveOf[uid] = c.policy.waveOf(path, string(uid))
	c.sizes[c.waveOf[uid]]++
}

func (c *churn) actAsTenants() {
	for range 20 {
		c.addTenant()
		index := c.random.IntN(len(c.alive))
		gone := c.alive[index]
		c.alive[index] = c.alive[len(c.alive)-1]
		c.alive = c.alive[:len(c.alive)-1]
		c.sizes[c.waveOf[gone]]--
		c.remove(gone)
	}
	// Some pause or resume. One that resumes with the old release may hold up a wave for a step, so this is rare.
	if uid := c.alive[c.random.IntN(len(c.alive))]; c.records[uid].Condition == Paused {
		c.observe(uid, Healthy)
	} else if !slices.Contains(c.upgrading, uid) {
		c.observe(uid, Paused)
	}
}

func (c *churn) actAsReplicas() {
	c.upgrading = slices.DeleteFunc(c.upgrading, func(uid types.UID) bool {
		if _, exists := c.records[uid]; !exists {
			return true
		}
		switch draw := c.random.IntN(1000); {
		case draw < 5:
			c.observe(uid, Paused)
		case draw < 7:
			c.observe(uid, Failing)
		case draw < 800:
			c.observe(uid, Healthy)
		default:
			return false
		}
		return true
	})
}

// checkAssigned fails unless the leader was allowed to upgrade these instances now.
func (c *churn) checkAssigned(assigned []Record, maxConcurrent intstr.IntOrString) {
	if len(assigned) == 0 || HasEnded(c.status) {
		return
	}
	if c.sight.Err != nil || c.controls.Paused || c.status.Phase == v1alpha1.RolloutHalted {
		c.t.Fatalf("%d instances were upgraded while the rollout had to wait: %s", len(assigned), c.status.Message)
	}
	latest := slices.IndexFunc(append(slices.Clone(c.status.Waves), v1alpha1.WaveStatus{}), func(w v1alpha1.WaveStatus) bool { return w.StartedAt == nil }) - 1
	for _, record := range assigned {
		if c.waveOf[record.UID] > latest {
			c.t.Fatalf("an instance of wave %d was upgraded during wave %d", c.waveOf[record.UID], latest)
		}
		c.upgrading = append(c.upgrading, record.UID)
	}
	if allowed := max(1, shareOf(maxConcurrent, c.sizes[latest])); len(c.upgrading) > allowed {
		c.t.Fatalf("%d instances are upgrading, and %d may be", len(c.upgrading), allowed)
	}
}

// checkWaves fails if a wave has been completed or started before its time.
func (c *churn) checkWaves(before *v1alpha1.RolloutStatus) {
	for i, wave := range c.status.Waves {
		previous := waveStatusOf(before, wave.Name)
		if wave.UpgradedAt != nil && previous.UpgradedAt == nil {
			c.checkNothingIsLeftUpTo(i)
			c.upgradedAt[i] = c.now
		}
		if wave.CompletedAt != nil && previous.CompletedAt == nil {
			c.checkNothingIsLeftUpTo(i)
			if c.now.Sub(c.upgradedAt[i]) < c.policy.waves[i].soak() || c.sight.Err != nil {
				c.t.Fatalf("the wave %s was completed after a soak of %s, with the sight %v", wave.Name, c.now.Sub(c.upgradedAt[i]), c.sight.Err)
			}
		}
		lacksApproval := c.policy.waves[i].Approval && len(c.controls.Approved) == 0
		if wave.StartedAt != nil && (lacksApproval || (i > 0 && c.status.Waves[i-1].CompletedAt == nil)) {
			c.t.Fatalf("the wave %s has started early", wave.Name)
		}
	}
}

func (c *churn) checkNothingIsLeftUpTo(wave int) {
	if len(c.upgrading) > 0 {
		c.t.Fatalf("wave %d is done while %d instances are upgrading", wave, len(c.upgrading))
	}
	for uid, record := range c.records {
		if c.waveOf[uid] <= wave && record.Release != c.status.To && !record.Condition.isHeldByTenant() {
			c.t.Fatalf("wave %d is done without %+v", wave, record)
		}
	}
}

func (c *churn) actAsOperator() {
	c.controls.Paused = c.random.IntN(20) == 0
	switch c.status.Phase {
	case v1alpha1.RolloutAwaitingApproval:
		if c.random.IntN(5) == 0 {
			c.controls.Approved = []string{c.status.Wave}
		}
	case v1alpha1.RolloutHalted:
		c.t.Fatalf("a few failures have halted the rollout: %s", c.status.Message)
	}
}

func (c *churn) runUntilComplete(maxConcurrent intstr.IntOrString) {
	for steps := 0; c.status.Phase != v1alpha1.RolloutComplete; steps++ {
		if steps == 2000 {
			c.t.Fatalf("the rollout does not end: %+v", c.status)
		}
		if steps%60 == 30 {
			c.failOver()
		}
		if steps == 40 {
			c.desired = v3 // It overtakes, and has limits of its own.
			c.upgrading = nil
		}
		c.sight.Err = nil
		if c.random.IntN(10) == 0 {
			c.sight.Err = errShardIsDown
		}
		// Tenants come and go in two of three steps.
		if steps%3 != 0 {
			c.actAsTenants()
		}
		c.actAsReplicas()
		c.actAsOperator()
		before := c.status
		c.checkAssigned(c.step(time.Minute), maxConcurrent)
		c.checkWaves(before)
	}
}

func TestARolloutKeepsItsLimitsUnderChurn(t *testing.T) {
	for seed, maxConcurrent := range []intstr.IntOrString{intstr.FromString("20%"), intstr.FromInt32(3000)} {
		t.Run(maxConcurrent.String(), func(t *testing.T) {
			t.Parallel()
			c := &churn{simulation: newSimulation(t, fourWaves), random: rand.New(rand.NewPCG(uint64(seed), 1)), waveOf: map[types.UID]int{}}
			c.spec.MaxConcurrent = &maxConcurrent
			c.spec.ProgressDeadline = &metav1.Duration{Duration: 24 * time.Hour}
			c.policy, _ = Compile(c.spec)
			for range 100_000 {
				c.addTenant()
			}
			c.desired = v2
			c.step(0)

			c.runUntilComplete(maxConcurrent)

			c.settle()
			for _, record := range c.records {
				if record.Release != v3 {
					t.Fatalf("left behind: %+v", record)
				}
			}
			if text, _ := yaml.Marshal(c.status); len(text) > 4096 {
				t.Errorf("the status has %d bytes", len(text))
			}
		})
	}
}

// BenchmarkEvent measures all that the leader does for the report of one instance, with a whole decision after each.
func BenchmarkEvent(b *testing.B) {
	for _, tenants := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(tenants), func(b *testing.B) {
			s := newSimulation(b, "{waves: [{name: first, percent: 90}, {name: rest}], maxConcurrent: 20%}")
			for i := range tenants {
				s.create(types.UID(fmt.Sprint("c", i)), "root:tenant", Healthy)
			}
			s.desired = v2
			s.step(0)
			s.step(0)
			upgrading := s.step(0)
			in := Input{Sight: s.sight, Now: s.now}

			for i := 0; b.Loop(); i++ {
				record := upgrading[i%len(upgrading)]
				s.fleet.Put(record.WithObservation(Observation{Condition: Healthy, Generation: 1}))
				if next := s.fleet.Assignments(s.fleet.Advance(s.status, in), in, 500); len(next) != 1 {
					b.Fatalf("%d instances follow on one", len(next))
				}
				s.fleet.Put(record)
			}
		})
	}
}
