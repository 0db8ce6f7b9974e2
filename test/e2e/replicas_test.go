package e2e

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// A roll notes which replica is reconciling which tenant, and fails the test if two do at once.
type roll struct {
	journal
	t      *testing.T
	mu     sync.Mutex
	inside map[string]map[string]int
}

func (r *roll) enter(replica, tenant string) (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inside == nil {
		r.inside = map[string]map[string]int{}
	}
	if r.inside[tenant] == nil {
		r.inside[tenant] = map[string]int{}
	}
	for other, n := range r.inside[tenant] {
		if other != replica && n > 0 {
			r.t.Errorf("%s and %s both reconcile %s", replica, other, tenant)
		}
	}
	r.inside[tenant][replica]++
	r.add(replica + " " + tenant)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.inside[tenant][replica]--
	}
}

// start runs a replica with one controller of each sort, both of which are always at work.
func (r *roll) start(name string, cfg *rest.Config, election runtime.LeaderElection) (*rig, func()) {
	t := r.t
	m := newRig(t, cfg, func(c *runtime.Config) { c.LeaderElection, c.GracePeriod = &election, time.Minute })
	busy := func(cluster string) reconcile.Result {
		defer r.enter(name, cluster)()
		time.Sleep(100 * time.Millisecond) // Stands for work, so that two replicas in one tenant would overlap.
		return reconcile.Result{RequeueAfter: time.Millisecond}
	}
	m.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		_, err := echo(ctx, req)
		return busy(req.Tenant.Cluster.String()), err
	}})
	must(t, m.plain().For(&api.Widget{}).Complete(mcreconcile.Func(func(_ context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		r.add(name + " plain")
		return busy(strings.TrimPrefix(req.ClusterName.String(), "widgets#")), nil
	})))
	return m, kcptest.Run(t, m.Manager)
}

func TestStandbyIsWarmWritesNothingAndTakesOver(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	calls, w, proxy := &roll{t: t}, tenant.widget("w", "one"), kcptest.NewProxy(t)
	election := runtime.LeaderElection{Name: "mine", LeaseDuration: 9 * time.Second, RenewDeadline: 6 * time.Second}
	first, _ := calls.start("first", proxy.Config(export.Credentials(t)), election)
	tenant.awaitEcho(w)
	standby, stopStandby := calls.start("second", export.Credentials(t), election)
	kcptest.Eventually(t, standby.Ready)
	tenant.setValue(w, "two")
	tenant.awaitEcho(w)
	cl, err := standby.Multicluster().GetCluster(t.Context(), standby.Tenants("")[0].ClusterName())
	must(t, errors.Join(err, cl.GetClient().Get(t.Context(), client.ObjectKeyFromObject(w), &api.Widget{})))
	must(t, mentions(cl.GetClient().Delete(t.Context(), w), "does not hold the Lease"))
	must(t, mentions(standby.Multicluster().GetLocalManager().GetClient().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: inDefault("c")}), "standby"))
	must(t, errors.Join(same(standby.requests.writes(""), []string{}), same(calls.count("second plain"), 0)))

	t.Log("a leader that cannot renew stops before the other starts, and then stands by")
	proxy.Stall()
	calls.await(t, "second plain", 1)
	calls.await(t, "second "+tenant.Cluster.String(), 2)
	first.logs.await(t, "Lost the Lease")
	proxy.Heal()
	kcptest.Eventually(t, first.Ready)

	t.Log("a clean stop releases the Lease")
	plain := calls.count("first plain")
	stopStandby()
	lease := &coordinationv1.Lease{ObjectMeta: inDefault("mine")}
	must(t, userOf(t, export.Provider).refresh(lease))
	if transitions := *lease.Spec.LeaseTransitions; *lease.Spec.HolderIdentity != "" && transitions < 2 {
		t.Errorf("the Lease is still held: %+v", lease.Spec)
	}
	calls.await(t, "first plain", plain+1)
	tenant.setValue(w, "three")
	tenant.awaitEcho(w)
}

func TestReplicaThatMayNotUpdateItsLeaseSaysSoAtOnce(t *testing.T) {
	provider := newProvider(t)
	start := func(name string, cfg *rest.Config) *rig {
		return startRig(t, cfg, func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{Name: name} })
	}
	leader := start("held", provider.Credentials(t))
	leader.logs.await(t, "Holding the Lease")
	onlyReads := provider.ServiceAccount(t, slices.Concat(rbac.Exports(), rbac.Leases("other"), rbac.OtherLeases())...)
	for _, name := range []string{"held", "missing"} {
		m := start(name, onlyReads)
		kcptest.Eventually(t, func() error { return mentions(m.Ready(), "default/"+name, "cannot update") })
		must(t, same(m.requests.writes(""), []string{}))
	}
}

func TestBucketsAreHandedOverWithoutOverlap(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	cfg, calls := export.Credentials(t), &roll{t: t}
	// Tenants are added until each of two replicas has one.
	var tenants []*user
	for halves := sets.New[uint32](); halves.Len() < 2; {
		u := userOf(t, export.Tenant(t))
		u.widget("w", "")
		tenants = append(tenants, u)
		halves.Insert(crc32.ChecksumIEEE([]byte(u.Cluster)) % 2)
	}
	servedBy := func(names ...string) {
		t.Helper()
		for _, u := range tenants {
			entry := names[int(crc32.ChecksumIEEE([]byte(u.Cluster)))%len(names)] + " " + u.Cluster.String()
			calls.await(t, entry, calls.count(entry)+2)
		}
	}
	_, stopAlone := calls.start("alone", cfg, runtime.LeaderElection{ReplicaCount: 1})
	servedBy("alone")
	_, stopOdd := calls.start("odd", cfg, runtime.LeaderElection{ReplicaCount: 2, ReplicaIndex: 1})
	even, _ := calls.start("even", cfg, runtime.LeaderElection{ReplicaCount: 2})
	kcptest.Eventually(t, even.Ready)
	servedBy("alone")
	stopAlone()
	servedBy("even", "odd")

	calls.start("spare", cfg, runtime.LeaderElection{ReplicaCount: 2, ReplicaIndex: 1})
	servedBy("even", "odd")
	stopOdd()
	servedBy("even", "spare")
	var leases coordinationv1.LeaseList
	must(t, errors.Join(userOf(t, export.Provider).List(t.Context(), &leases), same(len(leases.Items), 17)))
}

func TestLeaderStopsAsSoonAsItSeesAnotherHolder(t *testing.T) {
	provider := newProvider(t)
	r := startRig(t, provider.Credentials(t), func(c *runtime.Config) {
		c.LeaderElection = &runtime.LeaderElection{LeaseDuration: 2 * time.Hour, RenewDeadline: time.Hour}
	})
	r.logs.await(t, "Holding the Lease")
	userOf(t, provider).merge(&coordinationv1.Lease{ObjectMeta: inDefault("bindery")}, `{"spec":{"holderIdentity":"another"}}`)
	r.logs.await(t, "Lost the Lease")
}

func TestTakeoverReachesObjectsWhateverThePredicatesSayOfResyncs(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant, admin := userOf(t, export.Tenant(t)), userOf(t, export.Provider)
	lease := &coordinationv1.Lease{ObjectMeta: inDefault("bindery"), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))}}
	admin.create(lease)
	w, deleting := tenant.widget("w", "v"), &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "deleting", Finalizers: []string{"example.com/ours"}}}
	tenant.create(deleting)
	tenant.remove(deleting)
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} })
	r.register(t, widgetController{Reconcile: echo, Finalize: echo, Finalizer: "example.com/ours", Predicates: []predicate.Predicate{predicate.Funcs{
		CreateFunc:  func(e event.CreateEvent) bool { return e.Object.GetName() == "w" },
		GenericFunc: func(event.GenericEvent) bool { return false },
	}}})
	r.awaitTenants(t, "widgets", 1)
	kcptest.Eventually(t, r.Ready)
	admin.remove(lease)
	tenant.awaitEcho(w)
	tenant.awaitGone(deleting)
}

func TestRunnableThatCannotRestartEndsTheManagerWithItsLease(t *testing.T) {
	provider, proxy := newProvider(t), kcptest.NewProxy(t)
	r := newRig(t, proxy.Config(provider.Credentials(t)), func(c *runtime.Config) {
		c.LeaderElection = &runtime.LeaderElection{LeaseDuration: 9 * time.Second, RenewDeadline: 6 * time.Second}
	})
	must(t, r.Multicluster().GetLocalManager().Add(manager.RunnableFunc(func(ctx context.Context) error {
		<-r.Multicluster().Elected()
		proxy.Refuse()
		<-ctx.Done()
		return nil
	})))
	must(t, mentions(r.Start(t.Context()), "leader election lost"))
}
