package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/workspace"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// TestDevDoesTheWalkThrough follows the README, with a Go client in place of kubectl.
func TestDevDoesTheWalkThrough(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my data")
	kubeconfig := filepath.Join(dir, "admin.kubeconfig")
	d := program.Start(t, "dev", "--dir", dir)
	d.AwaitOutput(t, "\nReady", "export KUBECONFIG='"+kubeconfig+"'", "kubectl --context tenant-a get")
	must(t, program.Run(t, "dev", "--dir", dir).Is(1, "in use by another process"))

	first, err := os.ReadFile(kubeconfig)
	must(t, err)
	root, err := clientcmd.RESTConfigFromKubeConfig(first)
	must(t, err)
	in := func(path string) *user {
		cfg, _, err := workspace.Config(root, path)
		must(t, err)
		return userOf(t, &kcptest.Workspace{Config: cfg}, v1alpha1.AddToScheme)
	}
	if in("root:tenant-a").awaitPassword("database", 24) == in("root:tenant-b").awaitPassword("database", 24) {
		t.Error("two tenants have the same password")
	}

	in("root:tenant-b").awaitData("hello", map[string]string{"text": "Hello, world", "workspace": "root:tenant-b"})

	found := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "capacity.bindery.dev/v1alpha1", "kind": "Discovery", "metadata": map[string]any{"namespace": "default", "name": "everything"}}}
	in("root:tenant-a").await(found, func() error { return contains(fmt.Sprint(found.Object["status"]), "free:5", "free:1") })

	sample := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "tenancy.bindery.dev/v1alpha1", "kind": "Tenant", "metadata": map[string]any{"name": "tenant-a"}}}
	in("root").await(sample, func() error { return contains(fmt.Sprint(sample.Object["status"]), "phase:Ready", "path:root:tenant-a") })

	ws := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	in("root").create(ws)
	in("root").await(ws, func() error { return same(ws.Status.Phase, "Ready") })
	must(t, program.Run(t, "bind", "root:provider:passwords", "--kubeconfig", kubeconfig, "--workspace", "root:team", "--accept-claims").Is(0))
	in("root:team").create(&v1alpha1.Password{ObjectMeta: inDefault("api"), Spec: v1alpha1.PasswordSpec{Length: 40}})
	value := in("root:team").awaitPassword("api", 40)
	must(t, program.Run(t, "status", "--kubeconfig", kubeconfig, "--workspace", "root:provider").Is(0, "root:team", "root:tenant-b"))
	must(t, program.Run(t, "doctor", "--kubeconfig", kubeconfig, "--workspace", "root:provider").Is(0))

	server, err := url.Parse(root.Host)
	must(t, err)
	stopped := func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Host)
		if err == nil {
			conn.Close()
		}
		return mentions(err, "refused")
	}
	must(t, same(d.Signal(t, syscall.SIGINT), 0))
	must(t, stopped())

	d = program.Start(t, "dev", "--dir", dir)
	d.AwaitOutput(t, "\nReady")
	must(t, same(in("root:team").awaitPassword("api", 40), value))
	d.Signal(t, syscall.SIGKILL)
	kcptest.Eventually(t, stopped)
}
