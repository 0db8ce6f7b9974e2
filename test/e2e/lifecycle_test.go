package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestFailedChecksStopTheStartTogether(t *testing.T) {
	provider := newProvider(t)
	r := newRig(t, provider.ServiceAccount(t, may("secrets", "get")))
	for _, name := range []string{"licence", "cloud"} {
		must(t, r.AddTask(runtime.Task{Name: name, When: runtime.BeforeStart, Run: func(ctx context.Context) error {
			return r.ProviderClient().Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, &corev1.Secret{})
		}}))
	}
	must(t, r.Serve("widgets"))
	must(t, mentions(r.Start(t.Context()), `check "licence": secrets "licence" not found`, `check "cloud"`))
	must(t, same(r.requests.where(func(s string) bool { return strings.Contains(s, "apiexports") }), []string{}))
}

func TestTasksRunAtTheirStages(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("tasks"))
	good, bad := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	var calls journal
	var broken atomic.Bool
	replica := func(name, probes string) (*rig, func()) {
		r := newRig(t, export.Credentials(t), func(c *runtime.Config) {
			c.LeaderElection, c.HealthProbeBindAddress = &runtime.LeaderElection{}, probes
		})
		note := func(what string) func(context.Context) error {
			return func(context.Context) error { calls.add(name + " " + what); return nil }
		}
		share := func(what string) func(context.Context, runtime.TenantRequest) error {
			return func(ctx context.Context, req runtime.TenantRequest) error {
				if req.Tenant.Cluster == bad.Cluster && what == "periodic" {
					<-ctx.Done()
					return nil
				} else if req.Tenant.Cluster == bad.Cluster {
					panic("one tenant's share")
				}
				calls.add(name + " " + what + " share")
				return client.IgnoreAlreadyExists(req.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: inDefault(name + "-" + what)}))
			}
		}
		failing := func(context.Context) error { return map[bool]error{true: errors.New("out of order")}[broken.Load()] }
		must(t, errors.Join(r.AddReadyCheck("extra", failing), r.AddHealthCheck("extra", failing)))
		for _, task := range []runtime.Task{
			{Name: "leader", Run: note("leader"), Export: "tasks", RunTenant: share("leader")},
			{Name: "periodic", Every: 50 * time.Millisecond, Run: note("periodic"), Export: "tasks", RunTenant: share("periodic")},
			{Name: "server", When: runtime.OnEveryReplica, Run: func(ctx context.Context) error {
				if calls.add(name + " server"); calls.count(name+" server") == 1 {
					return errors.New("port in use")
				}
				<-ctx.Done()
				return nil
			}},
			{Name: "goodbye", When: runtime.AtShutdown, Run: note("goodbye"), Export: "tasks", RunTenant: share("goodbye")},
			{Name: "slow", When: runtime.AtShutdown, Timeout: 50 * time.Millisecond, Run: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }},
		} {
			must(t, r.AddTask(task))
		}
		return r, kcptest.Run(t, r.Manager)
	}
	probes := program.FreeAddress(t)
	first, stop := replica("first", probes)
	calls.await(t, "first periodic share", 3)
	good.awaitData("first-leader", nil)
	second, _ := replica("second", "0")
	calls.await(t, "second server", 2)
	kcptest.Eventually(t, func() error { return errors.Join(first.Ready(), second.Ready()) })
	must(t, same(calls.where(func(c string) bool { return strings.HasPrefix(c, "second") }), []string{"second server", "second server"}))
	must(t, contains(fmt.Sprint(first.logs.await(t, "one tenant's share")), "workspace:"+bad.Path.String()))

	broken.Store(true)
	for _, path := range []string{"/healthz", "/readyz"} {
		_, err := program.Get(t, probes, path)
		must(t, mentions(err, `check "extra": out of order`))
	}
	stop()
	must(t, errors.Join(good.refresh(&corev1.ConfigMap{ObjectMeta: inDefault("first-goodbye")}), same(calls.count("first goodbye"), 1), same(calls.count("first leader"), 1)))
	first.logs.await(t, "task:slow")
	calls.await(t, "second leader", 1)
	calls.await(t, "second periodic", 2)
	good.awaitData("second-leader", nil)
}

// flakyProvider fails its first start, and then offers one cluster.
type flakyProvider struct {
	multicluster.Provider
	starts  *atomic.Int32
	cluster cluster.Cluster
}

func (p flakyProvider) Start(ctx context.Context, aware multicluster.Aware) error {
	if p.starts.Add(1) == 1 {
		return errors.New("no route")
	}
	return aware.Engage(ctx, "only", p.cluster)
}

func TestAddedProviderIsRestartedAndMeetsLateControllers(t *testing.T) {
	provider := newProvider(t)
	userOf(t, provider).create(&corev1.ConfigMap{ObjectMeta: inDefault("there")})
	r := startRig(t, provider.Config)
	var starts atomic.Int32
	must(t, r.AddClusterProvider("extra", func() (multicluster.Provider, error) {
		return flakyProvider{starts: &starts, cluster: r.Multicluster().GetLocalManager()}, nil
	}))
	r.awaitNotReady(t, "provider extra", "no route")
	kcptest.Eventually(t, r.Ready)
	var seen journal
	must(t, r.plain().For(&corev1.ConfigMap{}, mcbuilder.WithClusterFilter(runtime.OnlyExports("extra"))).Complete(noting(&seen)))
	seen.await(t, "extra#only there", 1)
}
