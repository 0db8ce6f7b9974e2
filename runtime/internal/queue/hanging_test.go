package queue

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// takeAll returns the keys that the free workers would get.
func takeAll(q *Queue[string], freeWorkers int) (keys []string) {
	for len(keys) < freeWorkers && q.wouldGive() {
		key, _ := q.Get()
		keys = append(keys, key)
	}
	return keys
}

func TestTenantsWhoseWritesHangShareOneLimit(t *testing.T) {
	const workers, limit = 8, 6
	for _, tenants := range []int{3, 20} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(t, workers, 0)
			var running []string
			for i := range tenants {
				fill(q, fmt.Sprint("t", i), 50, 0)
				running = append(running, takeAll(q, workers-len(running))...)
			}
			if len(running) != workers {
				t.Fatalf("%d tenants hold only %d workers before anything is known of them", tenants, len(running))
			}

			// In each round, every write hangs, and those that must yield give their workers back.
			for range 2 * tenants {
				var still []string
				for _, key := range running {
					if q.NoteHanging(key) {
						q.Done(key)
					} else {
						still = append(still, key)
					}
				}
				q.Done(still[0]) // The oldest times out.
				running = append(still[1:], takeAll(q, workers-len(still)+1)...)
			}
			if len(running) != limit {
				t.Errorf("%d tenants whose writes hang hold %d workers, want %d", tenants, len(running), limit)
			}
			q.Add("quiet/w")
			if got := takeAll(q, 1); len(got) != 1 || got[0] != "quiet/w" {
				t.Errorf("the next worker gets %q", got)
			}
		})
	}
}

func TestASingleWorkerGoesOnAfterAHangingWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(t, 1, 0)
		fill(q, "a", 3, 0)
		key, _ := q.Get()
		if q.NoteHanging(key) {
			t.Error("the only worker must yield")
		}
		q.Done(key)
		time.Sleep(2 * hangingPenalty)
		if got := serve(q, 2); got != "aa" || q.scheduler.hangingWorkers != 0 {
			t.Errorf("served %q, and %d workers count as hanging", got, q.scheduler.hangingWorkers)
		}
	})
}
