package runnable

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

func startRunner(t *testing.T, env *faketenant.Env, tasks ...Task) *Runner {
	t.Helper()
	r := &Runner{Log: env.Log.Logger(), Global: env.Fence, Table: env.Table}
	for _, task := range tasks {
		fakekcp.ExpectError(t, r.Add(task), "")
	}
	r.Start(t.Context())
	t.Cleanup(r.Wait)
	synctest.Wait()
	return r
}

func TestAFailingTask(t *testing.T) {
	for reason, c := range map[string]struct {
		task Task
		// Of the calls, the first three fail. wantCalls is for the first 10 s.
		wantCalls   int32
		wantUnready bool
	}{
		"one that runs once is retried with backoff": {wantCalls: 4, wantUnready: true},
		"a periodic one waits for its next time":     {task: Task{Every: time.Minute}, wantCalls: 1},
		"unless it affects readiness": {
			task:        Task{Every: time.Minute, AffectsReadiness: true},
			wantCalls:   4,
			wantUnready: true,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls atomic.Int32
				c.task.Run = func(context.Context) error {
					if calls.Add(1) <= 3 {
						panic("boom")
					}
					return nil
				}
				r := startRunner(t, faketenant.New(t), c.task)
				if unready := r.Err() != nil; unready != c.wantUnready {
					t.Errorf("after the first failure, Err is %v", r.Err())
				}
				fakekcp.Advance(10 * time.Second)
				if calls.Load() != c.wantCalls || r.Err() != nil {
					t.Errorf("after 10 s: %d calls, and Err is %v", calls.Load(), r.Err())
				}
			})
		})
	}
}

func TestAServerCountsAsHealthyOnceItKeepsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		r := startRunner(t, faketenant.New(t), Task{Name: "server", Run: func(ctx context.Context) error {
			if calls.Add(1) == 1 {
				return errors.New("the port is taken")
			}
			<-ctx.Done()
			return ctx.Err()
		}})
		fakekcp.Advance(time.Second)
		fakekcp.ExpectError(t, r.Err(), `task "server": the port is taken`)
		fakekcp.Advance(healthyAfter)
		fakekcp.ExpectError(t, r.Err(), "")
	})
}

func TestALeaderTaskRunsOnceInEachTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, calls := faketenant.New(t), &fakekcp.Journal{}
		untilCancelled := func(name string, when Stage) Task {
			return Task{Name: name, When: when, Run: func(ctx context.Context) error {
				calls.Addf("%s starts", name)
				<-ctx.Done()
				calls.Addf("%s stops", name)
				return ctx.Err()
			}}
		}
		env.Fence.Close()
		startRunner(t, env, untilCancelled("leader", OnLeader), untilCancelled("everywhere", OnEveryReplica))
		calls.Expect(t, "everywhere starts")
		for range 2 {
			env.Fence.Open()
			calls.Expect(t, "leader starts")
			env.Fence.Close()
			calls.Expect(t, "leader stops")
		}
		if env.Log.Count("A task has failed") > 0 {
			t.Error("losing the Lease was logged as a failure")
		}
	})
}

func TestATenantThatHangsDoesNotDelayAPeriodicTaskForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, calls := faketenant.New(t), &fakekcp.Journal{}
		env.Engage("hangs")
		env.Engage("works")
		startRunner(t, env, Task{Every: time.Minute, Export: fakekcp.Export, RunTenant: func(ctx context.Context, of *tenant.Tenant) error {
			calls.Addf("%s", of.Cluster)
			if of.Cluster == "hangs" {
				<-ctx.Done()
			}
			return nil
		}})
		calls.Expect(t)
		fakekcp.Advance(3 * time.Minute)
		calls.ExpectInAnyOrder(t, "hangs", "works", "works", "works")

		env.Fence.Close()
		fakekcp.Advance(time.Minute)
		calls.Expect(t)
	})
}

func TestShutdownTasksFollowTheLease(t *testing.T) {
	for reason, c := range map[string]struct {
		stage      Stage
		holdsLease bool
		want       []string
	}{
		"the leader runs both parts":        {stage: AtShutdown, holdsLease: true, want: []string{"tenant a", "run"}},
		"a standby has no tenants":          {stage: AtShutdown, want: []string{"run"}},
		"the last replica runs both parts":  {stage: AtLastShutdown, holdsLease: true, want: []string{"tenant a", "run"}},
		"one with a successor runs no part": {stage: AtLastShutdown},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env, calls := faketenant.New(t), &fakekcp.Journal{}
				env.Engage("a")
				r := startRunner(t, env, Task{
					When:    c.stage,
					Timeout: time.Second,
					Export:  fakekcp.Export,
					Run: func(context.Context) error {
						calls.Addf("run")
						return nil
					},
					RunTenant: func(_ context.Context, of *tenant.Tenant) error {
						calls.Addf("tenant %s", of.Cluster)
						return nil
					},
				})
				env.Fence.Drain(0)
				if !c.holdsLease {
					env.Fence.Close()
				}
				r.Shutdown(t.Context(), c.stage)
				calls.Expect(t, c.want...)
			})
		})
	}
}

func TestChecksAllRunAndCannotBeAddedLate(t *testing.T) {
	r := &Runner{Log: logr.Discard()}
	check := func(name string) Task {
		return Task{Name: name, When: BeforeStart, Run: func(context.Context) error { return errors.New("no") }}
	}
	fakekcp.ExpectError(t, errors.Join(r.Add(check("first")), r.Add(check("second"))), "")
	fakekcp.ExpectError(t, r.Add(check("first")), "has one of that name")
	fakekcp.ExpectError(t, r.RunChecks(t.Context()), "check \"first\": no\ncheck \"second\": no")
	fakekcp.ExpectError(t, r.Add(check("late")), "has been started already")
}
