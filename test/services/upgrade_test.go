//go:build upgrade

package services

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

var releasedBinary = flag.String("released", "", "`path` of the binary of a release")

// startReleased runs the released binary until the test ends.
func startReleased(t *testing.T, args ...string) *program.Daemon {
	t.Helper()
	return program.StartCommand(t, exec.CommandContext(context.Background(), *releasedBinary, args...))
}

// contentsOf returns the UID and the content of each object that a service may have made, by a description of the object.
func contentsOf(places map[string]*place) map[string]string {
	kinds := []schema.GroupVersionKind{
		{Version: "v1", Kind: "Namespace"},
		{Version: "v1", Kind: "ConfigMap"},
		{Version: "v1", Kind: "Secret"},
		{Version: "v1", Kind: "ServiceAccount"},
		{Group: "apps", Version: "v1", Kind: "Deployment"},
		{Group: "apis.kcp.io", Version: "v1alpha1", Kind: "APIBinding"},
		{Group: "tenancy.kcp.io", Version: "v1alpha1", Kind: "Workspace"},
		schema.FromAPIVersionAndKind(capacityAPI, "Contract"),
	}
	contents := map[string]string{}
	for where, p := range places {
		for _, kind := range kinds {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(kind)
			if err := p.client.List(p.t.Context(), &list); !meta.IsNoMatchError(err) {
				must(p.t, err)
			}
			for _, obj := range list.Items {
				key := fmt.Sprintf("%s: %s %s/%s", where, kind.Kind, obj.GetNamespace(), obj.GetName())
				contents[key] = fmt.Sprint(obj.GetUID(), obj.GetDeletionTimestamp(), obj.Object["data"], obj.Object["spec"])
			}
		}
	}
	return contents
}

// expectKept allows new objects, but no change of those from before.
func expectKept(t *testing.T, before, after map[string]string) {
	t.Helper()
	for key, content := range before {
		if diff := cmp.Diff(content, after[key]); diff != "" {
			t.Errorf("%s has changed:\n%s", key, diff)
		}
	}
	t.Logf("compared %d objects", len(before))
}

// useBlueprints creates instances with generated values and a workload, and returns them with their children ready.
func useBlueprints(tenant *place, backend *rest.Config) []object {
	tenant.t.Helper()
	vault := tenant.vault("v1", "mine").says("Reconciled", "")
	shop := tenant.shop("mine", "")
	childIn(tenant.t, backend, "apps/v1", "Deployment").rollOut()
	return []object{vault, shop.says("Reconciled", "")}
}

// childIn waits for the child named "mine" of a kind, in whichever namespace of the backend it is.
func childIn(t testing.TB, backend *rest.Config, apiVersion, kind string) object {
	t.Helper()
	cluster := placeOf(t, &kcptest.Workspace{Config: backend})
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
	kcptest.Eventually(t, func() error {
		err := cluster.client.List(t.Context(), &list, client.MatchingFields{"metadata.name": "mine"})
		if err == nil && len(list.Items) != 1 {
			return fmt.Errorf("the backend has %d such %ss, want one", len(list.Items), kind)
		}
		return err
	})
	return object{&list.Items[0], cluster}
}

// reconcileAnew waits until the running binary has reconciled each instance whole.
func reconcileAnew(instances []object) {
	for _, instance := range instances {
		instance.merge("spec: {lifecycle: {version: 1.0.0}}")
		instance.says("Reconciled", "")
	}
}

func TestUpgradeOfADevFolder(t *testing.T) {
	kcp, err := launcher.KCPBinary(t.Context(), t.Output())
	must(t, err)
	t.Setenv("KCP_BINARY", kcp)
	dir, backend := t.TempDir(), kcptest.StartBackend(t)
	args := []string{"dev", "--dir", dir, "--backend=compute=" + kcptest.Kubeconfig(t, backend)}

	old := startReleased(t, args...)
	old.AwaitOutput(t, "In another terminal")
	admin, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "admin.kubeconfig"))
	must(t, err)
	places := map[string]*place{"the backend": placeOf(t, &kcptest.Workspace{Config: backend})}
	for _, path := range []string{"root", "root:provider", "root:tenant-a", "root:tenant-b"} {
		cfg, _, err := kcpapi.WorkspaceConfig(admin, path)
		must(t, err)
		places[path] = placeOf(t, &kcptest.Workspace{Config: cfg})
	}
	provider, tenant := places["root:provider"], places["root:tenant-a"]
	for export, blueprint := range map[string]string{"vaults": vaults("1.0.0", "v1", "compute"), "shops": shops("1.0.0")} {
		provider.apply(blueprint).says("Reconciled", "")
		must(t, program.RunAs(t, tenant.Config, "bind", "root:provider:"+export, "--accept-claims").Is(0))
	}
	instances := append(useBlueprints(tenant, backend), tenant.object("demo.example.com/v1", "Greeting", "hello").says("Reconciled", ""))
	bought := tenant.reserve("mine", "purchase: true").phase("Purchased").contract().await(instanceIDs, ".+")
	before, machine := contentsOf(places), bought.get(instanceIDs)
	old.Signal(t, syscall.SIGINT)

	current := program.Start(t, args...)
	current.AwaitOutput(t, "In another terminal")
	reconcileAnew(instances)
	next := tenant.reserve("next", "purchase: true").phase("Purchased").contract().await(instanceIDs, ".+")
	if next.get(instanceIDs) == machine {
		t.Errorf("the machine %s has been sold twice", machine)
	}
	expectKept(t, before, contentsOf(places))
	if output := current.Output(); strings.Contains(output, "level=") {
		t.Errorf("dev has printed a warning:\n%s", output)
	}
}

func TestUpgradeOfAProviderWorkspace(t *testing.T) {
	server, backend := kcptest.Shared(t), kcptest.StartBackend(t)
	o := &operator{place: placeOf(t, server.Workspace(t)), server: server}
	args := []string{
		"serve", "--providers=blueprint,capacity", "--leader-elect", "--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--kubeconfig", kcptest.Kubeconfig(t, o.Config), "--backend=compute=" + kcptest.Kubeconfig(t, backend),
	}

	old := startReleased(t, args...)
	o.offer(vaults("1.0.0", "v1", "compute"))
	o.offer(shops("1.0.0"))
	tenant := o.tenant("vaults", "shops")
	instances := useBlueprints(tenant, backend)
	places := map[string]*place{"the provider": o.place, "the tenant": tenant, "the backend": placeOf(t, &kcptest.Workspace{Config: backend})}
	before := contentsOf(places)

	// As in a rolling update, the new replica starts while the old one leads.
	program.Start(t, args...)
	old.Signal(t, syscall.SIGTERM)
	reconcileAnew(instances)
	expectKept(t, before, contentsOf(places))
	o.command(0, "orphans list", "No orphan is held")

	t.Log("the new binary deletes the children that the old one has made")
	secret := childIn(t, backend, "v1", "Secret")
	instances[0].remove()
	secret.await(name, gone)
}
