package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A patient is a converged manager with one tenant, which a test is about to break something for.
type patient struct {
	*rig
	export  *kcptest.Export
	tenant  *user
	widget  *api.Widget
	proxy   *kcptest.Proxy
	census  census
	healthy int
	edits   int
	lost    journal
}

func newPatient(t *testing.T, options ...func(*runtime.Config)) *patient {
	t.Helper()
	export := newProvider(t).Publish(t, widgets(configMaps))
	return admit(t, export, userOf(t, export.Tenant(t)), export.Credentials(t, rbac.Records()...), options...)
}

func admit(t *testing.T, export *kcptest.Export, tenant *user, cfg *rest.Config, options ...func(*runtime.Config)) *patient {
	t.Helper()
	p := &patient{export: export, tenant: tenant, proxy: kcptest.NewProxy(t), census: census(t.Name())}
	p.census.run(func() {
		p.rig = newRig(t, p.proxy.Config(cfg), options...)
		p.register(t, widgetController{
			Owns: []client.Object{&corev1.ConfigMap{}}, Prune: true,
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				if err := req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: inDefault(req.Object.Name), Data: map[string]string{"value": req.Object.Spec.Value}}); err != nil {
					return reconcile.Result{}, err
				}
				return echo(ctx, req)
			},
			Deleted: func(_ context.Context, req widgetRequest) error { p.lost.add(req.Object.Name); return nil },
		})
		must(t, p.AddTenantHook(runtime.TenantHook{Name: "left", Export: "widgets", Left: func(_ context.Context, tenant runtime.Tenant) error {
			p.lost.add(tenant.Path.String())
			return nil
		}}))
		kcptest.Run(t, p.Manager)
	})
	p.widget = tenant.widget("w", "start")
	tenant.awaitEcho(p.widget)
	kcptest.Eventually(t, p.Ready)
	p.healthy, _ = p.census.stacks()
	return p
}

func (p *patient) edit() {
	p.edits++
	kcptest.Eventually(p.tenant.t, func() error {
		return p.tenant.Patch(p.tenant.t.Context(), p.widget, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"value":"edit %d"}}`, p.edits)))
	})
}

// recovers checks what must hold after every fault.
func (p *patient) recovers(t *testing.T) {
	t.Helper()
	began := time.Now()
	p.tenant.awaitEcho(p.widget)
	p.edit()
	p.tenant.awaitEcho(p.widget)
	kcptest.Eventually(t, p.Ready)
	t.Logf("recovered after %s", time.Since(began).Round(100*time.Millisecond))
	p.tenant.awaitData("w", map[string]string{"value": p.widget.Spec.Value})
	must(t, errors.Join(same(len(p.lost.all()), 0), same(p.requests.where(func(s string) bool { return strings.HasPrefix(s, "DELETE") }), []string{})))
	// The event writer and the follower of a schema start when they are first needed.
	p.census.awaitAtMost(t, p.healthy+2)
}

// A statusError makes a requestRecord answer in the server's place.
type statusError struct {
	code       int
	retryAfter string
}

func (e statusError) Error() string { return http.StatusText(e.code) }

func (p *patient) fail(err error, match func(*http.Request) bool) {
	p.requests.refuse.Store(new(func(req *http.Request) error { return map[bool]error{true: err}[match(req)] }))
	p.proxy.Cut()
}

func toVirtualWorkspace(req *http.Request) bool { return strings.Contains(req.URL.Path, "/services/") }

func TestServiceResumesAfterFaultsOnTheWay(t *testing.T) {
	probes := program.FreeAddress(t)
	p := newPatient(t, func(c *runtime.Config) { c.HealthProbeBindAddress = probes })
	_, err := program.Get(t, probes, "/readyz/serving")
	must(t, err)
	for _, fault := range []struct {
		name  string
		begin func()
		shows []string
	}{
		{"everything refuses", p.proxy.Refuse, []string{"cannot reach the server"}},
		{"the virtual workspace refuses", func() { p.fail(statusError{code: http.StatusServiceUnavailable}, toVirtualWorkspace) }, []string{"unable to handle"}},
		{"429 with Retry-After", func() { p.fail(statusError{http.StatusTooManyRequests, "2"}, toVirtualWorkspace) }, []string{"too many requests"}},
		{"traffic stalls", p.proxy.Stall, nil},
	} {
		t.Log(fault.name)
		fault.begin()
		p.edit()
		kcptest.Eventually(t, func() error {
			_, err := program.Get(t, probes, "/readyz")
			return mentions(err, append(fault.shows, `export "widgets"`, "endpoint https://")...)
		})
		_, errLive := program.Get(t, probes, "/healthz")
		_, errServing := program.Get(t, probes, "/readyz/serving")
		must(t, errors.Join(errLive, errServing))
		p.proxy.Heal()
		p.requests.refuse.Store(nil)
		p.recovers(t)
	}

	t.Log("the open connections go silent for good")
	p.proxy.Silence()
	p.edit()
	p.recovers(t)

	t.Log("traffic is slow")
	p.proxy.Delay(100 * time.Millisecond)
	p.recovers(t)
	p.proxy.Heal()

	t.Log("the resource version has expired")
	var expired atomic.Bool
	lists := func() int {
		return len(p.requests.where(func(s string) bool { return strings.HasSuffix(s, "/*/apis/test.bindery.dev/v1") }))
	}
	before := lists()
	p.fail(statusError{code: http.StatusGone}, func(req *http.Request) bool {
		return strings.HasSuffix(req.URL.Path, "/widgets") && req.URL.Query().Has("watch") && !expired.Swap(true)
	})
	kcptest.Eventually(t, func() error { return same(lists() > before, true) })
	p.recovers(t)

	t.Log("only writes fail")
	p.fail(statusError{code: http.StatusInternalServerError}, func(req *http.Request) bool { return req.Method == http.MethodPatch })
	p.edit()
	p.logs.await(t, "Reconciler error")
	p.requests.refuse.Store(nil)
	p.recovers(t)
}

func TestDeniedWatchHoldsUpNoOtherKindOrTenant(t *testing.T) {
	p := newPatient(t)
	var others journal
	p.register(t, widgetController{Name: "other", SkipReady: true, Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		others.add(req.Object.Name)
		return reconcile.Result{}, nil
	}})
	others.await(t, "w", 1)
	p.fail(statusError{code: http.StatusForbidden}, func(req *http.Request) bool { return strings.HasSuffix(req.URL.Path, "/*/api/v1/configmaps") })
	p.awaitNotReady(t, "kind ConfigMap", "grant list and watch")
	userOf(t, p.export.Tenant(t)).widget("newcomer", "")
	others.await(t, "newcomer", 1)
	p.requests.refuse.Store(nil)
	p.recovers(t)
}

func TestSlicesAndExportsGoAwayAndComeBack(t *testing.T) {
	p := newPatient(t)
	admin, name := userOf(t, p.export.Provider), metav1.ObjectMeta{Name: "widgets"}
	admin.merge(admin.rawExport("widgets"), `{"metadata":{"annotations":{"apiexports.apis.kcp.io/skip-endpointslice":"true"}}}`)
	for _, gone := range []client.Object{&apisv1alpha1.APIExportEndpointSlice{ObjectMeta: name}, &apisv1alpha1.APIExport{ObjectMeta: name}} {
		admin.remove(gone)
		p.awaitTenants(t, "widgets", 0)
		must(t, mentions(p.Ready(), `export "widgets"`))
		p.export.Provider.Publish(t, widgets(configMaps))
		p.recovers(t)
	}
}

func TestKindIsRemovedFromItsExportAndAddedAgain(t *testing.T) {
	p := newPatient(t)
	_, err := publish.Options{AllowBreaking: true}.Apply(t.Context(), p.export.Provider.Config, claimsOnly("widgets"))
	must(t, err)
	p.awaitNotReady(t, "kind Widget")
	p.edit()
	p.export.Provider.Publish(t, widgets(configMaps))
	p.recovers(t)
}

func TestTenantSeenOnTwoEndpointsIsNeitherLostNorGone(t *testing.T) {
	// While the slice has this label, the manager sees the shard under a second URL too, or only there.
	rewrite := func(line string) string {
		for mode, urls := range map[string]string{"both": `{"url":"$1"},{"url":"$1/"}`, "moved": `{"url":"$1/"}`} {
			if strings.Contains(line, `"shown":"`+mode) {
				return regexp.MustCompile(`\{"url":"([^"]+)"\}`).ReplaceAllString(line, urls)
			}
		}
		return line
	}
	p := newPatient(t, func(c *runtime.Config) { c.Rest.Wrap(rewriteLines("/apiexportendpointslices", rewrite)) })
	show := func(mode string) {
		userOf(t, p.export.Provider).merge(&apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}, `{"metadata":{"labels":{"shown":%q}}}`, mode)
	}
	show("both")
	p.census.awaitAtLeast(t, p.healthy+3)
	p.edit()
	p.tenant.awaitEcho(p.widget)
	must(t, same(len(p.Tenants("widgets")), 1))
	show("moved")
	p.recovers(t) // This ends once the first endpoint is closed.
	p.recovers(t)
}

func TestNewSchemaIsSeenAndNeverErased(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var seen journal
	_, err := runtime.Register(r.Manager, runtime.Controller[*unstructured.Unstructured]{
		Name: "widgets", Export: "widgets", Kind: api.GroupVersion.WithKind("Widget"),
		Reconcile: func(ctx context.Context, req runtime.Request[*unstructured.Unstructured]) (reconcile.Result, error) {
			colour, _, _ := unstructured.NestedString(req.Object.Object, "spec", "colour")
			seen.add(req.Object.GetName() + " " + colour)
			req.Object.SetLabels(map[string]string{"updated": "whole"})
			return reconcile.Result{}, req.Client.Update(ctx, req.Object)
		},
	})
	must(t, err)
	tenant.awaitReady(tenant.widget("old", ""), "Reconciled")

	_, err = publish.Options{Wait: -1}.Apply(t.Context(), export.Provider.Config, widgetsWithColour())
	must(t, err)
	coloured := func(name string) *unstructured.Unstructured {
		w := rawWidget(name)
		w.Object["spec"] = map[string]any{"colour": "red"}
		return w
	}
	kcptest.Eventually(t, func() error {
		w := coloured("try")
		return errors.Join(tenant.Create(t.Context(), w, client.DryRunAll), contains(fmt.Sprint(w.Object["spec"]), "red"))
	})
	began, w := time.Now(), coloured("new")
	tenant.create(w)
	seen.await(t, "new red", 1)
	t.Logf("the field was seen after %s, and missed %d times", time.Since(began).Round(100*time.Millisecond), seen.count("new "))
	tenant.await(w, func() error { return contains(fmt.Sprint(w.Object), "updated:whole", "Reconciled") })
	must(t, contains(fmt.Sprint(w.Object["spec"]), "red"))
}
