package queue

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const low = -100

// Keys are "<tenant>/<name>".
func tenantOf(key string) string {
	tenant, _, _ := strings.Cut(key, "/")
	return tenant
}

func newQueue(t testing.TB, workers, perTenant int) *Queue[string] {
	q := New(Options[string]{
		Name: t.Name(), TenantOf: tenantOf, Workers: workers, WorkersPerTenant: perTenant,
		Limiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, MaxRetryDelay),
	})
	t.Cleanup(q.ShutDown)
	return q
}

func (q *Queue[T]) wouldGive() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.scheduler.hasNext()
}

func fill(q *Queue[string], tenant string, n, priority int) {
	for i := range n {
		q.AddWithPriority(fmt.Sprint(tenant, "/", priority, "-", i), priority)
	}
}

// serve runs n items one after another, and returns their tenants.
func serve(q *Queue[string], n int) (tenants string) {
	for range n {
		key, _ := q.Get()
		q.Done(key)
		tenants += tenantOf(key)
	}
	return tenants
}

func TestTurns(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*Queue[string])
		want          string
	}{
		"tenants alternate": {
			func(q *Queue[string]) { fill(q, "a", 400, 0) }, func(q *Queue[string]) { fill(q, "b", 2, 0); fill(q, "c", 1, 0) }, "abcabaa",
		},
		"changes overtake a backlog": {
			func(q *Queue[string]) { fill(q, "a", 400, low) }, func(q *Queue[string]) { fill(q, "b", 5, 0) }, "bbbbbaa",
		},
		"a change overtakes many backlogs": {
			func(q *Queue[string]) {
				for _, tenant := range "abcde" {
					fill(q, string(tenant), 10, low)
				}
			}, func(q *Queue[string]) { fill(q, "e", 1, 0) }, "ebcda",
		},
		"one listed item does not wait behind changes": {
			func(q *Queue[string]) { fill(q, "a", 400, 0) }, func(q *Queue[string]) { fill(q, "b", 1, low) }, "baa",
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t, 1, 0)
			c.before(q)
			serve(q, 1)
			c.after(q)
			if got := serve(q, len(c.want)); got != c.want {
				t.Errorf("served %s, want %s", got, c.want)
			}
		})
	}
}

func TestBacklogFinishesUnderChurn(t *testing.T) {
	for name, churner := range map[string]func(int) string{
		"of its own tenant": func(int) string { return "a" },
		"of another":        func(int) string { return "b" },
		"of ever new ones":  func(i int) string { return fmt.Sprint(i) },
	} {
		q, left := newQueue(t, 1, 0), 50
		fill(q, "a", left, low)
		for i := range 50 * (maxNormalInARow + 1) {
			q.Add(fmt.Sprint(churner(i), "/churn", i))
			key, priority, _ := q.GetWithPriority()
			q.Done(key)
			if priority == low {
				left--
			}
		}
		if left != 0 {
			t.Errorf("under churn %s, %d are left", name, left)
		}
	}
}

func TestHangingTenantsLeaveWorkersFree(t *testing.T) {
	for _, c := range []struct {
		declared, workers, perTenant int
		want                         string
	}{
		{8, 8, 0, "aaaaaabc"},
		{0, 8, 0, "aaaaaabc"}, // The queue counts its workers.
		{8, 8, 2, "aabbcc"},
		{8, 8, 8, "aaaaaaaa"},
		{2, 2, 0, "ab"},
		{1, 1, 0, "a"},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, held := newQueue(t, c.declared, c.perTenant), make(chan string, c.workers)
			for range c.workers {
				go func() {
					if key, stopped := q.Get(); !stopped {
						held <- tenantOf(key)
					}
				}()
			}
			for _, tenant := range []string{"a", "b", "c"} {
				synctest.Wait()
				fill(q, tenant, 20, 0)
			}
			synctest.Wait()
			got := ""
			for len(held) > 0 {
				got += <-held
			}
			if got != c.want {
				t.Errorf("%+v: the workers are held by %s", c, got)
			}
		})
	}
}

func TestRetryBudgetIsPerTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t, 1, 0)
		for i := range 1000 {
			q.AddRateLimited(fmt.Sprint("a/", i))
		}
		q.AddRateLimited("b/0")
		time.Sleep(5 * time.Millisecond) // The clock is synctest's.
		synctest.Wait()
		if got := serve(q, q.Len()); strings.Count(got, "a") != retryBurst || strings.Index(got, "b") != 1 {
			t.Errorf("after the first backoff: %s", got)
		}
		time.Sleep(time.Second) // The clock is synctest's.
		synctest.Wait()
		if q.Len() != 10 {
			t.Errorf("%d more retries in a second, want 10", q.Len())
		}
	})
}

func TestBackoffIsPerKeyUntilForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t, 1, 0)
		var waits []time.Duration
		for i := range 4 {
			if i == 3 {
				q.Forget("a/0")
			}
			began := time.Now()
			q.AddRateLimited("a/0")
			serve(q, 1)
			waits = append(waits, time.Since(began)/time.Millisecond)
		}
		if want := []time.Duration{5, 10, 20, 5}; !slices.Equal(waits, want) {
			t.Errorf("waited %d ms, want %d", waits, want)
		}
	})
}

func TestShutDownWithDrainWaitsForRunningItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, drained := newQueue(t, 2, 0), make(chan struct{}, 1)
		fill(q, "a", 3, 0)
		key, _ := q.Get()
		go func() { q.ShutDownWithDrain(); drained <- struct{}{} }()
		synctest.Wait()
		q.Add("a/late")
		if _, stopped := q.Get(); !stopped || len(drained) > 0 || q.Len() > 0 {
			t.Errorf("stopped %t, drained %d, length %d", stopped, len(drained), q.Len())
		}
		q.Done(key)
		<-drained
	})
}

func TestMetricsAreControllerRuntimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := func() map[string]float64 {
			families, err := metrics.Registry.Gather()
			if err != nil {
				t.Fatal(err)
			}
			values := map[string]float64{}
			for _, family := range families {
				for _, m := range family.GetMetric() {
					if len(m.GetLabel()) > 0 && m.GetLabel()[0].GetValue() == t.Name() {
						name := strings.TrimPrefix(family.GetName(), "workqueue_")
						values[name] += m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
					}
				}
			}
			return values
		}
		before, q := read(), newQueue(t, 2, 0)
		fill(q, "a", 3, 0)
		q.AddWithOpts(priorityqueue.AddOpts{After: time.Hour}, "a/later")
		time.Sleep(time.Second) // The clock is synctest's, here and below.
		first, _ := q.Get()
		time.Sleep(2 * time.Second)
		q.Done(first)
		q.Get()
		time.Sleep(4 * time.Second)
		synctest.Wait()
		after := read()
		for name, want := range map[string]float64{
			"depth": 1, "adds_total": 3, "retries_total": 1, "queue_duration_seconds": 4, "work_duration_seconds": 2,
			"unfinished_work_seconds": 4, "longest_running_processor_seconds": 4,
		} {
			if got := after[name] - before[name]; got != want {
				t.Errorf("workqueue_%s is %v, want %v", name, got, want)
			}
		}
	})
}

func BenchmarkAddGetDone(b *testing.B) {
	for _, tenants := range []int{10, 1000, 100_000} {
		b.Run(fmt.Sprint(tenants, " tenants"), func(b *testing.B) {
			q := newQueue(b, 8, 0)
			for i := range tenants {
				fill(q, fmt.Sprint(i), 2, 0)
			}
			for b.Loop() {
				key, _ := q.Get()
				q.Done(key)
				q.Add(key)
			}
		})
	}
}
