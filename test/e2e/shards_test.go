package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	topologyv1alpha1 "github.com/kcp-dev/sdk/apis/topology/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// TestTwoShards also restarts a kcp, since a start is what takes the time.
func TestTwoShards(t *testing.T) {
	t.Parallel()
	root, second := kcptest.StartShards(t)
	provider := root.Workspace(t)
	export := provider.Publish(t, widgets(configMaps))
	// A shard that has bindings may add its URL to a new slice before kcp has resolved the partition.
	admin := userOf(t, provider, topologyv1alpha1.AddToScheme)
	admin.create(&topologyv1alpha1.Partition{ObjectMeta: metav1.ObjectMeta{Name: "west"}, Spec: topologyv1alpha1.PartitionSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": "root"}},
	}})
	admin.create(&apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "widgets-west"}, Spec: apisv1alpha1.APIExportEndpointSliceSpec{
		APIExport: apisv1alpha1.ExportBindingReference{Path: provider.Path.String(), Name: "widgets"}, Partition: "west",
	}})
	west := &apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "widgets-west"}}
	admin.await(west, func() error { return contains(fmt.Sprint(west.Status.Conditions), "PartitionValid True") })
	near, far := userOf(t, export.Tenant(t)), userOf(t, second.Workspace(t))
	kcptest.Eventually(t, func() error {
		return binding.Bind(t.Context(), far.Config, binding.Ref{Path: provider.Path, Name: "widgets"})
	})

	t.Log("an instance beside a shard, or on its partition, has only that shard's tenants, and a Lease of its own")
	var stops []func()
	var leaders journal
	for u, limit := range map[*user]func(*runtime.Config){
		near: func(c *runtime.Config) { c.Partition = "west" },
		far:  func(c *runtime.Config) { c.Shard = second.URL() },
	} {
		r := newRig(t, provider.Config, limit, func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} })
		r.register(t, widgetController{Reconcile: echo})
		must(t, r.AddTask(runtime.Task{Name: "global", Run: func(context.Context) error { leaders.add(u.Path.String()); return nil }}))
		stops = append(stops, kcptest.Run(t, r.Manager))
		u.awaitEcho(u.widget("limited", "v"))
		kcptest.Eventually(t, r.Ready)
		must(t, same(fmt.Sprint(r.Tenants("")), fmt.Sprint([]runtime.Tenant{{Export: "widgets", Cluster: u.Cluster, Path: u.Path}})))
	}
	must(t, same(len(sets.New(leaders.all()...)), 1))
	kcptest.Eventually(t, func() error {
		return program.RunAs(t, provider.Config, "doctor", "--leader-elect", "--partition=east").Is(1, `the partition "east"`)
	})
	must(t, program.RunAs(t, provider.Config, "doctor", "--leader-elect", "--shard", second.URL()).Is(1, "no replica serves the shard "+kcpapi.HostOf(root.URL())))
	for _, stop := range stops {
		stop()
	}

	must(t, program.RunAs(t, provider.Config, "status").Is(0, near.Path.String(), far.Path.String(), second.URL()))

	t.Log("with one shard down, the other's tenants do not notice")
	p := admit(t, export, far, provider.Config, func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} })
	owners, err := p.List(t.Context(), "widgets", &api.WidgetList{})
	must(t, errors.Join(err, same(len(owners), 3)))
	second.Stop()
	p.awaitNotReady(t, "endpoint "+second.URL())
	near.awaitEcho(near.widget("meanwhile", "v"))
	_, err = p.List(t.Context(), "widgets", &api.WidgetList{})
	must(t, mentions(err, second.URL()))
	must(t, program.RunAs(t, provider.Config, "status").Is(1, near.Path.String(), "cannot reach"))
	second.Restart(t)
	p.recovers(t)

	t.Log("the shard with the export and the Lease is killed and restarted")
	root.Stop()
	p.logs.await(t, "Lost the Lease")
	root.Restart(t)
	p.recovers(t)
	near.awaitEcho(near.widget("afterwards", "v"))
}
