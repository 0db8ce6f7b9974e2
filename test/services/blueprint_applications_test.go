package services

import (
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

var installOperators sync.Mutex

// withOperators returns a serving operator, whose backend has the CRDs of testdata/operators.yaml.
func withOperators(t *testing.T) *operator {
	t.Helper()
	o := blueprintOperator(t)
	installOperators.Lock()
	defer installOperators.Unlock()
	cluster := placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)})
	crds, err := manifest.Read("operators", strings.NewReader(file(t, "testdata/operators.yaml")))
	must(t, err)
	for _, crd := range crds {
		must(t, client.IgnoreAlreadyExists(cluster.client.Create(t.Context(), crd.Unstructured)))
		cluster.object(crd.GetAPIVersion(), crd.GetKind(), crd.GetName()).await("{.status.conditions}", `.*"status":"True","type":"Established".*`)
	}
	o.start(nil)
	return o
}

// blueprintOf returns a Blueprint named cases, for the kind Case. Its schema has the string "text".
func blueprintOf(rest string) string {
	return `
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: cases}
spec:
  version: 1.0.0
  api: {group: cases.example.com, version: v1, kind: Case, simpleSchema: {text: string | default=a}}
` + strings.TrimPrefix(rest, "\n")
}

const aCase = "{apiVersion: cases.example.com/v1, kind: Case, metadata: {name: one}}"

// becomeReady writes the status that an operator would.
func (o object) becomeReady(more string) {
	o.t.Helper()
	o.await(name, o.GetName())
	o.merge(`status: {observedGeneration: %s, conditions: [{type: Ready, status: "True"}], %s}`, o.get("{.metadata.generation}"), more)
}

// finish writes the status of a Job that has succeeded.
func (o object) finish() {
	o.t.Helper()
	o.merge(`status: {succeeded: 1, startTime: "2030-01-01T00:00:00Z", completionTime: "2030-01-01T00:01:00Z",
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`)
}

// expire deletes a Job as the TTL controller would. By default, a deletion would wait for the garbage collector.
func (o object) expire() {
	o.t.Helper()
	must(o.t, o.client.Delete(o.t.Context(), o.Unstructured, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func TestAnOperatorsObjectAndItsSecret(t *testing.T) {
	o := withOperators(t)
	o.offer(file(t, examples+"operator.yaml"))
	tenant, other := o.tenant("postgresclusters"), o.tenant("postgresclusters")
	db, twin := tenant.apply(example(t, "PostgresCluster")), other.apply(example(t, "PostgresCluster"))
	backend := tenant.backend()
	cluster := backend.object("postgresql.cnpg.io/v1", "Cluster", "ledger")

	t.Log("it is not healthy before the operator has acted")
	db.says("Progressing", `it has no status yet; credentials waits for the Secret "ledger-app"`)
	cluster.is("{.spec.storage.size}", "1Gi")
	cluster.becomeReady("readyInstances: 2")
	backend.secret("ledger-app", map[string]string{"username": "app", "password": "first"})
	db.says("Reconciled", "")
	connection := tenant.object("v1", "Secret", "ledger-connection")
	connection.is("{.data.password}", "Zmlyc3Q=")
	twin.says("Progressing", "credentials waits")

	t.Log("the operator's Secret is followed, and never written")
	credentials := backend.object("v1", "Secret", "ledger-app")
	credentials.merge("stringData: {password: second}")
	connection.await("{.data.password}", "c2Vjb25k")
	credentials.is("{.metadata.labels}{.metadata.annotations}", "")

	t.Log("the namespace has its labels and its quota, which is repaired")
	backend.object("v1", "Namespace", backend.namespace).is(`{.metadata.labels.pod-security\.kubernetes\.io/enforce}`, "restricted")
	quota := backend.object("v1", "ResourceQuota", "limits")
	quota.merge(`spec: {hard: {pods: "999"}}`)
	quota.await("{.spec.hard.pods}", "20")

	t.Log("the API has a short name and can be scaled")
	scaled := db.DeepCopy()
	must(t, tenant.client.SubResource("scale").Patch(t.Context(), scaled, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":3}}`))))
	cluster.await("{.spec.instances}", "3").becomeReady("")
	served, err := discovery.NewDiscoveryClientForConfigOrDie(tenant.Config).ServerResourcesForGroupVersion("data.example.com/v1")
	if must(t, err); !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return slices.Contains(r.ShortNames, "pg") }) {
		t.Errorf("no short name in %v", served.APIResources)
	}

	t.Log("it stops, starts and restarts as its resource says")
	const hibernation = `{.metadata.annotations.cnpg\.io/hibernation}`
	db.merge("spec: {lifecycle: {stopped: true}}")
	db.says("Stopping", `Cluster "ledger"`)
	cluster.is(hibernation, "on")
	cluster.merge(`status: {conditions: [{type: cnpg.io/hibernation, status: "True"}]}`)
	db.says("Stopped", "")
	db.merge("spec: {lifecycle: {stopped: false, restart: monday}}")
	cluster.await(hibernation+`{.metadata.annotations.kubectl\.kubernetes\.io/restartedAt}`, "monday").becomeReady("")
	db.says("Reconciled", "").await("{.status.restarts[0].state}", "Succeeded")

	t.Log("a version without them takes the label and the quota away, even from an instance that pins the old one")
	db.merge("spec: {lifecycle: {version: 1.0.0}}")
	text := file(t, examples+"operator.yaml", "version: 1.0.0", "version: 1.1.0")
	o.offer(text[:strings.Index(text, "  backendNamespace:")] + text[strings.Index(text, "  resources:"):])
	quota.await(name, gone)
	backend.object("v1", "Namespace", backend.namespace).is(`{.metadata.labels.pod-security\.kubernetes\.io/enforce}`, "")

	db.remove()
	db.await(name, gone)
	cluster.is(name, gone)
	credentials.is(name, "ledger-app")
}

func TestAMigrationRunsOnceForEachImage(t *testing.T) {
	o := serving(t)
	o.offer(file(t, examples+"migration.yaml"))
	tenant := o.tenant("backoffices")
	app := tenant.apply(example(t, "BackOffice")).says("Progressing", `input waits for the Secret "database"`)
	tenant.secret("database", map[string]string{"url": "postgres://one"})
	app.says("Progressing", "server waits for migration")
	backend := tenant.backend()
	job, server := backend.object("batch/v1", "Job", "office-migration"), backend.object("apps/v1", "Deployment", "office")
	const image, ttl = "{.spec.template.spec.containers[0].image}", "{.spec.ttlSecondsAfterFinished}"

	t.Log("the Job is not made again once its TTL has removed it")
	job.is(ttl, "")
	job.finish()
	job.await(ttl, "600").expire()
	server.rollOut()
	app.says("Reconciled", "").is("{.status.migratedAt}", "2030-01-01T00:01:00Z")
	job.is(name, gone)

	t.Log("a new status of a child with the quantity 0.5 causes no patch of it")
	writes := o.reconcileWrites.Load()
	server.merge("status: {collisionCount: 1}")
	tenant.object("v1", "Secret", "database").merge("stringData: {url: 'postgres://two'}")
	backend.object("v1", "Secret", "office").await("{.data.DATABASE_URL}", "cG9zdGdyZXM6Ly90d28=")
	if extra := o.reconcileWrites.Load() - writes; extra > 1 {
		t.Errorf("%d writes, where the Secret would do", extra)
	}

	t.Log("each new image gets a run, whether the last Job is gone, is running or has finished")
	for _, next := range []string{"example.com/office:2", "example.com/office:3"} {
		app.merge("spec: {image: '%s'}", next)
		job.await(image, next)
	}
	server.is(image, "example.com/office:1.0")
	job.finish()
	server.await(image, "example.com/office:3")
	job.await(ttl, "600")
	app.merge("spec: {image: 'example.com/office:4'}")
	job.await(image, "example.com/office:4")
	job.merge(`status: {failed: 1, startTime: "2030-01-01T00:00:00Z",
  conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}`)
	job.await(ttl, "600").expire()
	app.merge("spec: {lifecycle: {paused: false}}")
	app.says("Degraded", `Job "office-migration" has failed`)
	job.is(name, gone)
}

func TestAHelmReleaseGetsTheSpecAsItsValues(t *testing.T) {
	o := withOperators(t)
	o.offer(file(t, examples+"helm.yaml"))
	tenant := o.tenant("wikis")
	wiki := tenant.apply(example(t, "Wiki")).says("Progressing", "it has no status yet")
	backend := tenant.backend()
	release := backend.object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "handbook")
	backend.object("source.toolkit.fluxcd.io/v1", "HelmRepository", "handbook").becomeReady("")
	release.becomeReady("lastAttemptedRevision: 2.4.1")
	wiki.says("Reconciled", "").is("{.status.chartVersion}", "2.4.1")

	wiki.merge("spec: {lifecycle: {stopped: true}}")
	release.await("{.spec.values.replicaCount}", "0").becomeReady("")
	wiki.says("Stopped", "")
	wiki.merge("spec: {replicaCount: 2, lifecycle: {stopped: false}}")
	release.await("{.spec.values}", `{"fullnameOverride":"handbook","replicaCount":2,"site":{"title":"Our wiki"}}`)
}

func TestStatusTellsWhatWasNotDone(t *testing.T) {
	o := withOperators(t)
	text := blueprintOf(`
  resources:
  - {id: rule, target: Backend, template: {apiVersion: monitoring.example.com/v1, kind: Rule, metadata: {name: a}, spec: {text: a}}}
  status: {number: "${int(schema.spec.text)}"}`)
	o.offer(text)
	tenant := o.tenant("cases")
	const failure = `{.status.conditions[?(@.type=="StatusFailed")].message}`
	instance := tenant.apply(aCase).says("Reconciled", "").await(failure, ".*spec.status.number.*")

	instance.merge(`spec: {text: "7", lifecycle: {restart: now}}`)
	instance.await("{.status.restarts[0].state} {.status.number}"+failure, "Failed 7")
	instance.merge("spec: {lifecycle: {stopped: true}}")
	instance.says("NotStopped", `Rule "a"`)
	instance.merge("spec: {lifecycle: null}")
	o.offer(strings.NewReplacer("1.0.0", "1.1.0", "spec: {text: a}", "spec: {text: a, txet: b}").Replace(text))
	instance.says("Degraded", "spec.txet")
}

func TestChangesThatAServerRefusesAtFirst(t *testing.T) {
	o := serving(t)
	text := blueprintOf(`
  resources:
  - id: app
    target: Backend
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: app}
      spec:
        strategy: {type: "${schema.spec.text == 'a' ? 'RollingUpdate' : 'Recreate'}"}
        selector: {matchLabels: {app: demo}}
        template: {metadata: {labels: {app: demo}}, spec: {containers: [{name: app, image: example.com/app}]}}
  - id: frozen
    replaceable: false
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: "${{schema.spec.text: 'x'}}"}`)
	o.offer(text)
	tenant := o.tenant("cases")
	instance := tenant.apply(aCase).says("Progressing", "")
	app, frozen := tenant.backend().object("apps/v1", "Deployment", "app"), tenant.object("v1", "ConfigMap", "frozen")

	t.Log("a default that is in the way goes, and what others have set stays")
	app.merge("spec: {replicas: 7}")
	instance.merge("spec: {text: b}")
	app.await("{.spec.strategy} {.spec.replicas}", `{"type":"Recreate"} 7`)
	instance.says("ChildRefused", "set replaceable")

	t.Log("a replaceable child is made anew, but only if the new one is valid")
	o.offer(strings.NewReplacer("1.0.0", "1.1.0", "replaceable: false", "replaceable: true").Replace(text))
	frozen.await("{.data}", `{"b":"x"}`)
	instance.merge("spec: {text: not a key}")
	instance.says("ChildRefused", "The server refuses")
	frozen.is("{.data}", `{"b":"x"}`)

	t.Log("and only if it holds no data")
	frozen.merge(`metadata: {annotations: {bindery.dev/keep: ""}}`)
	instance.merge("spec: {text: c}")
	instance.says("ChildRefused", "It holds data")
}

const acrossNamespaces = `
  resources:
  - {id: space, prunable: true, template: {apiVersion: v1, kind: Namespace, metadata: {name: "space-${schema.spec.text}"}}}
  - {id: card, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: card, namespace: "${space.metadata.name}"}, data: {a: b}}}
  - {id: viewer, template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer}}}
  - id: login
    target: Backend
    prunable: true
    generate: {password: {}}
    template: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: "${space.metadata.name}"}}
  - id: role
    target: Backend
    allowClusterScoped: true
    template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}
  status: {role: "${role.metadata.name}", namespace: "${login.metadata.namespace}"}`

func TestChildrenOutsideTheInstancesNamespace(t *testing.T) {
	for _, scope := range []string{"Namespaced", "Cluster"} {
		t.Run(scope, func(t *testing.T) {
			o := serving(t)
			// kcp's garbage collector knows one scope for each group and kind, across all workspaces.
			inOwnGroup := strings.NewReplacer("cases.example.com", strings.ToLower(scope)+".cases.example.com").Replace
			aCase := inOwnGroup(aCase)
			o.offer(strings.Replace(inOwnGroup(blueprintOf(acrossNamespaces)), "kind: Case,", "kind: Case, scope: "+scope+",", 1))
			tenant, other := o.tenant("cases"), o.tenant("cases")
			instance, twin := tenant.apply(aCase).says("Reconciled", ""), other.apply(aCase).says("Reconciled", "")
			const where = "{.status.role} {.status.namespace}"
			ours, theirs := strings.Fields(instance.get(where)), strings.Fields(twin.get(where))
			if ours[0] == theirs[0] || ours[1] == theirs[1] || !strings.HasPrefix(ours[1], "bindery-") {
				t.Fatalf("two tenants have %q and %q", ours, theirs)
			}
			backend := tenant.backend()
			role := backend.object("rbac.authorization.k8s.io/v1", "ClusterRole", ours[0])
			login, card := backend.object("v1", "Secret", "login"), tenant.object("v1", "ConfigMap", "card")
			login.SetNamespace(ours[1])
			card.SetNamespace("space-a")
			password := login.get("{.data.password}")

			t.Log("they are watched, and a generated value stays")
			role.is("{.metadata.ownerReferences[0].kind}", "Namespace")
			role.remove()
			role.await(name, ours[0])
			card.merge("data: {a: edited}")
			card.await("{.data.a}", "b")
			login.is("{.data.password}", password)

			t.Log("they are pruned")
			instance.merge("spec: {text: b}")
			login.await(name, gone)
			card.await(name, gone)

			t.Log("they go with their instance, and another tenant's stay")
			login.SetNamespace(instance.says("Reconciled", "").get("{.status.namespace}"))
			login.is(name, "login")
			instance.remove()
			instance.await(name, gone)
			login.is(name, gone)
			role.is(name, gone)
			tenant.object("v1", "Namespace", "space-b").is(name, gone)
			tenant.object("rbac.authorization.k8s.io/v1", "ClusterRole", "viewer").is(name, gone)
			backend.object("rbac.authorization.k8s.io/v1", "ClusterRole", theirs[0]).is(name, theirs[0])
		})
	}
}

func TestInstancesOfOneNameLeaveEachOthersChildrenAlone(t *testing.T) {
	o := serving(t)
	o.offer(blueprintOf(`
  resources:
  - id: data
    target: Backend
    template: {apiVersion: v1, kind: Secret, metadata: {name: "${schema.metadata.namespace}", namespace: shared}}
    generate: {password: {length: 16}}`))
	tenant := o.tenant("cases")
	tenant.apply("---\n{apiVersion: v1, kind: Namespace, metadata: {name: shared}}")
	shared := *tenant
	shared.namespace = "shared"
	tenant.apply(aCase).says("Reconciled", "")
	namesake := shared.apply(aCase).says("Reconciled", "")
	data := tenant.backendOf("shared").object("v1", "Secret", "default")
	before := data.get(objectUID)

	namesake.remove()
	namesake.await(name, gone)
	data.is(objectUID, before)
}

func TestARestartRunsAJobAgain(t *testing.T) {
	o := serving(t)
	o.offer(blueprintOf(`
  resources:
  - id: run
    target: Backend
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: run}
      spec:
        template:
          metadata: {annotations: {restart: "${schema.spec.?lifecycle.restart}"}}
          spec: {restartPolicy: Never, containers: [{name: a, image: a}]}`))
	tenant := o.tenant("cases")
	instance := tenant.apply(aCase).says("Progressing", "")
	job := tenant.backend().object("batch/v1", "Job", "run")
	job.finish()
	instance.says("Reconciled", "").merge("spec: {lifecycle: {restart: again}}")
	job.await("{.spec.template.metadata.annotations.restart}", "again")
	instance.says("Progressing", "").is("{.status.restarts[0].state}", "InProgress")
	job.finish()
	instance.await("{.status.restarts[0].state}", "Succeeded")
}
