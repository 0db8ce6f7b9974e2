package runtime

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestAForgedPathPassesNoFilterAndNoLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		for _, cluster := range []logicalcluster.Name{"forger", "other"} {
			kcp.Put(cluster, fakekcp.NewBinding("root:gold-"+cluster.String()))
		}
		kcp.Put("a", fakekcp.NewWidget("w", ""))
		kcp.Put("forger", fakekcp.NewWidget("w", ""))
		fakekcp.ExpectError(t, m.Serve(fakekcp.Export), "")
		start(t, m)

		for name, want := range map[string]bool{"root:a": true, "a": true, "root:gold-other": false} {
			if _, found := m.TenantByPath(fakekcp.Export, logicalcluster.NewPath(name)); found != want {
				t.Errorf("TenantByPath finds %s: %t", name, found)
			}
		}

		calls := &fakekcp.Journal{}
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			SkipReady:  true,
			Workspaces: func(string) bool { return true },
			Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				calls.Addf("%s", req.Tenant.Path)
				return reconcile.Result{}, nil
			},
		})
		fakekcp.Advance(time.Minute)
		calls.Expect(t, "root:a")
	})
}

func TestAnOutageDoesNotHideATenantFromALookupByPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		fakekcp.ExpectError(t, m.Serve(fakekcp.Export), "")
		start(t, m)
		kcp.Fail(http.StatusServiceUnavailable, "GET /clusters/root:a/")

		found, ok := m.TenantByPath(fakekcp.Export, logicalcluster.NewPath("root:a"))
		if !ok {
			t.Fatal("the tenant was not found")
		}
		fakekcp.ExpectError(t, m.CheckPath(t.Context(), found), "checking the path root:a")
	})
}

func TestAllHooksShareTheListThatProvesADeparture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		left := &fakekcp.Journal{}
		for i := range 3 {
			fakekcp.ExpectError(t, m.AddTenantHook(TenantHook{
				Name:   fmt.Sprint("hook-", i),
				Export: fakekcp.Export,
				Left: func(_ context.Context, tenant Tenant) error {
					left.Addf("%s", tenant.Path)
					return nil
				},
			}), "")
		}
		start(t, m)
		fakekcp.Advance(10 * time.Second)
		countLists := func() int { return len(kcp.Requests("/apibindings")) - len(kcp.Requests("/apibindings", "watch=true")) }

		before := countLists()
		kcp.Delete("a", fakekcp.NewBinding(""))
		fakekcp.Advance(10 * time.Second)
		left.Expect(t, "root:a", "root:a", "root:a")
		if lists := countLists() - before; lists != 1 {
			t.Errorf("the bindings were listed %d times", lists)
		}
	})
}

func TestAnInformerStopsOnceNothingUsesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kcp := newFakeManager(t, Config{})
		mustRegister(t, m, Controller[*fakekcp.Widget]{Reconcile: idle[*fakekcp.Widget]})
		start(t, m)
		kcp.Put("a", &corev1.ConfigMap{ObjectMeta: fakekcp.Named("settings")})
		c, err := m.TenantClient(Tenant{Export: fakekcp.Export, Cluster: "a"})
		fakekcp.ExpectError(t, err, "")
		read := func() {
			fakekcp.ExpectError(t, c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "settings"}, &corev1.ConfigMap{}), "")
		}
		runningKinds := func() string {
			var kinds []string
			for _, informer := range m.tenants.Get("widgets#a").Endpoint.Informers.All() {
				kinds = append(kinds, informer.Kind.Kind)
			}
			return fmt.Sprint(kinds)
		}

		for range 6 {
			read()
			fakekcp.Advance(9 * time.Minute)
		}
		if got := runningKinds(); got != "[ConfigMap Widget]" {
			t.Errorf("while it is being read, the informers are %s", got)
		}
		fakekcp.Advance(20 * time.Minute)
		if got := runningKinds(); got != "[Widget]" {
			t.Errorf("afterwards the informers are %s", got)
		}
		read()
	})
}

func TestObjectsAreUnknownWhileTheirBackendIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := fakekcp.New(t)
		m, kcp := newFakeManager(t, Config{Backends: map[string]*rest.Config{"compute": backend.Config()}})
		mustRegister(t, m, Controller[*fakekcp.Widget]{
			OwnsIn: map[string][]client.Object{"compute": {&corev1.ConfigMap{}}},
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				return reconcile.Result{}, req.ApplyIn(ctx, "compute", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "child"}})
			},
		})
		kcp.Put("a", fakekcp.NewWidget("w", ""))
		start(t, m)
		expectAfter := func(delay time.Duration, want metav1.ConditionStatus, wantWrites int) {
			t.Helper()
			before := len(kcp.Requests("PATCH"))
			fakekcp.Advance(delay)
			widget := fakekcp.NewWidget("w", "")
			kcp.Get("a", widget)
			ready := meta.FindStatusCondition(widget.Status.Conditions, "Ready")
			if writes := len(kcp.Requests("PATCH")) - before; ready.Status != want || writes != wantWrites {
				t.Errorf("after %d writes, the Ready condition is %+v", writes, ready)
			}
			reports, err := backendreport.List(t.Context(), m.ProviderReader(), "default")
			if err != nil || len(reports) != 1 || (reports[0].Error == "") != (want == metav1.ConditionTrue) {
				t.Errorf("the reports are %+v, %v", reports, err)
			}
		}

		expectAfter(time.Minute, metav1.ConditionTrue, 0)
		restore := backend.Fail(http.StatusBadGateway)
		expectAfter(25*time.Second, metav1.ConditionTrue, 0)
		expectAfter(time.Hour, metav1.ConditionUnknown, 1)
		restore()
		expectAfter(15*time.Second, metav1.ConditionTrue, 1)
	})
}

func TestGetClusterResolvesPathsAndClusterIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const id = "0123456789abcdef"
		m, kcp := newFakeManager(t, Config{})
		kcp.Put(id, fakekcp.NewBinding("root:team"))
		kcp.Put("root", fakekcp.NewWorkspace("team", id))
		kcp.Put("forger", fakekcp.NewBinding("root:forged"))
		fakekcp.ExpectError(t, m.Serve(fakekcp.Export), "")
		start(t, m)

		for name, wantErr := range map[multicluster.ClusterName]string{
			id:                  "",
			"root:team":         "",
			"widgets#root:team": "",
			"gadgets#root:team": "not found",
			"root:forged":       "not found",
		} {
			_, err := m.Multicluster().GetCluster(t.Context(), name)
			fakekcp.ExpectError(t, err, wantErr)
		}
	})
}
