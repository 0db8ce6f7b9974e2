package work

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A result is what one call of a SyncFunc returns.
type result struct {
	requeueAfter time.Duration
	err          error
}

func TestQueueRequeues(t *testing.T) {
	failure := result{err: errors.New("failed")}
	cases := map[string]struct {
		results []result
		// wantDelays are the times between consecutive calls.
		wantDelays []time.Duration
	}{
		"success ends the work": {},
		"a requeue comes on time": {
			results:    []result{{requeueAfter: time.Minute}},
			wantDelays: []time.Duration{time.Minute},
		},
		"a long delay is capped": {
			results:    []result{{requeueAfter: 48 * time.Hour}},
			wantDelays: []time.Duration{time.Hour},
		},
		"failures back off, and success resets the backoff": {
			results:    []result{failure, failure, {requeueAfter: time.Second}, failure},
			wantDelays: []time.Duration{20 * time.Millisecond, 40 * time.Millisecond, time.Second, 20 * time.Millisecond},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 100*time.Hour)
				defer cancel()
				q := NewQueue(ctx, "name", NewSignal())
				q.Add("a")
				q.Add("a")

				var calls []time.Time
				q.Run(ctx, 0, func(context.Context, string) (time.Duration, error) {
					calls = append(calls, time.Now())
					if len(calls) > len(tc.results) {
						return 0, nil
					}
					r := tc.results[len(calls)-1]
					return r.requeueAfter, r.err
				})

				var delays []time.Duration
				for i, call := range calls[1:] {
					delays = append(delays, call.Sub(calls[i]))
				}
				if diff := cmp.Diff(tc.wantDelays, delays); diff != "" {
					t.Errorf("delays (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestANameAddedDuringABatchWaitsForTheNext(t *testing.T) {
	q := NewQueue(t.Context(), "name", NewSignal())
	q.Add("first")

	for _, want := range []string{"first", "second"} {
		var got []string
		q.ProcessBatch(t.Context(), func(_ context.Context, name string) (time.Duration, error) {
			got = append(got, name)
			q.Add("second")
			return 0, nil
		})
		if diff := cmp.Diff([]string{want}, got); diff != "" {
			t.Errorf("batch (-want +got):\n%s", diff)
		}
	}
}

func TestGroupStartsNotifiesAndStopsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var running, notified atomic.Int32
		g := NewGroup(ctx, func(ctx context.Context, _ string, changed Signal) {
			running.Add(1)
			defer running.Add(-1)
			for changed.Wait(ctx) {
				notified.Add(1)
			}
		})
		var waiting sync.WaitGroup
		waiting.Go(g.Wait)

		for _, step := range []struct {
			why, name                 string
			wanted                    bool
			wantRunning, wantNotified int32
		}{
			{why: "a new name starts a worker", name: "a", wanted: true, wantRunning: 1},
			{why: "a known name notifies it", name: "a", wanted: true, wantRunning: 1, wantNotified: 1},
			{why: "another name gets its own", name: "b", wanted: true, wantRunning: 2, wantNotified: 1},
			{why: "an unwanted name stops its worker", name: "a", wantRunning: 1, wantNotified: 1},
		} {
			g.Sync(step.name, func() bool { return step.wanted })
			synctest.Wait()
			if running.Load() != step.wantRunning || notified.Load() != step.wantNotified {
				t.Errorf("%s: %d are running, and %d were notified", step.why, running.Load(), notified.Load())
			}
		}

		cancel()
		waiting.Wait()
		if running.Load() != 0 {
			t.Error("Wait has returned while a worker is running")
		}
	})
}
