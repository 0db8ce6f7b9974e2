package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
)

// hooked starts a manager whose hook fails once for each tenant and call.
func hooked(t *testing.T, export *kcptest.Export, calls *journal, options ...func(*runtime.Config)) (*rig, func()) {
	t.Helper()
	r := newRig(t, export.Credentials(t, rbac.Records()...), options...)
	note := func(call string, tenant runtime.Tenant) error {
		entry := call + " " + tenant.Path.String()
		if calls.add("try " + entry); calls.count("try "+entry) == 1 {
			return errors.New("not now")
		}
		calls.add(entry)
		return nil
	}
	must(t, r.AddTenantHook(runtime.TenantHook{
		Name: "accounts", Export: export.Name,
		Joined: func(_ context.Context, req runtime.TenantRequest) error { return note("joined", req.Tenant) },
		Left:   func(_ context.Context, tenant runtime.Tenant) error { return note("left", tenant) },
	}))
	return r, kcptest.Run(t, r.Manager)
}

func (u *user) records() (found []corev1.ConfigMap) {
	u.t.Helper()
	var list corev1.ConfigMapList
	must(u.t, u.List(u.t.Context(), &list, client.HasLabels{"bindery.dev/record"}))
	return list.Items
}

func TestLeftFiresOnlyOnEvidence(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("hooks"))
	admin := userOf(t, export.Provider)
	running, down, last := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	var calls journal
	_, stop := hooked(t, export, &calls)
	for _, u := range []*user{running, down, last} {
		calls.await(t, "joined "+u.Path.String(), 1)
	}
	must(t, contains(fmt.Sprint(admin.records()), "cluster:"+last.Cluster.String(), "export:hooks", "endpoint:https://"))
	running.unbind("hooks")
	calls.await(t, "left "+running.Path.String(), 1)
	kcptest.Eventually(t, func() error { return same(len(admin.records()), 2) })

	t.Log("one leaves while no process runs; a filter and a withdrawal are no leaving")
	stop()
	down.unbind("hooks")
	r, _ := hooked(t, export, &calls, func(c *runtime.Config) { c.Workspaces = func(string) bool { return false } })
	calls.await(t, "left "+down.Path.String(), 1)
	must(t, r.Withdraw("hooks"))
	must(t, r.Serve("hooks"))
	r.awaitTenants(t, "hooks", 1)

	t.Log("the shard's last tenant is orphaned while its endpoint gives no list")
	r.requests.refuse.Store(new(func(req *http.Request) error {
		if strings.HasSuffix(req.URL.Path, "/apibindings") && !req.URL.Query().Has("resourceVersion") {
			return errors.New("connection refused")
		}
		return nil
	}))
	last.unbind("hooks")
	must(t, contains(fmt.Sprint(r.logs.await(t, "orphaned")), last.Path.String(), "connection refused"))
	must(t, same(calls.count("try left "+last.Path.String()), 0))
	r.requests.refuse.Store(nil)
	calls.await(t, "left "+last.Path.String(), 1)
	kcptest.Eventually(t, func() error { return same(len(admin.records()), 0) })
}

func TestTenantsOfADeletedExportHaveNotLeft(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("hooks"))
	tenant, admin := export.Tenant(t), userOf(t, export.Provider)
	var calls journal
	r, _ := hooked(t, export, &calls)
	calls.await(t, "joined "+tenant.Path.String(), 1)
	admin.remove(&apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: "hooks"}})
	r.logs.await(t, "orphaned")
	must(t, errors.Join(same(calls.count("try left "+tenant.Path.String()), 0), same(len(admin.records()), 1)))
}

func TestRecordsOfAnotherProviderWorkspaceAreNoEvidence(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("hooks"))
	tenant := export.Tenant(t)
	var calls journal
	hooked(t, export, &calls)
	calls.await(t, "joined "+tenant.Path.String(), 1)

	restored, record := kcptest.Shared(t).Workspace(t).Publish(t, claimsOnly("hooks")), userOf(t, export.Provider).records()[0]
	record.ResourceVersion = ""
	userOf(t, restored.Provider).create(&record)
	r, _ := hooked(t, restored, &calls, func(c *runtime.Config) { c.Rest = restored.Provider.Config })
	r.logs.await(t, "another provider workspace")
	must(t, same(calls.count("try left "+tenant.Path.String()), 0))
}
