package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// claimsOnly is an export that is quick to bind, having no schema.
func claimsOnly(name string) publish.Export {
	return publish.Export{Name: name, Claims: []publish.Claim{{Resource: "configmaps"}}}
}

func echoGadgets(t *testing.T, r *rig) {
	t.Helper()
	_, err := runtime.Register(r.Manager, runtime.Controller[*api.Gadget]{
		Name: "gadgets", Export: "gadgets",
		Reconcile: func(_ context.Context, req runtime.Request[*api.Gadget]) (reconcile.Result, error) {
			req.Object.Status.Echo = req.Tenant.Export
			return reconcile.Result{}, nil
		},
	})
	must(t, err)
}

func (u *user) awaitGadgetServed(name string) {
	u.t.Helper()
	g := &api.Gadget{ObjectMeta: metav1.ObjectMeta{Name: name}}
	u.create(g)
	u.await(g, func() error { return same(g.Status.Echo, "gadgets") })
}

func TestManagerStartsBeforeItsExportAndFollowsEachStage(t *testing.T) {
	provider := newProvider(t)
	r := startRig(t, provider.Credentials(t, "widgets"))
	r.register(t, widgetController{Reconcile: echo})
	r.awaitNotReady(t, `export "widgets" in `+provider.Path.String(), "does not exist")

	// This export has no slice, on any server.
	admin := userOf(t, provider)
	admin.create(&apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{
		Name: "widgets", Annotations: map[string]string{"apiexports.apis.kcp.io/skip-endpointslice": "true"},
	}})
	r.awaitNotReady(t, "no APIExportEndpointSlice")

	export := provider.Publish(t, claimsOnly("widgets"))
	first := export.Tenant(t)
	r.awaitNotReady(t, "endpoint https://", "kind Widget", "neither serves nor claims")

	provider.Publish(t, widgets())
	later := userOf(t, export.Tenant(t))
	later.awaitEcho(later.widget("w", "later"))
	kcptest.Eventually(t, r.Ready)
	if _, ok := r.TenantByPath("widgets", first.Path); !ok {
		t.Error("the first tenant is not engaged")
	}
}

func TestExportWithoutTenantsIsReady(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	r := startRig(t, export.Credentials(t))
	r.register(t, widgetController{Reconcile: echo})
	kcptest.Eventually(t, r.Ready)
	must(t, same(r.logs.containing("ERROR"), []logLine{}))
}

func TestSlicesAreFoundByTheExportThatTheyReferTo(t *testing.T) {
	provider := newProvider(t)
	elsewhere := kcptest.Shared(t).Workspace(t).Publish(t, claimsOnly("shared"))
	elsewhere.Tenant(t)
	// The slice that has the export's name refers to another export of that name.
	userOf(t, provider).create(&apisv1alpha1.APIExportEndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: "shared"},
		Spec:       apisv1alpha1.APIExportEndpointSliceSpec{APIExport: apisv1alpha1.ExportBindingReference{Path: elsewhere.Provider.Path.String(), Name: "shared"}},
	})
	export := provider.Publish(t, claimsOnly("shared"))
	tenant := export.Tenant(t)
	r := startRig(t, export.Credentials(t))
	must(t, r.Serve("shared"))
	r.awaitTenants(t, "shared", 1)
	kcptest.Eventually(t, r.Ready)
	must(t, same(r.Tenants("shared")[0].Cluster, tenant.Cluster))
	must(t, same(len(r.requests.where(func(s string) bool { return strings.Contains(s, elsewhere.Provider.Cluster.String()) })), 0))
}

func TestCredentialsLimitedToOneSliceByName(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("named"))
	export.Tenant(t)
	r := startRig(t, export.Provider.ServiceAccount(t, rbacv1.PolicyRule{
		APIGroups: []string{"apis.kcp.io"}, Resources: []string{"apiexports", "apiexportendpointslices", "apiexports/content"},
		ResourceNames: []string{"named"}, Verbs: []string{"get", "list", "watch"},
	}))
	must(t, r.Serve("named"))
	r.awaitTenants(t, "named", 1)
	kcptest.Eventually(t, r.Ready)
}

func TestTwoExportsSideBySideAndAFailingOneHoldsUpNoOther(t *testing.T) {
	provider := newProvider(t)
	w, g := provider.Publish(t, widgets()), provider.Publish(t, gadgets())
	both := userOf(t, w.Tenant(t))
	both.Bind(t, g)
	r := newRig(t, provider.Credentials(t, "widgets", "gadgets"))
	r.requests.refuse.Store(new(func(req *http.Request) error {
		if strings.Contains(req.URL.Path, "/widgets/clusters/") {
			return errors.New("connection refused")
		}
		return nil
	}))
	r.register(t, widgetController{Reconcile: echo})
	echoGadgets(t, r)
	kcptest.Run(t, r.Manager)

	widget := both.widget("w", "v")
	both.awaitGadgetServed("g")
	r.awaitNotReady(t, `export "widgets"`, "endpoint https://", "connection refused")
	r.requests.refuse.Store(nil)
	both.awaitEcho(widget)
	kcptest.Eventually(t, r.Ready)
}

func TestThirtyExportsAddedAtOnce(t *testing.T) {
	provider := newProvider(t)
	tenant := kcptest.Shared(t).Workspace(t)
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprintf("export-%d", i))
		tenant.Bind(t, provider.Publish(t, claimsOnly(names[i])))
	}
	r := startRig(t, provider.Credentials(t, names...))
	kcptest.Eventually(t, r.Ready)
	var group errgroup.Group
	for _, name := range append(names, names...) {
		group.Go(func() error { return r.Serve(name) })
	}
	must(t, group.Wait())
	r.awaitTenants(t, "", 30)
	kcptest.Eventually(t, r.Ready)
}

func TestWithdrawnExportStopsAndCanBeServedAgain(t *testing.T) {
	provider := newProvider(t)
	tenant := userOf(t, provider.Publish(t, widgets()).Tenant(t))
	tenant.Bind(t, provider.Publish(t, gadgets()))
	r := startRig(t, provider.Credentials(t, "widgets", "gadgets"))
	var requests record[widgetRequest]
	r.register(t, widgetController{Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		requests.add(req)
		return echo(ctx, req)
	}})
	echoGadgets(t, r)
	w := tenant.widget("w", "before")
	tenant.awaitEcho(w)

	must(t, r.Withdraw("widgets"))
	must(t, same(len(r.Tenants("widgets")), 0))
	must(t, mentions(requests.all()[0].Client.Delete(t.Context(), w), "no longer served"))
	tenant.setValue(w, "meanwhile")
	tenant.awaitGadgetServed("barrier")
	must(t, tenant.refresh(w))
	must(t, contains(w.Status.Echo, "before@"))
	kcptest.Eventually(t, r.Ready)

	must(t, r.Serve("widgets"))
	tenant.awaitEcho(w)
}

func TestExportsAreServedWhileTheirLabelsMatch(t *testing.T) {
	provider := newProvider(t)
	tenant := kcptest.Shared(t).Workspace(t)
	r := startRig(t, provider.Credentials(t))
	selector := labels.SelectorFromSet(labels.Set{"served-by": "test"})
	must(t, r.ServeMatching(selector))
	label := func(name, value string) *kcptest.Export {
		export := claimsOnly(name)
		export.Labels = map[string]string{"served-by": value}
		return provider.Publish(t, export)
	}
	served := func(want ...string) {
		t.Helper()
		kcptest.Eventually(t, func() error {
			var got []string
			for _, tenant := range r.Tenants("") {
				got = append(got, tenant.Export)
			}
			return same(got, want)
		})
	}
	tenant.Bind(t, label("b", "other"))
	tenant.Bind(t, label("a", "test"))
	served("a")
	label("b", "test")
	label("a", "other")
	served("b")
	must(t, r.Withdraw("b"))
	label("a", "test")
	served("a")
	must(t, r.Serve("b"))
	must(t, r.WithdrawMatching(selector))
	served("b")
}

func TestReadyNamesTheCauseOfBadAccess(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("guarded"))
	export.Tenant(t)
	ports, err := launcher.FreePorts(t.Context(), 1)
	must(t, err)
	for name, c := range map[string]struct {
		change func(*runtime.Config)
		want   string
	}{
		"no such workspace": {func(c *runtime.Config) { c.ExportWorkspace = "root:nowhere" }, "does not exist"},
		"bad token":         {func(c *runtime.Config) { c.Rest.BearerToken = "wrong" }, "credentials"},
		"no server":         {func(c *runtime.Config) { c.Rest.Host = fmt.Sprintf("https://127.0.0.1:%d/clusters/root", ports[0]) }, "cannot reach the server"},
		"no content": {func(c *runtime.Config) {
			c.Rest = export.Provider.ServiceAccount(t, rbacv1.PolicyRule{
				APIGroups: []string{"apis.kcp.io"}, Resources: []string{"apiexports", "apiexportendpointslices"}, Verbs: []string{"list", "watch"},
			})
		}, "apiexports/content"},
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, export.Provider.Config, c.change)
			must(t, r.Serve("guarded"))
			r.awaitNotReady(t, `export "guarded"`, c.want)
			r.logs.await(t, c.want)
			must(t, same(strings.Count(r.Ready().Error(), "\n"), 0))
		})
	}
}

func TestSliceIsFoundOnceAllSlicesMayBeListed(t *testing.T) {
	provider := newProvider(t)
	userOf(t, provider).create(&apisv1alpha1.APIExportEndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: "late"},
		Spec:       apisv1alpha1.APIExportEndpointSliceSpec{APIExport: apisv1alpha1.ExportBindingReference{Name: "another"}},
	})
	export := provider.Publish(t, claimsOnly("late"))
	export.Tenant(t)
	var refused atomic.Bool
	r := startRig(t, export.Credentials(t))
	r.requests.refuse.Store(new(func(req *http.Request) error {
		return map[bool]error{true: statusError{code: http.StatusForbidden}}[strings.HasSuffix(req.URL.Path, "/apiexportendpointslices") && !refused.Swap(true)]
	}))
	must(t, r.Serve("late"))
	r.awaitTenants(t, "late", 1)
}

func TestAServerThatDoesNotAnswerShowsInTheLog(t *testing.T) {
	r := newRig(t, newProvider(t).Config)
	r.requests.refuse.Store(new(func(req *http.Request) error {
		<-req.Context().Done()
		return req.Context().Err()
	}))
	must(t, r.Serve("widgets"))
	kcptest.Run(t, r.Manager)
	r.logs.await(t, "has not answered")
}
