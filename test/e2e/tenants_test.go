package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

var logicalClusters = publish.Claim{Group: "core.kcp.io", Resource: "logicalclusters"}

// bindByHand makes a binding as kubectl would, with only the given annotations and no claim accepted.
func bindByHand(t *testing.T, export *kcptest.Export, annotations map[string]string) *user {
	t.Helper()
	u := userOf(t, kcptest.Shared(t).Workspace(t))
	binding := &apisv1alpha1.APIBinding{
		ObjectMeta: metav1.ObjectMeta{Name: export.Name, Annotations: annotations},
		Spec: apisv1alpha1.APIBindingSpec{Reference: apisv1alpha1.BindingReference{
			Export: &apisv1alpha1.ExportBindingReference{Path: export.Provider.Path.String(), Name: export.Name},
		}},
	}
	u.create(binding)
	kcptest.Eventually(t, func() error { return u.List(t.Context(), &api.WidgetList{}) })
	return u
}

func TestPathsComeFromEachOfTheThreeSources(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(logicalClusters))
	annotated := bindByHand(t, export, map[string]string{"kcp.io/path": "root:forged"})
	claimed := bindByHand(t, export, nil)
	claimed.Bind(t, export)
	bare := bindByHand(t, export, nil)

	directReads := func(r *rig, u *user) int {
		return len(r.requests.where(func(s string) bool { return strings.HasPrefix(s, "GET "+u.Cluster.Path().RequestPath()+"/") }))
	}
	for name, c := range map[string]struct {
		admin       bool
		tenant      *user
		directReads int
	}{
		"the binding's annotation": {false, annotated, 0},
		"a claimed LogicalCluster": {false, claimed, 0},
		"a direct read":            {true, bare, 1},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := export.Provider.Config
			if !c.admin {
				cfg = export.Credentials(t)
			}
			r := startRig(t, cfg, hidePaths(claimed, bare))
			var paths journal
			r.register(t, widgetController{SkipReady: true, Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				if req.Tenant.Cluster == c.tenant.Cluster {
					paths.add(req.Tenant.Path.String())
				}
				return reconcile.Result{}, nil
			}})
			c.tenant.widget("w", "")
			paths.await(t, c.tenant.Path.String(), 1)
			must(t, same(paths.all()[0], c.tenant.Path.String()))
			must(t, same(directReads(r, c.tenant), c.directReads))

			byPath, _ := r.TenantByPath("widgets", c.tenant.Path)
			byCluster, _ := r.TenantByCluster("widgets", c.tenant.Cluster)
			byName, _ := r.TenantByName(byPath.ClusterName())
			if want := (runtime.Tenant{Export: "widgets", Cluster: c.tenant.Cluster, Path: c.tenant.Path}); byPath != want || byCluster != want || byName != want {
				t.Errorf("lookups gave %v, %v and %v, want %v", byPath, byCluster, byName, want)
			}
		})
	}
}

// hidePaths renames kcp.io/path in the bindings of some tenants on their way to
// the manager. Newer servers always set it, which would leave the other two sources untested there.
func hidePaths(tenants ...*user) func(*runtime.Config) {
	var pairs []string
	for _, u := range tenants {
		pairs = append(pairs, fmt.Sprintf(`"kcp.io/path":%q`, u.Path), fmt.Sprintf(`"hidden/path":%q`, u.Path))
	}
	return func(c *runtime.Config) {
		c.Rest.Wrap(rewriteLines("/apibindings", strings.NewReplacer(pairs...).Replace))
	}
}

func TestTenantWithoutAPathIsServedByIDOrHeldBack(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(logicalClusters))
	bare, known := bindByHand(t, export, nil), userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t), hidePaths(bare))
	var filtered journal
	r.register(t, widgetController{Reconcile: echo})
	r.register(t, widgetController{
		Name: "filtered", SkipReady: true, Workspaces: func(string) bool { return true },
		Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			filtered.add(req.Tenant.Path.String())
			return reconcile.Result{}, nil
		},
	})
	w := bare.widget("w", "v")
	bare.await(w, func() error { return same(w.Status.Echo, "v@"+bare.Cluster.String()) })
	must(t, same(r.logs.await(t, "path of a tenant is unknown")["cluster"], any(bare.Cluster.String())))
	known.widget("barrier", "")
	filtered.await(t, known.Path.String(), 1)
	must(t, same(filtered.count(bare.Cluster.String()), 0))
	must(t, r.Ready())

	bare.Bind(t, export) // Accepts the claim on LogicalClusters.
	bare.awaitEcho(w)
	filtered.await(t, bare.Path.String(), 1)
}

func TestWorkspacesFilterCanBeOverriddenPerController(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	in, out := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	only := func(u *user) func(string) bool { return func(path string) bool { return path == u.Path.String() } }
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) { c.Workspaces = only(in) })
	var seen journal
	for name, filter := range map[string]func(string) bool{"default": nil, "own": only(out)} {
		r.register(t, widgetController{Name: name, SkipReady: true, Workspaces: filter,
			Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				seen.add(name + " " + req.Tenant.Path.String())
				return reconcile.Result{}, nil
			}})
	}
	for i, u := range []*user{in, out, in, out} {
		u.widget(fmt.Sprint("w", i), "")
	}
	seen.await(t, "default "+in.Path.String(), 2)
	seen.await(t, "own "+out.Path.String(), 2)
	must(t, same(seen.count("default "+out.Path.String())+seen.count("own "+in.Path.String()), 0))
}

func TestClientsReachOneTenantOnly(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "configmaps"}))
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	b.create(&corev1.ConfigMap{ObjectMeta: inDefault("private")})
	b.widget("other", "")
	a.widget("mine", "")
	r := startRig(t, export.Credentials(t))
	var requests record[widgetRequest]
	r.register(t, widgetController{Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		requests.add(req)
		return reconcile.Result{}, nil
	}})
	of := func(u *user) widgetRequest {
		match := func(req widgetRequest) bool { return req.Tenant.Cluster == u.Cluster }
		kcptest.Eventually(t, func() error { return same(len(requests.where(match)) > 0, true) })
		return requests.where(match)[0]
	}
	private := client.ObjectKey{Namespace: "default", Name: "private"}
	kcptest.Eventually(t, func() error { return of(b).Client.Get(t.Context(), private, &corev1.ConfigMap{}) })

	asked := func() int {
		return len(r.requests.where(func(s string) bool { return strings.HasSuffix(s, "/configmaps/private") }))
	}
	for reader, wantAsked := range map[client.Reader]int{of(a).Client: 0, of(a).APIReader: 1} {
		before := asked()
		must(t, mentions(reader.Get(t.Context(), private, &corev1.ConfigMap{}), `configmaps "private" not found`))
		must(t, same(asked()-before, wantAsked))
		var list api.WidgetList
		must(t, reader.List(t.Context(), &list))
		if len(list.Items) != 1 || list.Items[0].Name != "mine" {
			t.Errorf("%T lists %v", reader, list.Items)
		}
	}
}

func TestUnbindingAndWorkspaceDeletionRunTheFinalizer(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	r := startRig(t, export.Credentials(t))
	var finalized journal
	var requests record[widgetRequest]
	r.register(t, widgetController{Reconcile: echo, Finalize: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		requests.add(req)
		finalized.add(req.Tenant.Path.String())
		return reconcile.Result{}, nil
	}})
	leaver := userOf(t, export.Tenant(t))
	doomed := userOf(t, export.Provider.Child(t, "doomed"))
	doomed.Bind(t, export)
	leaver.awaitEcho(leaver.widget("w", "v"))
	doomed.awaitEcho(doomed.widget("w", "v"))

	leaver.unbind("widgets")
	must(t, same(finalized.count(leaver.Path.String()) > 0, true))
	r.awaitTenants(t, "widgets", 1)
	// Older servers would accept this write.
	err := requests.all()[0].Client.Create(t.Context(), &api.Widget{ObjectMeta: inDefault("late")})
	must(t, same(errors.Is(err, multicluster.ErrClusterNotFound), true))

	parent, ws := userOf(t, export.Provider), &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "doomed"}}
	parent.remove(ws)
	parent.awaitGone(ws)
	must(t, same(finalized.count(doomed.Path.String()) > 0, true))
	r.awaitTenants(t, "widgets", 0)
	kcptest.Eventually(t, r.Ready)

	leaver.Bind(t, export)
	leaver.awaitEcho(leaver.widget("back", "again"))
}

func TestObjectThatDoesNotFitItsTypeStopsNoOther(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	odd, other := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	spoil := func(name string) *unstructured.Unstructured {
		odd.widget(name, "v")
		obj := rawWidget(name)
		odd.merge(obj, `{"spec":{"period":"a fortnight"}}`)
		return obj
	}
	listed := spoil("listed")
	r := startRig(t, export.Credentials(t))
	r.register(t, widgetController{Reconcile: echo})
	other.awaitEcho(other.widget("first", "v"))
	watched := spoil("watched")
	other.awaitEcho(other.widget("second", "v"))
	for _, name := range []string{"name:listed", "name:watched"} {
		must(t, contains(fmt.Sprint(r.logs.containing(name)), "does not fit", odd.Cluster.String(), "fortnight"))
	}
	must(t, r.Ready())
	for _, obj := range []*unstructured.Unstructured{listed, watched} {
		odd.await(obj, func() error { return contains(fmt.Sprint(obj.Object["status"]), "Undecodable", "fortnight") })
	}

	odd.merge(listed, `{"spec":{"period":"1h"}}`)
	odd.awaitReady(&api.Widget{ObjectMeta: inDefault("listed")}, "Reconciled")
}

func TestWhatIsOutOfSightDoesNotReadAsAbsent(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "configmaps"}))
	tenant := bindByHand(t, export, map[string]string{"kcp.io/path": ""})
	hidden := &corev1.ConfigMap{ObjectMeta: inDefault("hidden")}
	tenant.create(hidden)
	tenant.widget("w", "")
	req := startRig(t, export.Credentials(t)).capture(t)
	key := client.ObjectKeyFromObject(hidden)
	for _, reader := range []client.Reader{req.Client, req.APIReader} {
		must(t, mentions(reader.Get(t.Context(), key, hidden), "claim on configmaps is not accepted"))
		must(t, mentions(reader.List(t.Context(), &corev1.ConfigMapList{}), "claim on configmaps is not accepted"))
	}
	must(t, mentions(req.Client.List(t.Context(), &api.GadgetList{}), "neither serves nor claims"))
	tenant.Bind(t, export)
	kcptest.Eventually(t, func() error { return req.Client.Get(t.Context(), key, hidden) })
}

func TestTenantIsServedThoughLookingUpItsPathKeepsFailing(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := bindByHand(t, export, nil)
	r := newRig(t, export.Credentials(t), hidePaths(tenant))
	r.requests.refuse.Store(new(func(req *http.Request) error {
		return map[bool]error{true: statusError{code: http.StatusInternalServerError}}[strings.HasSuffix(req.URL.Path, "/logicalclusters/cluster")]
	}))
	kcptest.Run(t, r.Manager)
	r.register(t, widgetController{Reconcile: echo})
	w := tenant.widget("w", "v")
	tenant.await(w, func() error { return same(w.Status.Echo, "v@"+tenant.Cluster.String()) })
}
