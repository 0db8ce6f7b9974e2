package services

import (
	"fmt"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

var placementRecords = client.MatchingLabels{"bindery.dev/record": "placement"}

func TestBackendsComeAndGo(t *testing.T) {
	o := blueprintOperator(t)
	// A workspace can hold Secrets as well as any cluster can.
	a, b, us := o.server.Workspace(t).Config, o.server.Workspace(t).Config, o.server.Workspace(t).Config
	proxy := kcptest.NewProxy(t)
	entryA, entryB := backendEntry(t, "a", a, "labels: {region: eu}"), backendEntry(t, "b", proxy.Config(b), "labels: {region: eu}")
	entryUS := backendEntry(t, "us", us, "labels: {region: us}")
	backends, probes := newBackendsFile(t, entryA), program.FreeAddress(t)
	start := func() *program.Daemon {
		return o.replica("--backends-file", backends.path, "--health-probe-bind-address", probes)
	}
	awaitReadiness := func(part string) {
		t.Helper()
		kcptest.Eventually(t, func() error {
			body, _ := program.Get(t, probes, "/readyz")
			return program.Contains(body, part)
		})
	}
	placed := strings.NewReplacer("backend: a", byRegion, "kind: Vault", "kind: Vault, schema: {type: object, properties: {region: {type: string, default: eu}}}")
	vault := func(p *place, name, region string) object {
		return p.apply(fmt.Sprintf("---\n{apiVersion: safe.example.com/v1, kind: Vault, metadata: {name: %s}, spec: {region: %s}}", name, region))
	}
	passwordIn := func(backend *rest.Config, o object) string {
		t.Helper()
		return o.counterpartIn(backend).object("v1", "Secret", o.GetName()).await(storedPassword, ".{20,}").get(storedPassword)
	}

	t.Log("an instance from before the placement stays, and the next namespace goes to the emptier backend")
	replica := start()
	o.offer(vaults("1.0.0", "v1", "a"))
	tenant := o.tenant("vaults")
	old := tenant.vault("v1", "old").says("Reconciled", "")
	password := passwordIn(a, old)
	backends.write(entryA, entryB)
	o.offer(placed.Replace(vaults("2.0.0", "v1", "a")))
	old.await(installedVersion, "2.0.0")
	inB := vault(tenant.in("second"), "x", "eu").says("Reconciled", "")
	passwordInB := passwordIn(b, inB)
	passwordIn(a, vault(tenant, "sibling", "eu"))

	t.Log("an instance waits for its region, and is never put into another")
	american := vault(tenant.in("third"), "x", "us").says("NoBackend", "")
	stray := vault(tenant, "stray", "us").says("NoBackend", "")
	backends.write(entryA, entryB, entryUS)
	stray.says("PlacementConflict", "another namespace")
	passwordIn(us, american.says("Reconciled", ""))
	stray.remove()
	stray.await(name, gone)
	old.merge("spec: {region: us}")
	old.says("Reconciled", "")

	t.Log("a cordoned backend gets no new namespace, and one that is down holds up only its own")
	backends.write(entryA, entryB, strings.Replace(entryUS, "labels", "cordoned: true, labels", 1))
	o.awaitCommand(0, []string{"status"}, "region=us", "Cordoned, Up")
	refused := vault(tenant.in("fourth"), "x", "us").says("NoBackend", "")
	refused.remove()
	refused.await(name, gone)
	proxy.Refuse()
	replica.Stop(0)
	replica = start()
	passwordIn(a, vault(tenant.in("fifth"), "x", "eu").says("Reconciled", ""))
	inB.says("BackendUnavailable", "")
	proxy.Heal()
	inB.says("Reconciled", "")

	t.Log("a backend with instances is not removed, and an empty one is")
	backends.write(entryA, entryB)
	awaitReadiness(`backend "us" cannot be removed: it holds objects of tenants`)
	american.remove()
	american.await(name, gone)
	awaitReadiness("ok")
	replica.AwaitOutput(t, "Removed a backend")

	t.Log("a start without a backend that has instances says so, and installs nothing anew")
	replica.Stop(0)
	backends.write(entryA)
	replica = start()
	awaitReadiness(`backend "b" is missing`)
	inB.says("BackendUnavailable", "")

	t.Log("a backend that answers 404 to everything is not taken for empty")
	replica.Stop(0)
	nowhere := rest.CopyConfig(b)
	nowhere.Host += "/nowhere"
	backends.write(entryA, backendEntry(t, "b", nowhere, "labels: {region: eu}"), entryUS)
	replica = start()
	elsewhere := vault(tenant.in("second"), "elsewhere", "us").says("BackendUnavailable", "")
	o.awaitRecords(3, placementRecords)

	t.Log("records that a restore has lost are made again from the backends")
	replica.Stop(0)
	must(t, o.client.DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace(o.namespace), placementRecords))
	backends.write(entryA, entryB)
	start()
	inB.says("Reconciled", "")
	elsewhere.says("NoBackend", "")
	o.awaitRecords(3, placementRecords)
	if passwordIn(a, old) != password || passwordIn(b, inB) != passwordInB {
		t.Error("a password has changed")
	}

	must(t, tenant.client.Delete(t.Context(), &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "vaults"}}))
	o.awaitRecords(0, client.MatchingLabels{"bindery.dev/cluster": tenant.Cluster.String()})
	o.awaitRecords(0, client.MatchingLabels{"bindery.dev/record": "tenant"})
}

func TestSyncedObjectsArePlacedAndLimited(t *testing.T) {
	s := newSyncer(t)
	// The first backend has no CRD, and the selector leaves it out.
	s.otherBackends = map[string]*rest.Config{"bare": s.server.Workspace(t).Config, "compute": s.backendCredentials(syncedDatabases)}
	m, _ := s.start(nil)
	must(t, m.SetBackend("compute", runtime.BackendConfig{Rest: s.otherBackends["compute"], Labels: map[string]string{"zone": "north", "db": "yes"}}))
	s.runOperator()
	s.offer(s.inOwnGroup(syncedDatabases) + `
  placement: {selector: {matchLabels: {db: "yes", zone: "${object.spec.zone}"}}}
  limits: {instancesPerTenant: 1}`)

	tenant := s.tenant("data")
	first := tenant.database("first", "size: 1, zone: south").synced("NoBackend", "")
	second := tenant.database("second", "size: 2, zone: north").synced("QuotaExceeded", "limit of 1")
	first.merge("spec: {zone: north}")
	first.isReady()
	tenant.object("v1", "Secret", "first-connection").await("{.data.size}", "MQ==")
	s.copyOf(second).is(name, gone)
	s.command(0, "usage -o csv", ",data,Database,,compute,1,0,1", ",data,Database,,,0,1,1")
	kcptest.Eventually(t, m.Ready)

	first.remove()
	second.isReady()
	s.copyOf(first).is(name, gone)
}
