package services

import (
	"fmt"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// vaults returns a Blueprint whose instances have a generated password in a backend.
func vaults(version, apiVersion, backend string) string {
	return fmt.Sprintf(`
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: vaults}
spec:
  version: %s
  backend: %s
  api: {group: safe.example.com, version: %s, kind: Vault}
  resources:
  - id: secret
    target: Backend
    generate: {password: {}}
    template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.name}"}}
  - id: settings
    target: Backend
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}}
  - id: card
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}}
`, version, backend, apiVersion)
}

func (p *place) vault(apiVersion, name string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: safe.example.com/%s, kind: Vault, metadata: {name: %s}, spec: {}}", apiVersion, name))
}

const installedVersion, storedPassword = "{.status.installedVersion}", "{.data.password}"

func TestAnInstanceStaysInItsBackend(t *testing.T) {
	o := blueprintOperator(t)
	// A workspace can hold Secrets as well as any cluster can.
	second, proxy := placeOf(t, o.server.Workspace(t)), kcptest.NewProxy(t)
	o.otherBackends = map[string]*rest.Config{"second": proxy.Config(second.Config)}
	_, stop := o.start(nil)
	o.offer(vaults("1.0.0", "v1", "compute"))
	tenant := o.tenant("vaults")
	old := tenant.vault("v1", "old").says("Reconciled", "")
	first := tenant.backend()
	second.namespace = first.namespace
	secret := first.object("v1", "Secret", "old")
	password := secret.get(storedPassword)

	t.Log("a version for another backend takes only new instances there")
	o.offer(vaults("2.0.0", "v1", "second"))
	old.await(installedVersion, "2.0.0")
	tenant.vault("v1", "new").says("Reconciled", "")
	second.object("v1", "Secret", "new").is(name, "new")
	second.object("v1", "Secret", "old").is(name, gone)

	t.Log("that outlasts the old revision, a restart and a forged hint")
	stop()
	var revisions v1alpha1.BlueprintRevisionList
	admin := o.Client(t, v1alpha1.AddToScheme)
	must(t, admin.List(t.Context(), &revisions))
	for _, revision := range revisions.Items {
		if revision.Spec.Version == "1.0.0" {
			must(t, admin.Delete(t.Context(), &revision))
		}
	}
	old.merge("metadata: {annotations: {blueprints.bindery.dev/backend: second}}")
	o.start(nil)
	old.await(`{.metadata.annotations.blueprints\.bindery\.dev/backend}`, "compute")
	secret.is(storedPassword, password)
	second.object("v1", "Secret", "old").is(name, gone)

	t.Log("a Secret that is lost is made anew, and the tenant is told")
	secret.remove()
	o.awaitEvents(tenant, "ChildLost")

	t.Log("its deletion does not wait for a backend that it never was in")
	proxy.Refuse()
	old.remove()
	old.await(name, gone)
	secret.is(name, gone)
}

func TestABlueprintGetsASecondAPIVersionAndIsRetired(t *testing.T) {
	o := blueprintOperator(t)
	_, stop := o.start(nil)
	o.offer(vaults("1.0.0", "v1alpha1", "compute"))
	tenant := o.tenant("vaults")
	old := tenant.vault("v1alpha1", "old").says("Reconciled", "")
	backend := tenant.backend()
	password := backend.object("v1", "Secret", "old").get(storedPassword)

	t.Log("both API versions are served, with no annotation")
	b := o.offer(vaults("2.0.0", "v1", "compute"))
	old.await(installedVersion, "2.0.0")
	backend.object("v1", "Secret", "old").is(storedPassword, password)
	tenant = placeOf(t, tenant.Workspace) // The old client has cached the group's versions.
	fresh := tenant.vault("v1", "new").says("Reconciled", "")
	tenant.object("safe.example.com/v1", "Vault", "old").is(installedVersion, "2.0.0")

	t.Log("--cascade=orphan keeps the children in the workspace")
	must(t, tenant.client.Delete(t.Context(), fresh.Unstructured, client.PropagationPolicy("Orphan")))
	fresh.await(name, gone)
	tenant.object("v1", "ConfigMap", "new").is(name+"{.metadata.ownerReferences}", "new")
	backend.object("v1", "Secret", "new").await(name, gone)

	t.Log("after the Blueprint is deleted, instances are told, and tenants that leave are cleaned up")
	old.remove()
	b.remove()
	b.await(name, gone)
	stop()
	o.start(nil)
	tenant.vault("v1", "late").says("Retired", "no longer offers")
	tenant.object("apis.kcp.io/v1alpha1", "APIBinding", "vaults").remove()
	backend.object("v1", "Namespace", backend.namespace).await("{.status.phase}", "Terminating")
	kcptest.Eventually(t, func() error { return lacks(fmt.Sprint(len(o.tenantRecords())), "0", "the number of records") })
}

const queues = `
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: queues}
spec:
  version: 1.0.0
  api: {group: queue.example.com, version: v1, kind: Queue}
  resources:
  - id: broker
    target: Backend
    template: {apiVersion: operator.example.com/v1, kind: Broker, metadata: {name: broker}}
  - id: server
    target: Backend
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: server}
      spec:
        selector: {matchLabels: {app: server}}
        template: {metadata: {labels: {app: server}}, spec: {containers: [{name: server, image: example.com/server}]}}
        volumeClaimTemplates:
        - metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const brokerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: brokers.operator.example.com}
spec:
  group: operator.example.com
  scope: Namespaced
  names: {kind: Broker, plural: brokers}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestAnInstanceLeavesNothingBehindAndIsNotBlockedByAMissingCRD(t *testing.T) {
	o := blueprintOperator(t)
	cluster := placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)})
	crd := cluster.apply(brokerCRD).await("{.status.acceptedNames.kind}", "Broker")
	o.start(nil)
	o.offer(queues)
	tenant := o.tenant("queues")
	queue := tenant.apply("---\n{apiVersion: queue.example.com/v1, kind: Queue, metadata: {name: jobs}}").says("Progressing", "")

	// The backend runs no controllers, so the test makes the StatefulSet's claim, and a look-alike.
	backend := tenant.backend()
	claim := func(name string) object {
		return backend.apply(fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, labels: {app: server}},"+
			" spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name))
	}
	disk, foreign := claim("data-server-0"), claim("data-other-0")
	crd.remove()
	crd.await(name, gone)

	queue.remove()
	queue.says("Finalizing", `PersistentVolumeClaim "data-server-0"`)
	disk.merge("metadata: {finalizers: null}")
	queue.await(name, gone)
	disk.is(name, gone)
	foreign.is(name+"{.metadata.deletionTimestamp}", "data-other-0")
}
