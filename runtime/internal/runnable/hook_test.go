package runnable

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

// fakeLister answers ListBound with what a test has stored.
type fakeLister struct {
	mu    sync.Mutex
	bound apiexport.BoundClusters
	err   error
	// takes is how long an answer needs after the lists have been made.
	takes time.Duration
}

func (l *fakeLister) ListBound(context.Context, string, sets.Set[string]) (apiexport.BoundClusters, error) {
	l.mu.Lock()
	bound, err, takes := l.bound, l.err, l.takes
	l.mu.Unlock()
	time.Sleep(takes)
	return bound, err
}

func (l *fakeLister) set(bound apiexport.BoundClusters, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bound, l.err = bound, err
}

var nobodyIsBound = apiexport.BoundClusters{ExportCluster: fakekcp.Provider}

// A hookFixture runs a hook whose calls fail while failing is set.
type hookFixture struct {
	*faketenant.Env
	lister  fakeLister
	calls   fakekcp.Journal
	failing atomic.Bool
}

func newHookFixture(t *testing.T) *hookFixture {
	f := &hookFixture{Env: faketenant.New(t)}
	f.lister.set(nobodyIsBound, nil)
	return f
}

func startHook(t *testing.T) *hookFixture {
	f := newHookFixture(t)
	f.start(t)
	return f
}

func (f *hookFixture) start(t *testing.T) {
	call := func(verb string, path logicalcluster.Path) error {
		if f.failing.Load() {
			return errors.New("failed")
		}
		f.calls.Addf("%s %s", verb, path)
		return nil
	}
	left := func(_ context.Context, record TenantRecord) error {
		if record.UnboundAt.IsZero() {
			return call("left", record.Path)
		}
		return call("unbound", record.Path)
	}
	hook := Hook{
		Name:            "test",
		Export:          fakekcp.Export,
		Joined:          func(_ context.Context, of *tenant.Tenant) error { return call("joined", of.Path) },
		Left:            left,
		Timeout:         time.Minute,
		TracksUnbinding: true,
		Table:           f.Table,
		Exports:         &f.lister,
		Provider:        f.Provider(),
		Namespace:       "default",
		Global:          f.Fence,
		Log:             f.Log.Logger(),
	}
	var running sync.WaitGroup
	running.Go(func() { fakekcp.ExpectError(t, RunHook(t.Context(), hook), "") })
	t.Cleanup(running.Wait)
	synctest.Wait()
}

func TestLeftNeedsProof(t *testing.T) {
	unreachable := errors.New("unreachable")
	for reason, c := range map[string]struct {
		bound      apiexport.BoundClusters
		err        error
		wantLeft   bool
		wantOrphan bool
	}{
		"no live list has the tenant": {bound: nobodyIsBound, wantLeft: true},
		"it is still bound": {
			bound: apiexport.BoundClusters{ExportCluster: fakekcp.Provider, Clusters: sets.New[logicalcluster.Name]("a")},
		},
		"the export is withdrawn": {err: apiexport.ErrWithdrawn},
		"the lists fail":          {err: unreachable, wantOrphan: true},
		"its own shard gives no list": {
			bound:      apiexport.BoundClusters{ExportCluster: fakekcp.Provider, ListErrs: map[string]error{fakekcp.EndpointURL: unreachable}},
			wantOrphan: true,
		},
		"its record is from another provider workspace": {bound: apiexport.BoundClusters{ExportCluster: "restored"}, wantOrphan: true},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startHook(t)
				f.Engage("a")
				f.calls.Expect(t, "joined root:a")

				f.lister.set(c.bound, c.err)
				f.Disengage("a")
				fakekcp.Advance(5 * time.Minute)
				left := f.calls.Count("left root:a") == 1
				hasRecord := len(f.Server.Names(fakekcp.Provider, "configmaps")) == 1
				if left != c.wantLeft || hasRecord == c.wantLeft {
					t.Errorf("Left was called: %t; the record exists: %t", left, hasRecord)
				}
				if logged := f.Log.Count("Tenants are orphaned", "root:a") == 1; logged != c.wantOrphan {
					t.Errorf("it is logged once as an orphan: %t", logged)
				}
			})
		})
	}
}

func TestJoinedWaitsForTheRecordAndRepeatsAfterAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startHook(t)
		restore := f.Server.Fail(http.StatusForbidden, "POST")
		f.Engage("a")
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t)
		restore()
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t, "joined root:a")

		f.EngageWithGrants("a", tenant.Grants{Schemas: "v2"})
		f.calls.Expect(t)
		f.Fence.Close()
		f.calls.Expect(t)
		f.Fence.Open()
		f.calls.Expect(t, "joined root:a")
	})
}

func TestAFailedLeftIsNotRetriedForATenantThatIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startHook(t)
		f.Engage("a")
		f.calls.Expect(t, "joined root:a")
		f.failing.Store(true)
		f.Disengage("a")
		fakekcp.Advance(time.Minute)
		if f.Log.Count("A tenant hook has failed") < 2 {
			t.Error("Left was not retried")
		}

		// It binds again on a shard that this replica does not watch.
		f.lister.set(apiexport.BoundClusters{ExportCluster: fakekcp.Provider, Clusters: sets.New[logicalcluster.Name]("a")}, nil)
		f.failing.Store(false)
		fakekcp.Advance(5 * time.Minute)
		f.calls.Expect(t)
	})
}

func TestAnUnbindingBeforeTheRecordsAreListedIsNotForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHookFixture(t)
		record := TenantRecord{Hook: "test", Address: f.Endpoint.Address, Cluster: "a", Path: logicalcluster.NewPath("root:a")}
		f.Server.Put(fakekcp.Provider, record.configMap("default"))
		allowLists := f.Server.Fail(http.StatusServiceUnavailable, "configmaps")
		// The lists of bindings fail at first, so that the record stays.
		f.lister.set(apiexport.BoundClusters{}, errors.New("unreachable"))
		f.start(t)

		f.Engage("a")
		f.Table.NoteUnbinding(f.Endpoint, "a")
		f.Disengage("a")
		fakekcp.Advance(time.Second)
		allowLists()
		fakekcp.Advance(time.Minute)
		stored := record.configMap("default")
		if f.Server.Get(fakekcp.Provider, stored); stored.Data["unboundAt"] == "" {
			t.Error("the record does not tell other replicas of the unbinding")
		}

		f.lister.set(nobodyIsBound, nil)
		fakekcp.Advance(time.Minute)
		f.calls.Expect(t, "unbound root:a")
	})
}

func TestAListFromBeforeATenantBoundAgainCausesNoLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startHook(t)
		f.Engage("a")
		fakekcp.Advance(10 * time.Second)
		f.lister.mu.Lock()
		f.lister.takes = 10 * time.Second
		f.lister.mu.Unlock()
		f.Disengage("a")
		fakekcp.Advance(5 * time.Second)

		// While the answer is on its way, the tenant binds again, and then goes out of sight.
		f.lister.set(apiexport.BoundClusters{ExportCluster: fakekcp.Provider, Clusters: sets.New[logicalcluster.Name]("a")}, nil)
		f.Engage("a")
		synctest.Wait()
		f.Disengage("a")
		fakekcp.Advance(50 * time.Second)
		f.calls.Expect(t, "joined root:a", "joined root:a")
	})
}
