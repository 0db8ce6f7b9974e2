package tenant

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

const logicalClusterClaim = "logicalclusters.core.kcp.io"

// startWatcher runs a BindingWatcher, and returns a journal of its table's events.
func startWatcher(t *testing.T, kcp *fakekcp.Server) (*BindingWatcher, *fakekcp.Journal) {
	t.Helper()
	return startWatcherWithPolicy(t, kcp, PathPolicy{})
}

func startWatcherWithPolicy(t *testing.T, kcp *fakekcp.Server, policy PathPolicy) (*BindingWatcher, *fakekcp.Journal) {
	t.Helper()
	return startWatcherOfTable(t, kcp, newTable(), policy)
}

func startWatcherOfTable(t *testing.T, kcp *fakekcp.Server, table *Table, policy PathPolicy) (*BindingWatcher, *fakekcp.Journal) {
	t.Helper()
	shared := endpoint.Shared{Credentials: transport.Credentials{Config: kcp.Config()}, Scheme: fakekcp.Scheme}
	address := endpoint.Address{URL: fakekcp.EndpointURL, Export: fakekcp.Export, ExportCluster: fakekcp.Provider}
	e, err := endpoint.Open(t.Context(), shared, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	direct, err := transport.NewPool(shared.Credentials, fakekcp.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(direct.Close)

	w := NewBindingWatcher(BindingWatcherOptions{Endpoint: e, Table: table, Server: direct, Paths: policy})
	events := subscribe(w.Table, "")
	e.Go(w.Run)
	synctest.Wait()
	return w, events
}

func undecodableBinding() client.Object {
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": "not an object"}}
	obj.SetGroupVersionKind(apisv1alpha1.SchemeGroupVersion.WithKind("APIBinding"))
	obj.SetName(fakekcp.Export)
	return obj
}

func TestWhichBindingsMakeATenant(t *testing.T) {
	for reason, c := range map[string]struct {
		change     func(*apisv1alpha1.APIBinding)
		wantTenant bool
	}{
		"a completed binding": {change: func(*apisv1alpha1.APIBinding) {}, wantTenant: true},
		"one that is being deleted, whose objects need finalizing": {
			change:     func(b *apisv1alpha1.APIBinding) { b.DeletionTimestamp = new(metav1.Now()) },
			wantTenant: true,
		},
		"one that is still binding":   {change: func(b *apisv1alpha1.APIBinding) { b.Status.Phase = "Binding" }},
		"one of another export":       {change: func(b *apisv1alpha1.APIBinding) { b.Spec.Reference.Export.Name = "gadgets" }},
		"one of a namesake elsewhere": {change: func(b *apisv1alpha1.APIBinding) { b.Status.APIExportClusterName = "other" }},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := fakekcp.New(t)
				binding := fakekcp.NewBinding("root:a")
				c.change(binding)
				kcp.Put("listed", binding)
				w, _ := startWatcher(t, kcp)
				kcp.Put("watched", binding)
				synctest.Wait()
				for _, name := range []multicluster.ClusterName{"widgets#listed", "widgets#watched"} {
					if isTenant := w.Table.Get(name) != nil; isTenant != c.wantTenant || w.IsIdle() == c.wantTenant {
						t.Errorf("%s is a tenant: %t; the shard is idle: %t", name, isTenant, w.IsIdle())
					}
				}
			})
		})
	}
}

func TestATenantStaysUntilItsLastBindingIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		w, events := startWatcher(t, kcp)
		first, second := fakekcp.NewBinding("root:a", "secrets"), fakekcp.NewBinding("", "configmaps")
		second.Name = "second"
		kcp.Put("a", first)
		kcp.Put("a", second)
		events.Expect(t, "engaged root:a", "grants root:a")
		if got := w.Table.Get("widgets#a").Grants().ClaimsInForce; got != "configmaps,secrets" {
			t.Errorf("the claims in force are %q, want those of both bindings", got)
		}

		second.Status.Phase = "Binding"
		kcp.Put("a", second)
		kcp.Delete("a", first)
		events.Expect(t, "grants root:a")
		kcp.Delete("a", second)
		events.Expect(t, "disengaged root:a")
	})
}

func TestNeitherAFailureNorAnUndecodableBindingDisengages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		kcp.Put("a", fakekcp.NewBinding("root:a"))
		w, events := startWatcher(t, kcp)
		events.Expect(t, "engaged root:a")

		kcp.Put("a", undecodableBinding())
		synctest.Wait()
		restore := kcp.Fail(http.StatusForbidden)
		fakekcp.Advance(time.Minute)
		fakekcp.ExpectError(t, w.Err(), "may not list and watch apiexports/content")
		restore()
		fakekcp.Advance(time.Minute)
		fakekcp.ExpectError(t, w.Err(), "")
		events.Expect(t)

		w.Endpoint.Close()
		events.Expect(t, "disengaged root:a")
	})
}

func TestANewSchemaInABindingStartsASchemaChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		w, _ := startWatcher(t, kcp)
		binding := fakekcp.NewBinding("root:a")
		kcp.Put("a", binding)
		for _, c := range []struct {
			schema       string
			wantChanging bool
		}{{schema: "v1"}, {schema: "v2", wantChanging: true}} {
			binding.Status.BoundResources = []apisv1alpha1.BoundAPIResource{{Schema: apisv1alpha1.BoundAPIResourceSchema{Name: c.schema}}}
			kcp.Put("a", binding)
			synctest.Wait()
			if got := w.Endpoint.Informers.SchemaChanging(); got != c.wantChanging {
				t.Errorf("with %s, SchemaChanging is %t", c.schema, got)
			}
		}
	})
}

func TestLookingUpAPathThatTheBindingLacks(t *testing.T) {
	const direct = "GET /clusters/a/"
	for reason, c := range map[string]struct {
		claims     []string
		directCode int
		want       []string
	}{
		"the provider may read the workspace":     {want: []string{"engaged root:a"}},
		"only the claim shows the path":           {claims: []string{logicalClusterClaim}, directCode: 403, want: []string{"engaged root:a"}},
		"nothing shows it":                        {directCode: 403, want: []string{"engaged a", "disengaged a", "engaged root:a"}},
		"the server keeps answering with errors":  {directCode: 500, want: []string{"engaged a", "disengaged a", "engaged root:a"}},
		"a busy server is waited for without end": {directCode: 429, want: []string{"engaged root:a"}},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := fakekcp.New(t)
				annotations := map[string]string{"kcp.io/path": "root:a"}
				kcp.Put("a", &corev1alpha1.LogicalCluster{ObjectMeta: metav1.ObjectMeta{Name: "cluster", Annotations: annotations}})
				kcp.Put("a", fakekcp.NewBinding("", c.claims...))
				restore := kcp.Fail(c.directCode, direct)
				w, events := startWatcher(t, kcp)
				fakekcp.Advance(time.Minute)
				if waiting := w.Table.Get("widgets#a") == nil; waiting != errors.Is(w.SyncErr(), listwatch.ErrPending) {
					t.Errorf("the tenant is waiting: %t; SyncErr is %v", waiting, w.SyncErr())
				}

				restore()
				fakekcp.Advance(time.Minute)
				events.Expect(t, c.want...)
			})
		})
	}
}

func TestListBoundCountsDoubtfulBindings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		w, _ := startWatcher(t, kcp)
		unresolved, elsewhere := fakekcp.NewBinding("root:b"), fakekcp.NewBinding("root:c")
		unresolved.Status = apisv1alpha1.APIBindingStatus{}
		elsewhere.Status.APIExportClusterName = "other"
		kcp.Put("bound", fakekcp.NewBinding("root:a"))
		kcp.Put("unresolved", unresolved)
		kcp.Put("undecodable", undecodableBinding())
		kcp.Put("elsewhere", elsewhere)

		got, err := ListBound(t.Context(), w.Endpoint.Pool.REST, w.Endpoint.ExportID())
		fakekcp.ExpectError(t, err, "")
		if diff := cmp.Diff([]logicalcluster.Name{"bound", "undecodable", "unresolved"}, sets.List(got)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestCheckClaimLiveSeesARejectionBeforeTheTableDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		binding := fakekcp.NewBinding("root:a", "secrets")
		kcp.Put("a", binding)
		w, _ := startWatcher(t, kcp)
		engaged, secrets := w.Table.Get("widgets#a"), corev1.Resource("secrets")
		fakekcp.ExpectError(t, CheckClaimLive(t.Context(), engaged, secrets), "")

		kcp.Fail(http.StatusServiceUnavailable, "/clusters/*/")
		synctest.Wait()
		binding.Spec.PermissionClaims[0].State = apisv1alpha1.ClaimRejected
		kcp.Put("a", binding)
		fakekcp.ExpectError(t, engaged.Grants().CheckClaim(secrets), "")
		fakekcp.ExpectError(t, CheckClaimLive(t.Context(), engaged, secrets), "is not accepted")
	})
}
