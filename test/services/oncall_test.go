package services

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestAnOperatorFindsAndPausesATenant(t *testing.T) {
	o := blueprintOperator(t)
	metrics := program.FreeAddress(t)
	start := func() *program.Daemon {
		return o.replica("--backend=compute="+kcptest.Kubeconfig(t, kcptest.Backend(t)), "--metrics-bind-address="+metrics)
	}
	replica := start()
	o.offer(vaults("1.0.0", "v1", "compute"))
	acme, other := o.tenant("vaults"), o.tenant("vaults")
	inAcme := " --tenant " + acme.Path.String()
	good := acme.vault("v1", "good").says("Reconciled", "")
	broken := acme.vault("v1", "broken").says("Reconciled", "")
	broken.merge("spec: {lifecycle: {version: 9.0.0}}")
	broken.says("NoSuchVersion", "")
	other.vault("v1", "elsewhere").says("Reconciled", "")

	t.Log("the service's own credentials find the object")
	must(t, program.RunAs(t, o.credentials, "status", "--objects").Is(0, acme.Path.String(), "default/broken", "NoSuchVersion", "Not ready: 1 of 3"))
	type row struct{ Name, Version, Health, Backend string }
	var report struct{ Objects []row }
	must(t, json.Unmarshal([]byte(program.RunAs(t, o.Config, strings.Fields("status --objects --reason reconciled -o json"+inAcme)...).Stdout), &report))
	if len(report.Objects) != 1 || report.Objects[0] != (row{"good", "1.0.0", "Healthy", "compute"}) {
		t.Errorf("the objects are %+v", report.Objects)
	}

	t.Log("kubectl sees that tenant, and no other")
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, []byte(program.RunAs(t, o.credentials, strings.Fields("kubeconfig --export vaults"+inAcme)...).Stdout), 0o600))
	kubectl := exec.CommandContext(t.Context(), program.Tool(t, "kubectl"), "--kubeconfig", kubeconfig, "--cache-dir", t.TempDir(), "get", "vaults", "-A", "-o=name")
	if seen := program.Finish(t, kubectl); seen.Stdout != "vault.safe.example.com/broken\nvault.safe.example.com/good\n" {
		t.Errorf("kubectl sees %+v", seen)
	}
	o.command(1, "kubeconfig --export vaults --tenant root:nobody", "is not a tenant of vaults")

	t.Log("a pause shows everywhere, survives a restart, and deletes nothing")
	secret := good.counterpartIn(kcptest.Backend(t)).object("v1", "Secret", "good")
	password := secret.get(storedPassword)
	o.command(0, "pause --note restoring"+inAcme, "Paused")
	good.says("PausedByProvider", "")
	o.command(0, "status", "PAUSED", "restoring")
	findings := program.RunAs(t, o.Config, "doctor", "--providers=blueprint,capacity").Stdout
	must(t, program.Contains(findings, "export vaults: pauses", "resume --export vaults --tenant"))
	scraped, err := program.Get(t, metrics, "/metrics")
	must(t, err)
	must(t, program.Contains(scraped, `bindery_tenants_paused{export="vaults"} 1`))
	replica.Stop(0)
	good.remove()
	added := acme.vault("v1", "added")
	start()
	added.says("PausedByProvider", "")
	o.command(0, "status --objects", "It is being deleted")
	other.vault("v1", "later").says("Reconciled", "")
	secret.is(storedPassword, password)

	t.Log("the tenant's own pause outlasts that of the export")
	o.command(0, "pause --export vaults")
	other.vault("v1", "last").says("PausedByProvider", "")
	o.command(0, "resume --export vaults", "were paused by name")
	other.object("safe.example.com/v1", "Vault", "last").says("Reconciled", "")
	added.says("PausedByProvider", "")
	o.command(0, "resume"+inAcme)
	added.says("Reconciled", "")
	good.await(name, gone)
	o.command(1, "resume"+inAcme, "there is no such pause")
}

func TestTheConsoleShowsAnObjectButNoSecret(t *testing.T) {
	o := serving(t)
	o.offer(strings.Replace(vaults("1.0.0", "v1", "compute"), "target: Backend", "target: Tenant", 1))
	console := program.Start(t, "console", "--kubeconfig", kcptest.Kubeconfig(t, o.Config))
	console.AwaitOutput(t, "Ctrl-C stops it")
	_, link, _ := strings.Cut(console.Output(), "http://")
	address, token, _ := strings.Cut(strings.Fields(link)[0], "/")
	awaitPage := func(path string, parts ...string) (body string) {
		t.Helper()
		kcptest.Eventually(t, func() error {
			body, _ = program.Get(t, address, "/"+token+path)
			return program.Contains(body, parts...)
		})
		return body
	}

	awaitPage("tenants", "No workspace has bound an export yet")
	tenant := o.tenant("vaults")
	vault := tenant.vault("v1", "mine").says("Reconciled", "")
	tenantPage := "tenants/" + tenant.Cluster.String()
	awaitPage("tenants", tenant.Path.String())
	awaitPage(tenantPage, "default/mine", "Accepted: ", "secrets")
	body := awaitPage(tenantPage+"/vaults/vaults.safe.example.com/mine?namespace=default", "Reconciled", `class="node good"`, "secrets")
	if strings.Contains(body, tenant.object("v1", "Secret", "mine").get(storedPassword)) {
		t.Errorf("the page has the password: %s", body)
	}
	mayClaimEvents, err := kcpclient.HasV1alpha2(tenant.client)
	must(t, err)
	if mayClaimEvents {
		awaitPage(tenantPage+"/vaults/vaults.safe.example.com/mine?namespace=default", `data-label="Last seen"`)
	}
	vault.remove()
	awaitPage(tenantPage, "has created no object yet")

	o.command(2, "console --bind-address :0", "needs --cert-dir")
}
