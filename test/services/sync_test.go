package services

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestSpecGoesDownAndStatusComesUp(t *testing.T) {
	s := newSyncer(t)
	_, stop := s.serve(syncedDatabases)
	tenant, other := s.tenant("data"), s.tenant("data")
	tenant.secret("password", map[string]string{"value": "first"})
	db, twin := tenant.database("orders", "size: 1, passwordSecret: password, users: [{name: ada}]"), other.database("orders", "size: 2")
	db.synced("Reconciled", "")
	copied := s.copyOf(db)

	t.Log("the copy has the spec, its defaults, what the provider sets, and the allowed labels")
	db.merge("metadata: {labels: {team: a, other: b, bindery.dev/owner: forged}, annotations: {note: c}}")
	copied.await("{.metadata.labels.team}", "a")
	copied.is("{.spec.size} {.spec.engine} {.spec.class} {.metadata.labels.other}{.metadata.annotations.note}", "1 postgres small ")
	if text := copied.get("{.metadata}"); strings.Contains(text, "forged") || strings.Contains(text, "kcp.io") {
		t.Errorf("a mark has travelled: %s", text)
	}
	db.is("{.spec.class}"+conditionField("Ready", "status"), "")
	db.refuses("size: 11")

	t.Log("the operator's status and Secret come up, for each tenant its own")
	s.runOperator()
	db.isReady().is("{.status.observedGeneration} {.status.size} {.status.node}", "1 1 ")
	copied.is("{.metadata.generation} {.spec.users[*].name}", "2 ada monitor")
	twin.isReady().is("{.status.size}", "2")
	connection := tenant.object("v1", "Secret", "orders-connection").await("{.data.size}", "MQ==")
	other.object("v1", "Secret", "orders-connection").await("{.data.size}", "Mg==")

	t.Log("changes are followed both ways, and what the operator has added stays")
	db.merge("spec: {size: 3, users: [{name: grace}]}")
	db.isReady().is("{.status.observedGeneration} {.status.size}", "2 3")
	copied.await("{.spec.users[*].name}", "grace monitor|monitor grace")
	connection.await("{.data.size}", "Mw==")
	password := copied.object("v1", "Secret", "password").await("{.data.value}", "Zmlyc3Q=")
	tenant.object("v1", "Secret", "password").merge("stringData: {value: second}")
	password.await("{.data.value}", "c2Vjb25k")

	t.Log("edits of copies are repaired")
	copied.merge("spec: {size: 4, zone: north}")
	copied.await("{.spec.size} {.spec.zone}", "3 north")
	copied.isReady()
	db.await("{.status.size}", "3").isReady()
	connection.merge("stringData: {size: forged}")
	connection.await("{.data.size}", "Mw==")
	db.merge("status: {size: 9}")
	db.await("{.status.size}", "3")

	t.Log("a restart writes nothing for them")
	stop()
	const version = "{.metadata.resourceVersion}"
	versions := func() string {
		return db.get(version) + copied.get(version) + connection.get(version) + password.get(version)
	}
	before := versions()
	s.start(nil)
	tenant.database("later", "size: 1").isReady()
	must(t, lacks(versions(), before, "the resource versions"))
	if logs := s.logs.String(); strings.Contains(logs, "second") || strings.Contains(logs, "forbidden") {
		t.Errorf("the log has a password, or a missing right:\n%s", logs)
	}
}

func TestAnOldReadyIsNeverShownAsNew(t *testing.T) {
	s := newSyncer(t)
	s.serve(syncedDatabases)
	db := s.tenant("data").database("orders", "size: 1").synced("Reconciled", "")
	copied := s.copyOf(db)
	generations := "{.metadata.generation} {.status.observedGeneration} " + conditionField("Ready", "observedGeneration")
	becomeReady := func() {
		copied.merge(`status: {observedGeneration: %s, conditions: [{type: Ready, status: "True", observedGeneration: %[1]s}]}`, copied.get("{.metadata.generation}"))
	}

	t.Log("the copy's generation runs ahead of the tenant's")
	copied.merge("spec: {zone: north}")
	becomeReady()
	db.await(generations, "1 1 1")
	db.merge("spec: {size: 2}")
	db.synced("Reconciled", "").is(generations, "2 1 1")
	becomeReady()
	db.await(generations, "2 2 2")

	t.Log("the backend refuses the next spec")
	db.merge("spec: {size: 6}")
	db.synced("Invalid", "it is too large for its class").is(generations, "3 2 2")
}

func TestRefusalsReachTheTenant(t *testing.T) {
	s := newSyncer(t)
	s.cluster.apply(s.inOwnGroup(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: secret-policy.operator.example.com}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [operator.example.com], apiVersions: [v1], resources: [databases], operations: [CREATE, UPDATE]}]
  validations:
  - expression: object.spec.engine != 'oracle'
    messageExpression: "'no licence in ' + object.metadata.namespace"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: secret-policy.operator.example.com}
spec: {policyName: secret-policy.operator.example.com, validationActions: [Deny]}`))
	s.serve(syncedDatabases)
	tenant := s.tenant("data")
	db := tenant.database("orders", "size: 6")
	message := conditionField("sync.bindery.dev/Synced", "message")

	db.synced("Invalid", "").is(message, "The provider refuses this object: spec: Invalid value: it is too large for its class.")
	s.awaitEvents(tenant, "Invalid")
	db.merge("spec: {size: 1, engine: oracle}")
	db.synced("Denied", "").is(message, "The provider refuses this object: no licence in default.")
	db.merge("spec: {engine: postgres}")
	db.synced("Reconciled", "")

	quota := tenant.backend().apply(fmt.Sprintf("---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: secret-quota}, spec: {hard: {count/databases.%s: 1}}}", s.group))
	quota.merge("status: {hard: {count/databases.%s: 1}, used: {count/databases.%[1]s: 1}}", s.group)
	second := tenant.database("second", "size: 1").synced("QuotaExceeded", "limited: count/databases.data.example.com=1")
	if text := second.get(message); strings.Contains(text, "secret-quota") {
		t.Errorf("the tenant learns the quota's name: %s", text)
	}
	quota.remove()
	second.synced("Reconciled", "")

	t.Log("a Secret of the tenant's own is not overwritten")
	tenant.secret("orders-connection", map[string]string{"size": "mine"})
	tenant.backend().secret("orders-connection", map[string]string{"size": "1"})
	db.synced("NameTaken", "orders-connection")
	tenant.object("v1", "Secret", "orders-connection").is("{.data.size}", "bWluZQ==")

	t.Log("one name cannot go both ways")
	tenant.secret("third-connection", map[string]string{"size": "mine"})
	second.merge("spec: {passwordSecret: third-connection}")
	second.synced("Reconciled", "")
	tenant.database("third", "size: 1").synced("NameTaken", "is an input of another object")
	second.merge("spec: {passwordSecret: orders-connection}")
	second.synced("NameTaken", "of its own")
}

func TestAnUpgradeOfTheOperatorGoesThroughTheGate(t *testing.T) {
	s := newSyncer(t)
	resource, _ := s.serve(syncedDatabases)
	tenant := s.tenant("data")
	db := tenant.database("orders", "size: 1, zone: north").synced("Reconciled", "")
	const zone, region = "zone: {type: string}", "region: {type: string}"

	t.Log("a compatible schema is published")
	s.installCRD(file(t, "testdata/databases.yaml", zone, zone+"\n              "+region))
	kcptest.Eventually(t, func() error {
		db.merge("spec: {region: eu}")
		return lacks(db.get("{.spec.region}"), "eu", "the new field")
	})
	s.copyOf(db).await("{.spec.region}", "eu")

	t.Log("a breaking one is held, and tenants stay served")
	s.installCRD(file(t, "testdata/databases.yaml", zone, region, "maximum: 10", "maximum: 4"))
	resource.says("BreakingChange", "bindery sync accept databases").await("{.status.held.findings}", `.*spec\.size.*spec\.zone.*`)
	db.merge("spec: {size: 2}")
	s.copyOf(db).await("{.spec.size}", "2")
	db.synced("FieldsDropped", "spec.zone").is("{.spec.zone}", "north")
	must(t, program.RunAs(t, s.credentials, "status").Is(0, "SyncedResource", "BreakingChange"))
	must(t, program.Contains(program.RunAs(t, s.credentials, "doctor", "--providers=sync").Stdout, "databases is BreakingChange"))

	t.Log("one command accepts it")
	must(t, program.RunAs(t, s.Config, "sync", "accept", "databases", "--id=stale").Is(1, "have changed"))
	must(t, program.RunAs(t, s.Config, "sync", "accept", "databases").Is(0, "Accepted: ", "spec.zone"))
	resource.says("Reconciled", "").is("{.status.held}", "")
	db.await("{.spec.zone}", "").synced("Reconciled", "")

	t.Log("the next breaking one is held again")
	s.installCRD(file(t, "testdata/databases.yaml", zone, region, "maximum: 10", "maximum: 3"))
	resource.says("BreakingChange", "")

	t.Log("a held upgrade that drops the version in service says that it stops the service")
	upgraded := file(t, "testdata/databases.yaml", zone, region, "maximum: 10", "maximum: 3", "name: v1", "name: v2")
	s.installCRD(upgraded + "  - {name: v1, served: false, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n")
	resource.says("BreakingChange", "no longer serves v1")
	db.merge("spec: {size: 3}")
	db.synced("BackendUnavailable", "")
	must(t, program.RunAs(t, s.Config, "sync", "accept", "databases").Is(0))
	db.synced("Reconciled", "")
	tenant.backend().object(s.group+"/v2", "Database", "orders").is("{.spec.size}", "3")
}

func TestRightsInTheBackendFollowTheSpec(t *testing.T) {
	// Copies are labelled with their export's name, and other tests leave theirs in the same backend.
	ownExport := strings.NewReplacer("export: data", "export: rights")
	plain, withSecrets := ownExport.Replace(plainSyncedDatabases), ownExport.Replace(syncedDatabases)
	s := newSyncer(t)
	resource, _ := s.serve(plain)
	tenant := s.tenant("rights")
	tenant.secret("password", map[string]string{"value": "first"})
	db := tenant.database("orders", "size: 1, passwordSecret: password").synced("Reconciled", "")

	t.Log("a spec waits for its rights")
	s.apply(s.inOwnGroup(withSecrets)).says("Unavailable", "may not get secrets")
	s.backendCredentials(withSecrets)
	resource.says("Reconciled", "")
	must(t, program.RunAs(t, tenant.Config, "bind", s.Path.String()+":rights", "--accept-claims").Is(0))
	password := tenant.backend().object("v1", "Secret", "password").await(name, "password")

	t.Log("a kind that is no longer related loses its copies, and then needs no rights")
	s.offer(s.inOwnGroup(plain))
	password.await(name, gone)
	resource.await("{.status.served.relatedKinds[*].from}", "Backend")
	s.backendCredentials(plain)
	db.remove()
	db.await(name, gone)
}

func TestClusterScopedKindsDoNotCollide(t *testing.T) {
	s := newSyncer(t, "scope: Namespaced", "scope: Cluster")
	// kcp's garbage collector knows one scope for each group and kind, across all workspaces.
	// In the group of the other tests, this kind would make it delete the children of their Databases.
	const group = "cluster.data.example.com"
	offer := strings.NewReplacer(databaseGroup, group, "kind: Secret,", "kind: Secret, namespace: default,")
	s.serve(offer.Replace(syncedDatabases))
	tenant, other := s.tenant("data"), s.tenant("data")
	tenant.secret("password", map[string]string{"value": "first"})
	db := tenant.databaseIn(group, "orders", "size: 1, passwordSecret: password").synced("Reconciled", "")
	other.databaseIn(group, "orders", "size: 2").synced("Reconciled", "")
	copies := s.cluster.list(s.group+"/v1", "Database")
	if len(copies) != 2 || !strings.HasPrefix(copies[0].GetName(), "orders-") {
		t.Fatalf("the copies are %v", copies)
	}

	password := tenant.backendOf("default").object("v1", "Secret", "password")
	password.is("{.data.value}", "Zmlyc3Q=")
	db.remove()
	db.await(name, gone)
	password.is(name, gone)
	if copies = s.cluster.list(s.group+"/v1", "Database"); len(copies) != 1 {
		t.Fatalf("the copies are %v", copies)
	}
	must(t, lacks(copies[0].Object, map[string]any{"spec": map[string]any{"size": int64(2)}}, "the other tenant's copy"))
}

func TestRelatedObjectsFollowTheirSelector(t *testing.T) {
	s := newSyncer(t)
	s.serve(plainSyncedDatabases + `
  related:
  - {apiVersion: v1, kind: Secret, from: Backend, selector: {matchLabels: {database: "${object.metadata.name}"}}}`)
	tenant := s.tenant("data")
	tenant.database("orders", "size: 1").synced("Reconciled", "")
	backend := tenant.backend()
	label := func(secret, database string) {
		backend.object("v1", "Secret", secret).merge("metadata: {labels: {database: %s}}", database)
	}
	backend.secret("reader", map[string]string{"user": "a"})
	backend.secret("stranger", map[string]string{"user": "b"})

	label("stranger", "another")
	label("reader", "orders")
	reader := tenant.object("v1", "Secret", "reader").await("{.data.user}", "YQ==")
	tenant.object("v1", "Secret", "stranger").is(name, gone)
	label("reader", "another")
	reader.await(name, gone)
}
