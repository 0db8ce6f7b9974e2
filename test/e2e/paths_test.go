package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// forgePath does what a workspace's own administrator can, and waits until kcp has copied the path to the binding.
func (u *user) forgePath(export string, path logicalcluster.Path) {
	u.t.Helper()
	const patch = `{"metadata":{"annotations":{"kcp.io/path":%q}}}`
	u.merge(&corev1alpha1.LogicalCluster{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}, patch, path)
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: export}}
	// kcp refuses the patch until its own cache has the LogicalCluster's new path.
	kcptest.Eventually(u.t, func() error {
		if err := u.Patch(u.t.Context(), binding, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, path))); err != nil {
			return err
		}
		return same(binding.Annotations["kcp.io/path"], path.String())
	})
}

func TestAPathGrantsNothingUnlessItLeadsToTheWorkspace(t *testing.T) {
	provider := newProvider(t)
	export := provider.Publish(t, widgets())
	org := userOf(t, kcptest.Shared(t).Workspace(t))
	honest, forger := userOf(t, org.Child(t, "gold-one")), userOf(t, org.Child(t, "plain"))
	honest.Bind(t, export)
	forger.Bind(t, export)
	forged := org.Path.Join("gold-two")
	forger.forgePath("widgets", forged)
	wanted, unwanted := honest.widget("w", "v"), forger.widget("w", "v")

	t.Log("without a rule in the parent, a path that must be confirmed holds its tenant back")
	name := "paths-" + provider.Cluster.String()
	credentials := provider.User(t, name, rbac.Serve("widgets")...)
	strict := startRig(t, credentials, func(c *runtime.Config) { c.RequireConfirmedPaths = true })
	must(t, strict.Serve("widgets"))
	kcptest.Eventually(t, func() error { return same(len(strict.logs.containing("its path is not confirmed")), 2) })
	must(t, same(len(strict.Tenants("widgets")), 0))
	must(t, program.RunAs(t, credentials, "doctor", "--export=widgets").Is(0, "cannot confirm the paths", "rbac --confirm-paths"))

	t.Log("with the rules that rbac prints, the true path is confirmed and the forged one refuted")
	printed := program.Run(t, "rbac", "--confirm-paths", "--user", name)
	roles, err := manifest.Read("rbac", strings.NewReader(printed.Stdout))
	must(t, err)
	for _, role := range roles {
		org.create(role.Unstructured)
	}
	strict.awaitTenants(t, "widgets", 1)
	must(t, same(strict.Tenants("widgets")[0].Cluster, honest.Cluster))
	must(t, program.RunAs(t, credentials, "doctor", "--export=widgets").Is(1, forger.Cluster.String()+" (shows "+forged.String()))

	filtered := startRig(t, credentials, func(c *runtime.Config) {
		c.Workspaces = func(path string) bool { return strings.Contains(path, ":gold-") }
	})
	filtered.register(t, widgetController{Reconcile: echo})
	filtered.logs.await(t, "does not lead to it")
	honest.awaitEcho(wanted)
	must(t, forger.refresh(unwanted))
	must(t, same(unwanted.Status.Echo, ""))
	_, found := filtered.TenantByPath("widgets", forged)
	must(t, same(found, false))

	t.Log("a cluster ID stands for its workspace")
	byID := program.RunAs(t, credentials, "status", "--export=widgets", "--tenant", forger.Cluster.String())
	must(t, byID.Is(0, forger.Cluster.String()))
	must(t, same(strings.Contains(byID.Stdout, honest.Cluster.String()), false))
}
