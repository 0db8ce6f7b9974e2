package queue

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// model says what the queue may do, in the plainest way: by looking at every key.
type model struct {
	workers, perTenant int
	waiting            map[string]entry
	running            map[string]bool
	// passed counts, for each tenant with no worker and with work, the turns that went to others.
	passed map[string]int
}

type entry struct {
	due      time.Time
	priority int
}

func (m *model) add(key string, e entry) {
	if old, ok := m.waiting[key]; ok {
		e.priority = max(e.priority, old.priority)
		if old.due.Before(e.due) {
			e.due = old.due
		}
	}
	m.waiting[key] = e
}

func (m *model) held(tenant string) (n int) {
	for key := range m.running {
		if tenantOf(key) == tenant {
			n++
		}
	}
	return n
}

func (m *model) due() (n int) {
	for _, e := range m.waiting {
		if !e.due.After(time.Now()) {
			n++
		}
	}
	return n
}

func (m *model) mayRun(key string) bool {
	e, waits := m.waiting[key]
	if !waits || e.due.After(time.Now()) || m.running[key] {
		return false
	}
	reserve, held := max(1, m.workers/4), m.held(tenantOf(key))
	if m.perTenant > 0 {
		reserve = min(reserve, m.workers-m.perTenant)
	}
	return held == 0 || len(m.running) < m.workers-reserve && (m.perTenant == 0 || held < m.perTenant)
}

func (m *model) anyMayRun() bool {
	for key := range m.waiting {
		if m.mayRun(key) {
			return true
		}
	}
	return false
}

// got checks a key that the queue gave out. No tenant without a worker is passed over more than maxSkips times.
func (m *model) got(key string, priority, maxSkips int) error {
	if !m.mayRun(key) || priority != m.waiting[key].priority {
		return fmt.Errorf("got %s at priority %d; waiting %v, running %v", key, priority, m.waiting, m.running)
	}
	passed := map[string]int{}
	for other, e := range m.waiting {
		switch tenant := tenantOf(other); {
		case !m.mayRun(other):
		case tenant == tenantOf(key) && e.priority > priority && (e.priority < 0) == (priority < 0):
			return fmt.Errorf("got %s at priority %d before %s at %d", key, priority, other, e.priority)
		case tenant != tenantOf(key) && m.held(tenant) == 0:
			passed[tenant] = m.passed[tenant] + 1
			if passed[tenant] > maxSkips {
				return fmt.Errorf("tenant %s was passed over %d times", tenant, passed[tenant])
			}
		}
	}
	m.passed, m.running[key] = passed, true
	delete(m.waiting, key)
	return nil
}

func TestQueueAgreesWithModel(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			if err := play(t, rand.New(rand.NewPCG(seed, 0))); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		})
	}
}

func play(t *testing.T, random *rand.Rand) error {
	m := &model{workers: 1 + random.IntN(8), perTenant: random.IntN(4), waiting: map[string]entry{}, running: map[string]bool{}}
	q, tenants := newQueue(t, m.workers, m.perTenant), 1+random.IntN(5)
	// With normal priorities only, each other tenant goes first at most once.
	priorities, maxSkips := []int{0, 1, 5}, tenants-1
	if random.IntN(2) == 0 {
		priorities, maxSkips = append(priorities, low, -1), 2*tenants*(maxNormalInARow+1)
	}
	var running []string
	finish := func(i int) {
		q.Done(running[i])
		delete(m.running, running[i])
		running = append(running[:i], running[i+1:]...)
	}
	for range 1000 {
		tenant := fmt.Sprint(random.IntN(tenants))
		switch op := random.IntN(100); {
		case op < 40:
			key, priority := fmt.Sprint(tenant, "/", random.IntN(8)), priorities[random.IntN(len(priorities))]
			delay := time.Duration(max(0, random.IntN(40)-25)) * time.Second
			q.AddWithOpts(priorityqueue.AddOpts{After: delay, Priority: &priority}, key)
			m.add(key, entry{time.Now().Add(delay), priority})
		case op < 70 && len(running) < m.workers && m.anyMayRun():
			key, priority, _ := q.GetWithPriority()
			if err := m.got(key, priority, maxSkips); err != nil {
				return err
			}
			running = append(running, key)
		case op < 92 && len(running) > 0:
			finish(random.IntN(len(running)))
		case op < 99:
			time.Sleep(time.Second) // The clock is synctest's.
			synctest.Wait()
		default:
			q.DropTenant(tenant)
			maps.DeleteFunc(m.waiting, func(key string, _ entry) bool { return tenantOf(key) == tenant })
			delete(m.passed, tenant)
		}
		if q.Len() != m.due() || q.wouldGive() != m.anyMayRun() {
			return fmt.Errorf("length %d, would give %t; waiting %v, running %v", q.Len(), q.wouldGive(), m.waiting, m.running)
		}
	}
	for len(running) > 0 {
		finish(0)
	}
	serve(q, len(m.waiting))
	if len(q.tenants)+len(q.processing)+len(q.delayed.items)+q.Len() > 0 {
		return fmt.Errorf("an empty queue keeps %d tenants", len(q.tenants))
	}
	return nil
}
