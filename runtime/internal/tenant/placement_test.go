package tenant

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

const heldBack = "held back"

// newKCPWithWorkspaces has the workspaces root:gold and root:plain, whose clusters are named after them.
// If mayConfirm is false, the credentials may not read them.
func newKCPWithWorkspaces(t *testing.T, mayConfirm bool) *fakekcp.Server {
	kcp := fakekcp.New(t)
	kcp.Put("root", fakekcp.NewWorkspace("gold", "gold"))
	kcp.Put("root", fakekcp.NewWorkspace("plain", "plain"))
	kcp.Fail(http.StatusForbidden, "GET /clusters/root:")
	if !mayConfirm {
		kcp.Fail(http.StatusForbidden, "GET /clusters/root/")
	}
	return kcp
}

func expectServedAs(t *testing.T, w *BindingWatcher, cluster logicalcluster.Name, want string) {
	t.Helper()
	fakekcp.Advance(time.Minute)
	got := heldBack
	if found := w.Table.Get(NameOf(fakekcp.Export, cluster)); found != nil {
		got = found.Path.String()
	}
	if got != want {
		t.Errorf("the cluster %s is served as %q, want %q", cluster, got, want)
	}
}

func TestThePathUnderWhichAClusterIsServed(t *testing.T) {
	checkFirst, required := PathPolicy{CheckFirst: true}, PathPolicy{RequireConfirmed: true}
	exempt := PathPolicy{RequireConfirmed: true, Exempt: map[logicalcluster.Name]bool{"plain": true}}
	for reason, c := range map[string]struct {
		policy     PathPolicy
		mayConfirm bool
		shown      []string
		want       string
	}{
		"a true path is confirmed":          {policy: checkFirst, mayConfirm: true, shown: []string{"root:plain"}, want: "root:plain"},
		"another workspace's is refuted":    {policy: checkFirst, mayConfirm: true, shown: []string{"root:gold"}, want: "plain"},
		"so is one below no workspace":      {policy: checkFirst, mayConfirm: true, shown: []string{"root:none:x"}, want: "plain"},
		"a corrected path is taken up":      {policy: checkFirst, mayConfirm: true, shown: []string{"root:gold", "root:plain"}, want: "root:plain"},
		"without permission it is believed": {policy: checkFirst, shown: []string{"root:gold"}, want: "root:gold"},
		"the first path is kept":            {shown: []string{"root:plain", "root:gold"}, want: "root:plain"},
		"another cluster's ID is no path":   {shown: []string{"gold"}, want: "plain"},
		"a required confirmation":           {policy: required, mayConfirm: true, shown: []string{"root:plain"}, want: "root:plain"},
		"one that cannot be had":            {policy: required, shown: []string{"root:plain"}, want: heldBack},
		"a path that starts with an ID":     {policy: required, mayConfirm: true, shown: []string{"gold:plain"}, want: heldBack},
		"a cluster that is named by its ID": {policy: exempt, shown: []string{"root:plain"}, want: "root:plain"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := newKCPWithWorkspaces(t, c.mayConfirm)
				w, _ := startWatcherWithPolicy(t, kcp, c.policy)
				for _, path := range c.shown {
					kcp.Put("plain", fakekcp.NewBinding(path))
					fakekcp.Advance(time.Second)
				}
				expectServedAs(t, w, "plain", c.want)
				fakekcp.ExpectError(t, w.SyncErr(), "")
			})
		})
	}
}

func TestTwoClustersShowOnePath(t *testing.T) {
	for reason, c := range map[string]struct {
		mayConfirm, isRestart bool
		first, second, winner logicalcluster.Name
	}{
		"a newcomer does not take it":           {first: "gold", second: "plain", winner: "gold"},
		"not after a restart either":            {first: "plain", second: "gold", winner: "plain", isRestart: true},
		"a confirmed newcomer takes it back":    {first: "plain", second: "gold", winner: "gold", mayConfirm: true},
		"a refuted newcomer leaves it in place": {first: "gold", second: "plain", winner: "gold", mayConfirm: true},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := newKCPWithWorkspaces(t, c.mayConfirm)
				var w *BindingWatcher
				if !c.isRestart {
					w, _ = startWatcher(t, kcp)
				}
				kcp.Put(c.first, fakekcp.NewBinding("root:gold"))
				fakekcp.Advance(time.Second)
				kcp.Put(c.second, fakekcp.NewBinding("root:gold"))
				if c.isRestart {
					w, _ = startWatcherWithPolicy(t, kcp, PathPolicy{CheckFirst: true})
				}

				for _, cluster := range []logicalcluster.Name{c.first, c.second} {
					if cluster == c.winner {
						expectServedAs(t, w, cluster, "root:gold")
					} else {
						expectServedAs(t, w, cluster, cluster.String())
					}
				}
			})
		})
	}
}

func TestAnOlderForgerOnAnotherShardDoesNotKeepAPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forgersShard, ownersShard := newKCPWithWorkspaces(t, true), newKCPWithWorkspaces(t, true)
		forgersShard.Put("plain", fakekcp.NewBinding("root:gold"))
		fakekcp.Advance(time.Minute)
		ownersShard.Put("gold", fakekcp.NewBinding("root:gold"))

		w, _ := startWatcher(t, ownersShard)
		startWatcherOfTable(t, forgersShard, w.Table, PathPolicy{})
		expectServedAs(t, w, "gold", "root:gold")
		expectServedAs(t, w, "plain", "plain")
	})
}

func TestOnlyTheChecksOfTheFirstListAreWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := newKCPWithWorkspaces(t, true)
		restore := kcp.Fail(http.StatusBadGateway, "workspaces/gold")
		kcp.Put("gold", fakekcp.NewBinding("root:gold"))
		w, _ := startWatcherWithPolicy(t, kcp, PathPolicy{CheckFirst: true})
		fakekcp.ExpectError(t, w.Err(), "checking the paths of 1 tenants")
		fakekcp.ExpectError(t, w.SyncErr(), "looking up the paths")
		restore()
		expectServedAs(t, w, "gold", "root:gold")

		kcp.Fail(http.StatusBadGateway, "workspaces/plain")
		kcp.Put("plain", fakekcp.NewBinding("root:plain"))
		synctest.Wait()
		fakekcp.ExpectError(t, w.Err(), "")
		fakekcp.ExpectError(t, w.SyncErr(), "")
	})
}

func TestAPathIsCheckedOnlyOnRequestAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := newKCPWithWorkspaces(t, true)
		kcp.Put("gold", fakekcp.NewBinding("root:gold"))
		kcp.Put("plain", fakekcp.NewBinding("root:forged"))
		w, _ := startWatcher(t, kcp)
		fakekcp.Advance(time.Minute)
		if sent := kcp.Requests("GET /clusters/root"); len(sent) > 0 {
			t.Errorf("the start has sent %q", sent)
		}

		for range 3 {
			fakekcp.ExpectError(t, w.Table.Get("widgets#gold").CheckPath(t.Context()), "")
		}
		if sent := kcp.Requests("workspaces/gold"); len(sent) != 1 {
			t.Errorf("three checks have sent %q", sent)
		}
		fakekcp.ExpectError(t, w.Table.Get("widgets#plain").CheckPath(t.Context()), "no longer served")
		expectServedAs(t, w, "plain", "plain")
	})
}

func TestACheckThatKeepsFailingHoldsUpNoOtherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := newKCPWithWorkspaces(t, true)
		restore := kcp.Fail(http.StatusBadGateway, "workspaces/plain")
		kcp.Put("plain", fakekcp.NewBinding("root:plain"))
		w, _ := startWatcherWithPolicy(t, kcp, PathPolicy{CheckFirst: true})
		expectServedAs(t, w, "plain", "plain")
		fakekcp.ExpectError(t, w.SyncErr(), "")
		restore()
		expectServedAs(t, w, "plain", "root:plain")
	})
}

func bindingWithSchema(name, schema string) *apisv1alpha1.APIBinding {
	binding := fakekcp.NewBinding("root:a")
	binding.Name = name
	if schema != "" {
		binding.Status.BoundResources = []apisv1alpha1.BoundAPIResource{{Schema: apisv1alpha1.BoundAPIResourceSchema{Name: schema}}}
	}
	return binding
}

func TestEditingTwoBindingsIsNoSchemaChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		w, _ := startWatcher(t, kcp)
		for i := range 6 {
			for name, schema := range map[string]string{"first": "v1.widgets.example.com", "second": ""} {
				binding := bindingWithSchema(name, schema)
				binding.Labels = map[string]string{"edit": string(rune('a' + i))}
				kcp.Put("a", binding)
			}
		}
		synctest.Wait()
		if w.Endpoint.Informers.SchemaChanging() {
			t.Error("the shard is being listed again")
		}
	})
}

func TestAForgedStatusCausesNewListsOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		w, _ := startWatcher(t, kcp)
		for range 30 {
			kcp.Put("a", bindingWithSchema("widgets", "v1.widgets.example.com"))
			kcp.Put("a", bindingWithSchema("widgets", "forged.widgets.example.com"))
			fakekcp.Advance(10 * time.Second)
		}
		if w.Endpoint.Informers.SchemaChanging() {
			t.Error("the shard is still being listed again")
		}
	})
}

func TestVerbsThatATenantWithholds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		binding := fakekcp.NewBinding("root:a", "secrets")
		binding.Annotations[apisv1alpha2.StatusPermissionClaimsAnnotation] = `[{"resource":"secrets","verbs":["get","create"]}]`
		binding.Annotations[apisv1alpha2.AcceptablePermissionClaimsAnnotation] = `[{"resource":"secrets","verbs":["get"]}]`
		kcp.Put("a", binding)
		w, _ := startWatcher(t, kcp)

		grants, secrets := w.Table.Get("widgets#a").Grants(), corev1.Resource("secrets")
		fakekcp.ExpectError(t, grants.CheckVerb("get", secrets), "")
		fakekcp.ExpectError(t, grants.CheckVerb("create", secrets), `without the verb "create"`)
		fakekcp.ExpectError(t, grants.CheckVerb("delete", secrets), "") // The export has not asked for that.
	})
}
