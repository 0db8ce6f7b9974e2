package e2e

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestPublishBindAndServeCommands(t *testing.T) {
	provider := newProvider(t)
	tenant := userOf(t, kcptest.Shared(t).Workspace(t), v1alpha1.AddToScheme)
	admin := "--kubeconfig=" + kcptest.Kubeconfig(t, kcptest.Shared(t).Config())
	publish := []string{"publish", admin, "--workspace", provider.Path.String(), "-f", "../../docs/examples/passwords", "--export", "passwords", "--claim", "secrets"}
	must(t, program.Run(t, publish...).Is(0, "is published", ".passwords.passwords.example.com"))
	must(t, program.Run(t, publish...).Is(0, "up to date"))

	bind := []string{"bind", provider.Path.String() + ":passwords", admin, "--workspace", tenant.Path.String()}
	must(t, program.Run(t, bind...).Is(1, "secrets", "--accept-claims"))
	tenant.awaitGone(&apisv1alpha1.APIBinding{ObjectMeta: inDefault("passwords")})
	must(t, program.Run(t, append(bind, "--accept-claims")...).Is(0, "is bound"))
	must(t, program.Run(t, bind...).Is(0, "is bound"))
	tenant.create(&v1alpha1.Password{ObjectMeta: inDefault("db")})

	metrics, health := program.FreeAddress(t), program.FreeAddress(t)
	least := "--kubeconfig=" + kcptest.Kubeconfig(t, provider.Credentials(t, "passwords"))
	serve := []string{"serve", least, "--providers=passwords", "--metrics-bind-address", metrics, "--health-probe-bind-address", health, "--leader-elect"}
	must(t, program.Run(t, serve...).Is(1, "--publish=false"))
	d := program.Start(t, append(serve, "--publish=false")...)
	tenant.awaitPassword("db", 32)
	kcptest.Eventually(t, func() error {
		_, errLive := program.Get(t, health, "/healthz")
		_, errReady := program.Get(t, health, "/readyz")
		body, err := program.Get(t, metrics, "/metrics")
		return errors.Join(errLive, errReady, err, contains(body,
			`bindery_tenants{export="passwords",state="engaged"} 1`, `workqueue_adds_total{controller="passwords"`, `controller_runtime_reconcile_total{controller="passwords"`))
	})
	must(t, same(d.Signal(t, syscall.SIGTERM), 0))
	if strings.Contains(d.Output(), "level=ERROR") {
		t.Errorf("a clean run logs an error:\n%s", d.Output())
	}
}

func TestBadInputGivesOneLineWithCauseAndCure(t *testing.T) {
	provider := newProvider(t)
	good := "--kubeconfig=" + kcptest.Kubeconfig(t, provider.Config)
	changed := func(change func(*rest.Config)) string {
		cfg := rest.CopyConfig(provider.Config)
		change(cfg)
		return "--kubeconfig=" + kcptest.Kubeconfig(t, cfg)
	}
	file := func(text string) string { return writeFile(t, text) }
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	serve := func(args ...string) []string {
		return append([]string{"serve", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, args...)
	}
	for name, c := range map[string]struct {
		args []string
		code int
		want []string
	}{
		"no kubeconfig":      {serve(), 1, []string{"found no kubeconfig", "--kubeconfig"}},
		"missing kubeconfig": {serve("--kubeconfig=/no/such/file"), 1, []string{"/no/such/file does not exist", "--kubeconfig"}},
		"broken kubeconfig":  {serve("--kubeconfig=" + file("clusters: [\n")), 1, []string{"is broken", "line 1"}},
		"unreachable server": {serve(changed(func(c *rest.Config) { c.Host = "https://" + program.FreeAddress(t) + "/clusters/root" })), 1, []string{"cannot reach the server", "check that it runs"}},
		"untrusted server":   {serve(changed(func(c *rest.Config) { c.CAData = nil })), 1, []string{"not trusted", "certificate authority"}},
		"bad token":          {serve(changed(func(c *rest.Config) { c.BearerToken = "wrong" })), 1, []string{"credentials"}},
		"missing workspace":  {serve(good, "--workspace=root:nowhere"), 1, []string{"root:nowhere does not exist", "check the path"}},
		"virtual workspace": {serve(changed(func(c *rest.Config) {
			c.Host = strings.Replace(c.Host, "/clusters/", "/services/apiexport/abc/widgets/clusters/", 1)
		})),
			1, []string{"is a virtual workspace", "provider workspace"}},
		"metrics port in use": {serve(good, "--metrics-bind-address="+taken.Addr().String()), 1, []string{"address already in use", "--metrics-bind-address"}},
		"health port in use":  {serve(good, "--health-probe-bind-address="+taken.Addr().String()), 1, []string{"address already in use", "--health-probe-bind-address"}},
		"missing export":      {[]string{"bind", "root:nothing", good}, 1, []string{"root:nothing", "does not exist"}},
		"broken YAML":         {[]string{"publish", good, "--export=x", "-f", file("a: 1\nb: [\n")}, 1, []string{"file.yaml: line 2"}},
		"no CRD":              {[]string{"publish", good, "--export=x", "-f", file("")}, 1, []string{"no CustomResourceDefinition", "-f"}},
		"unknown verb":        {[]string{"publish", good, "--export=x", "-f", "api", "--claim=secrets=read"}, 1, []string{`unknown verb "read"`, "get, list"}},
		"misspelt claim":      {[]string{"publish", good, "--export=x", "-f", "api", "--claim=secrets", "--claim=configmap"}, 1, []string{"cannot claim configmap,", "spelling"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := program.Run(t, c.args...)
			must(t, got.Is(c.code, c.want...))
			if strings.Count(got.Stderr, "\n") != 1 {
				t.Errorf("not one line:\n%s", got.Stderr)
			}
		})
	}
}
