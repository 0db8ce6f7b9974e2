package election

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

// A replica is an Elector on a fake server.
type replica struct {
	*Elector
	release func()
}

func startReplica(t *testing.T, kcp *fakekcp.Server, name string, configure ...func(*Options)) replica {
	t.Helper()
	cfg := kcp.Config()
	// Each replica has its own path prefix, so that its requests can be made to fail alone.
	cfg.Host += "/" + name + "/clusters/" + fakekcp.Provider
	c, err := coordinationclient.NewForConfig(cfg)
	if err != nil {
		t.Fatal(err)
	}
	options := &Options{
		Client:        c,
		Log:           logr.Discard(),
		Identity:      name,
		Namespace:     "default",
		LeaseDuration: 15 * time.Second,
		RenewDeadline: 10 * time.Second,
		RetryPeriod:   time.Second,
		Mode:          leases.Mode{Global: "bindery"},
	}
	for _, change := range configure {
		change(options)
	}
	r := replica{Elector: NewElector(options, func(*Fence) {})}
	r.release = r.Start(context.Background())
	t.Cleanup(r.release)
	synctest.Wait()
	return r
}

func (r replica) shutDown() (held []*Fence) {
	r.Drain(0)
	held = r.Close()
	r.release()
	return held
}

func TestAStandbyTakesOverOnlyAfterTheLeaderHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		first, second := startReplica(t, kcp, "first"), startReplica(t, kcp, "second")
		if !first.HoldsAnyLease() || second.HoldsAnyLease() || second.Err() != nil {
			t.Fatalf("want one leader and one healthy standby; the standby says %v", second.Err())
		}

		restore := kcp.Fail(http.StatusServiceUnavailable, "/first/")
		for range 200 {
			fakekcp.Advance(100 * time.Millisecond)
			if first.Global.AllowsWrites() && second.Global.AllowsWrites() {
				t.Fatal("both replicas can write")
			}
		}
		if !second.Global.IsOpen() {
			t.Error("the standby has not taken over")
		}
		fakekcp.ExpectError(t, first.Err(), "the Lease default/bindery")

		// The old leader is now a standby, and a released Lease needs no wait for its expiry.
		restore()
		second.shutDown()
		fakekcp.Advance(3 * time.Second)
		if !first.Global.IsOpen() {
			t.Error("the old leader has not taken the released Lease")
		}
	})
}

func TestALeaderStopsAtOnceIfAnotherHoldsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		leader := startReplica(t, kcp, "leader")
		stolen := &coordinationv1.Lease{ObjectMeta: fakekcp.Named("bindery")}
		kcp.Get(fakekcp.Provider, stolen)
		stolen.Spec.HolderIdentity = new("other")
		kcp.Put(fakekcp.Provider, stolen)

		fakekcp.Advance(2 * time.Second)
		if leader.Global.AllowsWrites() {
			t.Error("the leader works on until its renew deadline")
		}
	})
}

func TestStartupErr(t *testing.T) {
	for reason, c := range map[string]struct {
		code    int
		wantErr string
	}{
		"a replica that may not update its Lease must stop a rollout": {code: 403, wantErr: "grant get, create and update on leases"},
		"an outage must not": {code: 503},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := fakekcp.New(t)
				kcp.Fail(c.code, "PUT")
				r := startReplica(t, kcp, "replica")
				fakekcp.ExpectError(t, r.StartupErr(), c.wantErr)
				if r.Err() == nil || len(kcp.Names(fakekcp.Provider, "leases")) > 0 {
					t.Error("a replica that cannot renew a Lease must not create it, and must be unready")
				}
			})
		})
	}
}

func TestOnlyTheLastReplicaCanWriteAfterItsRelease(t *testing.T) {
	for _, hasStandby := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			kcp := fakekcp.New(t)
			leader := startReplica(t, kcp, "leader")
			if hasStandby {
				startReplica(t, kcp, "standby")
			}
			couldWrite := false
			leader.RunIfNoSuccessor(t.Context(), leader.shutDown(), func(context.Context) { couldWrite = leader.Global.AllowsWrites() })
			if couldWrite == hasStandby || leader.Global.AllowsWrites() {
				t.Errorf("with standby %t: could write %t, and afterwards %t", hasStandby, couldWrite, leader.Global.AllowsWrites())
			}
		})
	}
}

func TestCheckBucketsFindsAMissingReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		withIndex := func(index int) func(*Options) {
			return func(o *Options) {
				o.Mode.Bucketed = true
				o.ReplicaIndex = index
				o.ReplicaCount = 2
			}
		}
		first := startReplica(t, kcp, "first", withIndex(0))
		fakekcp.ExpectError(t, first.CheckBuckets(t.Context()), "") // The other one may still be starting.
		fakekcp.Advance(30 * time.Second)
		fakekcp.ExpectError(t, first.CheckBuckets(t.Context()), "[1 3 5 7 9 11 13 15]")

		second := startReplica(t, kcp, "second", withIndex(1))
		fakekcp.ExpectError(t, first.CheckBuckets(t.Context()), "")
		if first.FenceOf("a").IsOpen() == second.FenceOf("a").IsOpen() {
			t.Error("a tenant must be served by exactly one replica")
		}
	})
}

func TestAStandbyFailsIfTheHolderDoesNotServeItsExports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		serving := func(exports ...string) func(*Options) {
			return func(o *Options) { o.Exports = func() []string { return exports } }
		}
		kcp := fakekcp.New(t)
		leader := startReplica(t, kcp, "leader", serving("widgets", "gizmos"))
		fakekcp.Advance(time.Second)
		twin := startReplica(t, kcp, "twin", serving("widgets"))
		stranger := startReplica(t, kcp, "stranger", serving("gadgets"))
		fakekcp.Advance(time.Minute)
		fakekcp.ExpectError(t, twin.Err(), "")
		fakekcp.ExpectError(t, stranger.Err(), `its holder leader does not serve the exports ["gadgets"]`)
		fakekcp.ExpectError(t, stranger.StartupErr(), "") // A rollout that adds an export must go on.

		twin.shutDown()
		leader.shutDown()
		fakekcp.Advance(time.Minute)
		fakekcp.ExpectError(t, stranger.Err(), "")
	})
}
