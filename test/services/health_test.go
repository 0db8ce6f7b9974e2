package services

import (
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func (o *operator) awaitCommand(code int, args []string, parts ...string) {
	o.t.Helper()
	kcptest.Eventually(o.t, func() error { return program.RunAs(o.t, o.Config, args...).Is(code, parts...) })
}

func TestABackendThatIsDownShowsEverywhere(t *testing.T) {
	o := blueprintOperator(t)
	proxy := kcptest.NewProxy(t)
	kubeconfig := kcptest.Kubeconfig(t, proxy.Config(kcptest.Backend(t)))
	metrics := program.FreeAddress(t)
	o.replica("--backend=compute="+kubeconfig, "--metrics-bind-address="+metrics)
	o.offer(vaults("1.0.0", "v1", "compute"))
	vault := o.tenant("vaults").vault("v1", "mine").says("Reconciled", "")
	o.awaitCommand(0, []string{"status"}, "BACKEND", " Up")

	proxy.Refuse()
	vault.says("BackendUnavailable", "").is(`{.status.health} {.status.conditions[?(@.type=="Ready")].status}`, "Unknown Unknown")
	o.awaitCommand(0, []string{"status"}, "Down: cannot reach")
	o.awaitCommand(1, []string{"doctor", "--stuck-after=0s"}, "FAIL  backend compute", "FAIL  export vaults: objects")
	scraped, err := program.Get(t, metrics, "/metrics")
	must(t, err)
	must(t, program.Contains(scraped, `bindery_backend_up{backend="compute"} 0`))
	proxy.Heal()
	vault.says("Reconciled", "").is("{.status.health}", "Healthy")

	t.Log("doctor fails for a Blueprint that is not in service")
	o.apply(strings.ReplaceAll(vaults("1.0.0", "v1", "missing"), "name: vaults", "name: others")).says("Unavailable", "")
	o.awaitCommand(1, []string{"doctor"}, "the Blueprint others is Unavailable")
}

func TestABackendsKubeconfigIsReadAgain(t *testing.T) {
	o := blueprintOperator(t)
	// A workspace can hold Secrets as well as any cluster can.
	backend := o.server.Workspace(t).Config
	expired := rest.CopyConfig(backend)
	expired.BearerToken = "expired"
	kubeconfig := kcptest.Kubeconfig(t, expired)
	o.replica("--backend=compute=" + kubeconfig)
	b := o.apply(vaults("1.0.0", "v1", "compute")).says("Unavailable", "")

	must(t, os.Rename(kcptest.Kubeconfig(t, backend), kubeconfig))
	b.says("Reconciled", "")
	o.tenant("vaults").vault("v1", "mine").says("Reconciled", "")
}

func TestAHealthyFirstStartLogsNoError(t *testing.T) {
	t.Parallel()
	provider := placeOf(t, kcptest.Shared(t).Workspace(t))
	probes := program.FreeAddress(t)
	serve := program.Start(t, "serve", "--leader-elect", "--kubeconfig", kcptest.Kubeconfig(t, provider.Config),
		"--metrics-bind-address=0", "--health-probe-bind-address="+probes)
	kcptest.Eventually(t, func() error {
		_, err := program.Get(t, probes, "/readyz")
		return err
	})
	provider.apply(file(t, sampleBlueprint)).says("Reconciled", "")
	tenant := placeOf(t, kcptest.Shared(t).Workspace(t))
	tenant.Bind(t, &kcptest.Export{Name: "greetings", Provider: provider.Workspace})
	tenant.apply("---\n{apiVersion: demo.example.com/v1, kind: Greeting, metadata: {name: hello}, spec: {}}").says("Reconciled", "")

	for line := range strings.Lines(serve.Output()) {
		if strings.Contains(line, "level=ERROR") {
			t.Errorf("logged: %s", line)
		}
	}
}
