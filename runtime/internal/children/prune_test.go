package children

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

var configMaps = cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func mustApply(t *testing.T, set *ApplySet, to Destination, children ...client.Object) {
	t.Helper()
	for _, child := range children {
		if err := set.Apply(t.Context(), to, child); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Wait()
}

func expectNames(t *testing.T, env *faketenant.Env, cluster logicalcluster.Name, resource string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, env.Server.Names(cluster, resource)); diff != "" {
		t.Errorf("%s in %s: %s", resource, cluster, diff)
	}
}

func TestPruneDeletesOnlyWhatThisControllerNoLongerApplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		engaged := env.Engage("a")
		owner, otherOwner := fakekcp.NewWidget("owner", ""), fakekcp.NewWidget("other", "")
		owner.UID, otherOwner.UID = "1", "2"
		in := func(of client.Object) Destination {
			return new(ApplySet).InWorkspace(of, tenantclient.New(engaged), tenantclient.APIReader(engaged))
		}
		kept := configMap("kept")
		kept.Annotations = map[string]string{KeepAnnotation: ""}
		mustApply(t, &ApplySet{Controller: "c"}, in(owner), configMap("wanted"), configMap("dropped"), kept)
		mustApply(t, &ApplySet{Controller: "c"}, in(otherOwner), configMap("of-another-owner"))
		mustApply(t, &ApplySet{Controller: "other"}, in(owner), configMap("of-another-controller"))

		set := &ApplySet{Controller: "c"}
		mustApply(t, set, in(owner), configMap("wanted"))
		fakekcp.ExpectError(t, set.PruneInWorkspace(t.Context(), engaged, owner, configMaps), "")
		expectNames(t, env, "a", "configmaps", "kept", "of-another-controller", "of-another-owner", "wanted")
		if writes := env.Server.Requests("PATCH"); len(writes) > 0 {
			t.Errorf("an unchanged child was written: %q", writes)
		}
	})
}

func startBackend(t *testing.T, env *faketenant.Env) Backend {
	t.Helper()
	backend := Backend{Name: "compute", Cluster: env.Backend(), Kinds: []cache.Kind{configMaps}}
	if err := backend.Start(); err != nil {
		t.Fatal(err)
	}
	return backend
}

func ownerIn(cluster logicalcluster.Name) Owner {
	export := kcpapi.ExportID{Cluster: fakekcp.Provider, Name: fakekcp.Export}
	return Owner{BackendTenant: NewBackendTenant("", export, cluster), Kind: "Widget.example.com", Namespace: "default", Name: "w"}
}

func TestTenantsChildrenStayApartInABackend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := faketenant.New(t)
		backend := startBackend(t, env)
		a, b := ownerIn("a"), ownerIn("b")
		mustApply(t, &ApplySet{Controller: "c"}, Placement{Backend: backend, Owner: a, WorkspacePath: "root:a"}.Destination(""), configMap("same"), configMap("dropped"))
		mustApply(t, &ApplySet{Controller: "other"}, Placement{Backend: backend, Owner: a, WorkspacePath: "root:a"}.Destination(""), configMap("shared"))
		mustApply(t, &ApplySet{Controller: "c"}, Placement{Backend: backend, Owner: b, WorkspacePath: "root:b"}.Destination(""), configMap("same"))

		// Another controller has made this object, and has copied a child's labels and annotations to it.
		inherited := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.BackendNamespace(), Name: "same"}}
		env.Server.Get(fakekcp.SingleCluster, inherited)
		inherited.Name = "inherited"
		inherited.OwnerReferences = []metav1.OwnerReference{{Name: "same", Controller: new(true)}}
		env.Server.Put(fakekcp.SingleCluster, inherited)

		set := &ApplySet{Controller: "c"}
		mustApply(t, set, Placement{Backend: backend, Owner: a, WorkspacePath: "root:a"}.Destination(""), configMap("same"))
		fakekcp.ExpectError(t, set.PruneInBackend(t.Context(), backend, a), "")
		expectNames(t, env, fakekcp.SingleCluster, "configmaps", "inherited", "same", "same", "shared")

		for _, step := range []struct {
			appliedBy string
			wantLeft  []string
		}{
			{appliedBy: "c", wantLeft: []string{"inherited", "same", "shared"}},
			{appliedBy: "", wantLeft: []string{"inherited", "same"}},
		} {
			found, err := backend.DeleteChildren(t.Context(), a, step.appliedBy, noLongerApplied)
			if len(found) != 1 || err != nil {
				t.Errorf("applied by %q: found %d, %v", step.appliedBy, len(found), err)
			}
			expectNames(t, env, fakekcp.SingleCluster, "configmaps", step.wantLeft...)
		}

		copied := Placement{Owner: a, WorkspacePath: "root:a"}.newNamespace(a.Namespace)
		copied.Name = "a-copy"
		env.Server.Put(fakekcp.SingleCluster, copied)
		namespaces, err := ListNamespacesOf(t.Context(), backend.liveClient(), a.BackendTenant)
		if err != nil || len(namespaces) != 1 || namespaces[0].GetName() != a.BackendNamespace() {
			t.Errorf("the tenant's namespaces are %v, %v", namespaces, err)
		}
		if owners := backend.CachedOwners(b.BackendTenant); !slices.Equal(owners, []Owner{b}) {
			t.Errorf("the other tenant has the owners %v", owners)
		}
	})
}

func TestAKindThatIsGoneFromABackendHasNoChildren(t *testing.T) {
	for reason, c := range map[string]struct {
		failing []string
		wantErr string
	}{
		"discovery confirms it":   {failing: []string{"/apis/example.com"}},
		"only its list has a 404": {failing: []string{"/widgets"}, wantErr: "could not find"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := faketenant.New(t)
				backend := Backend{Name: "compute", Cluster: env.Backend(), Kinds: []cache.Kind{{GroupVersionKind: fakekcp.WidgetKind}}}
				env.Server.Fail(http.StatusNotFound, c.failing...)
				_, err := backend.DeleteChildren(t.Context(), ownerIn("a"), "", noLongerApplied)
				fakekcp.ExpectError(t, err, c.wantErr)
			})
		})
	}
}

func TestChildrenThatABackendRefuses(t *testing.T) {
	for wantErr, child := range map[string]client.Object{
		"cannot be cluster-scoped":    &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "n"}},
		`cannot name "kube-system"`:   &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "c"}},
		`is not in OwnsIn["compute"]`: &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			env := faketenant.New(t)
			to := Placement{Backend: startBackend(t, env), Owner: ownerIn("a")}.Destination("")
			fakekcp.ExpectError(t, (&ApplySet{Controller: "c"}).Apply(t.Context(), to, child), wantErr)
			if sent := env.Server.Requests("POST"); len(sent) > 0 {
				t.Errorf("sent %q", sent)
			}
		})
	}
}

func TestABackendsClientForReconcilersIsConfined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startBackend(t, faketenant.New(t)).NamespacedClient("ours")
		fakekcp.ExpectError(t, c.List(t.Context(), &corev1.NamespaceList{}), "confined to a namespace")
		fakekcp.ExpectError(t, c.Get(t.Context(), client.ObjectKey{Namespace: "theirs", Name: "s"}, &corev1.Secret{}), "does not match")
	})
}
