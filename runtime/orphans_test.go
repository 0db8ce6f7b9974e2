package runtime

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

const testRetention = time.Hour

// A restoredKCP has lost the Widget "lost" of the tenant a, and the whole tenant c with its Widget "far".
// Each Widget has a ConfigMap of its name in the backend.
type restoredKCP struct {
	*Manager
	t            *testing.T
	kcp, backend *fakekcp.Server
}

func restoreKCP(t *testing.T, retention time.Duration) *restoredKCP {
	f := &restoredKCP{t: t, backend: fakekcp.New(t)}
	backends := map[string]*rest.Config{"compute": f.backend.Config()}
	f.Manager, f.kcp = newFakeManager(t, Config{Backends: backends, OrphanRetention: retention})
	mustRegister(t, f.Manager, Controller[*fakekcp.Widget]{
		OwnsIn: map[string][]client.Object{"compute": {&corev1.ConfigMap{}}},
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			return reconcile.Result{}, req.ApplyIn(ctx, "compute", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: req.Object.Name}})
		},
	})
	start(t, f.Manager)
	f.create("a", "old")

	restore := f.kcp.Backup()
	f.create("a", "lost")
	f.bind("c")
	f.create("c", "far")
	restore()
	fakekcp.Advance(3 * time.Minute)
	return f
}

func (f *restoredKCP) create(cluster logicalcluster.Name, name string) {
	f.kcp.Put(cluster, fakekcp.NewWidget(name, ""))
	fakekcp.Advance(10 * time.Second)
}

func (f *restoredKCP) bind(cluster logicalcluster.Name) {
	f.kcp.Put(cluster, fakekcp.NewBinding("root:"+cluster.String()))
	fakekcp.Advance(10 * time.Second)
}

func (f *restoredKCP) orphans() []orphan.Orphan {
	f.t.Helper()
	orphans, err := orphan.List(f.t.Context(), f.ProviderReader(), "default")
	fakekcp.ExpectError(f.t, err, "")
	return orphans
}

// expect compares the reported orphans, and the number of namespaces in the backend.
func (f *restoredKCP) expect(wantNamespaces int, wantOrphans ...string) {
	f.t.Helper()
	var reported []string
	for _, held := range f.orphans() {
		reported = append(reported, held.Workspace+": "+held.Owner())
	}
	namespaces := f.backend.Names(fakekcp.SingleCluster, "namespaces")
	if !slices.Equal(reported, wantOrphans) || len(namespaces) != wantNamespaces {
		f.t.Errorf("got the orphans %q and %d namespaces, want %q and %d", reported, len(namespaces), wantOrphans, wantNamespaces)
	}
}

func (f *restoredKCP) expectChild(name string, want bool) {
	f.t.Helper()
	if got := slices.Contains(f.backend.Names(fakekcp.SingleCluster, "configmaps"), name); got != want {
		f.t.Errorf("the child %q exists: %t, want %t", name, got, want)
	}
}

const lostWidget, lostTenant = "root:a: Widget.example.com default/lost", "root:c: the tenant's namespace default"

func TestWhatARestoreOrphansIsHeldForTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		fakekcp.Advance(testRetention - 5*time.Minute)
		f.expect(2, lostWidget, lostTenant)
		f.expectChild("lost", true)

		fakekcp.Advance(6 * time.Minute)
		f.expect(1)
		f.expectChild("lost", false)
		f.expectChild("old", true)
	})
}

func TestAStaleCacheCreatesNoChildForADeletedOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		f.kcp.Fail(http.StatusServiceUnavailable, "/clusters/*/apis/example.com/v1/widgets")
		synctest.Wait()

		// Another replica finalizes the Widget.
		f.kcp.Delete("a", fakekcp.NewWidget("old", ""))
		var children corev1.ConfigMapList
		fakekcp.ExpectError(t, f.BackendClient("compute").List(t.Context(), &children), "")
		for _, child := range children.Items {
			if child.Name == "old" {
				fakekcp.ExpectError(t, f.BackendClient("compute").Delete(t.Context(), &child), "")
			}
		}
		fakekcp.Advance(time.Minute)
		f.expectChild("old", false)
	})
}

func TestWithoutARetentionOrphansAreDeletedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, -1)
		f.expect(1)
		f.expectChild("lost", false)
	})
}

func TestOwnersThatComeBackTakeUpTheirChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		f.create("a", "lost")
		f.bind("c")
		f.expect(2, "root:c: Widget.example.com default/far")
		f.create("c", "far")
		fakekcp.Advance(2 * testRetention)
		f.expect(2)
		if deletes := f.backend.Requests("DELETE"); len(deletes) > 0 {
			t.Errorf("sent %q", deletes)
		}
	})
}

func TestUnbindingDeletesANamespaceUnlessItHoldsOrphans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		f.create("b", "fresh")
		f.expect(3, lostWidget, lostTenant)
		f.kcp.Delete("a", fakekcp.NewBinding(""))
		f.kcp.Delete("b", fakekcp.NewBinding(""))
		fakekcp.Advance(time.Minute)
		f.expect(2, "root:a: the tenant's namespace default", lostTenant)
	})
}

func TestAnOperatorCanEndTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		for _, held := range f.orphans() {
			held.DeletionRequested = true
			f.kcp.Put(fakekcp.Provider, held.ConfigMap("default"))
		}
		fakekcp.Advance(10 * time.Second)
		f.expect(1)
		f.expectChild("lost", false)
		f.expectChild("old", true)
	})
}

func TestARestoredDeletionSparesTheChildrenOfALaterObjectWithItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		allowDeletes := f.backend.Fail(http.StatusServiceUnavailable, "DELETE")
		f.kcp.Delete("a", fakekcp.NewWidget("old", ""))
		fakekcp.Advance(time.Second)
		restore := f.kcp.Backup()
		allowDeletes()
		fakekcp.Advance(time.Minute)
		f.expectChild("old", false)

		f.create("a", "old")
		restore()
		fakekcp.Advance(3 * time.Minute)
		f.expectChild("old", true)
		f.expect(2, lostWidget, "root:a: Widget.example.com default/old", lostTenant)
		if left := f.kcp.Names("a", "widgets"); len(left) > 0 {
			t.Errorf("the deletion of %q has not finished", left)
		}
	})
}

func TestAKindThatCannotBeReadHidesNoOtherOrphan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := restoreKCP(t, testRetention)
		f.backend.Fail(http.StatusForbidden, "/secrets")
		_, err := Register(f.Manager, Controller[*fakekcp.Widget]{
			Name:      "other",
			Export:    fakekcp.Export,
			SkipReady: true,
			OwnsIn:    map[string][]client.Object{"compute": {&corev1.Secret{}}},
			Reconcile: idle[*fakekcp.Widget],
		})
		fakekcp.ExpectError(t, err, "")
		fakekcp.Advance(time.Minute)
		for _, held := range f.orphans() {
			f.kcp.Delete(fakekcp.Provider, held.ConfigMap("default"))
		}
		fakekcp.Advance(time.Minute)
		f.expect(2, lostWidget, lostTenant)
	})
}
