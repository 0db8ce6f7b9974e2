package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func TestRestartOnAConvergedFleetWritesNothingAndAsksNothingPerTenant(t *testing.T) {
	p := passwords.Provider()
	export := newProvider(t).Publish(t, p.Exports[0])
	start := func() (*rig, func()) {
		r := newRig(t, export.Credentials(t), func(c *runtime.Config) { c.AddToScheme = p.AddToScheme })
		must(t, p.Setup(t.Context(), r.Manager))
		return r, kcptest.Run(t, r.Manager)
	}
	_, stop := start()
	var tenants []*user
	for range 4 {
		u := userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
		u.create(&v1alpha1.Password{ObjectMeta: inDefault("db")})
		u.awaitPassword("db", 32)
		tenants = append(tenants, u)
	}
	stop()

	r, _ := start()
	kcptest.Eventually(t, r.Ready)
	last := userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
	last.create(&v1alpha1.Password{ObjectMeta: inDefault("barrier")})
	last.awaitPassword("barrier", 32)
	for _, u := range tenants {
		must(t, same(r.requests.where(func(s string) bool { return strings.Contains(s, u.Cluster.String()) }), []string{}))
	}
}

func TestTrimmingLosesNothingOnALaterWrite(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	shared := map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "{}"}
	var all []*api.Widget
	for _, name := range []string{"edited", "bystander"} {
		w := &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: maps.Clone(shared), Labels: map[string]string{"a": "b"}}, Spec: api.Spec{Value: "v"}}
		must(t, tenant.Create(t.Context(), w, client.FieldOwner("tenant")))
		all = append(all, w)
	}
	r := startRig(t, export.Credentials(t))
	r.register(t, widgetController{Workers: 1, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		if req.Object.Name == "edited" {
			req.Object.Labels["edited"] = "true" // The cache shares this map between the two, but the copy must not.
		}
		if err := req.Client.Update(ctx, req.Object); err != nil {
			return reconcile.Result{}, err
		}
		return echo(ctx, req)
	}})
	for _, w := range all {
		tenant.awaitEcho(w)
		managers := sets.New[string]()
		for _, entry := range w.ManagedFields {
			managers.Insert(entry.Manager)
		}
		must(t, errors.Join(
			same(managers.Has("tenant"), true), contains(fmt.Sprint(w.Annotations), "last-applied"),
			same(w.Labels["a"], "b"), same(w.Labels["edited"] != "", w.Name == "edited")))
	}
}
