package services

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

const greeting = "{apiVersion: demo.example.com/v1, kind: Greeting, metadata: {name: hello}}"

func TestGreetingsFromFirstVersionToDeletion(t *testing.T) {
	o := serving(t)
	version := func(v string, edits ...string) string { return file(t, sampleBlueprint, append(edits, "1.0.0", v)...) }
	b := o.offer(version("1.0.0"))
	first, second := o.tenant("greetings"), o.tenant("greetings")
	follower, pinned := first.apply(greeting).says("Reconciled", ""), second.apply(greeting)
	const summary = "{.status.installedVersion} {.status.health} {.status.text}"
	follower.is(summary, "1.0.0 Healthy Hello, world")
	card := first.object("v1", "ConfigMap", "hello")
	card.is("{.data.workspace}", first.Path.String())

	t.Log("a tenant's value is only a value, and drift is repaired")
	pinned.merge(`spec: {who: "${tenant.path}\nx: y", lifecycle: {version: 1.0.0}}`)
	pinned.says("Reconciled", "").is("{.status.text}", "Hello, ${tenant.path}\nx: y")
	pinned.merge(`spec: {who: you}`)
	card.merge("data: {text: drift}")
	card.await("{.data.text}", "Hello, world")

	t.Log("a version cannot be changed, and a breaking one leaves the running one in service")
	o.apply(version("1.0.0", "Hello,", "Hi,")).says("VersionExists", "spec.version")
	o.apply(version("2.0.0", "who", "name")).says("BreakingChange", "spec.who: the field is removed; it affects 2 objects in 2 tenants")
	b.is("{.status.version}", "1.0.0")
	follower.merge("spec: {who: still}")
	card.await("{.data.text}", "Hello, still")

	t.Log("an instance follows the latest version, or pins one")
	worded := []string{"Hello,", "${schema.spec.word},", "        who:", "        word: {type: string, default: Hi}\n        who:"}
	o.offer(version("1.1.0", worded...))
	follower.await(summary, "1.1.0 Healthy Hi, still")
	pinned.is(summary, "1.0.0 Healthy Hello, you")
	follower.merge("spec: {lifecycle: {version: 0.9.0}}")
	follower.says("NoSuchVersion", "1.0.0, 1.1.0")
	follower.merge("spec: {lifecycle: {version: 1.0.0}}")
	follower.says("DowngradeRefused", "forceDowngrade").is(summary, "1.1.0 Healthy Hi, still")
	card.remove()
	card.await("{.data.text}", "Hi, still")
	follower.merge("spec: {lifecycle: {forceDowngrade: true}}")
	follower.await(summary, "1.0.0 Healthy Hello, still")
	o.awaitEvents(first, "Installed", "Healthy", "Upgraded", "DowngradeRefused", "Downgraded")

	var revisions v1alpha1.BlueprintRevisionList
	admin := o.Client(t, v1alpha1.AddToScheme)
	if must(t, admin.List(t.Context(), &revisions)); len(revisions.Items) != 2 {
		t.Fatalf("there are %d revisions", len(revisions.Items))
	}
	if revisions.Items[0].Spec.Definition = "{}"; !apierrors.IsInvalid(admin.Update(t.Context(), &revisions.Items[0])) {
		t.Error("a revision can be changed")
	}

	t.Log("the operator can go back to a version whose schema has less")
	o.offer(version("1.0.0")).is("{.status.version}", "1.0.0")

	t.Log("its deletion waits for the instances, which are still served")
	b.remove()
	b.says("InstancesRemain", "Instances: 2. Tenants: 2.")
	follower.remove()
	b.says("InstancesRemain", "Instances: 1. Tenants: 1.")
	card.is(name, gone)
	pinned.merge("spec: {who: last}")
	pinned.await("{.status.text}", "Hello, last").remove()
	b.await(name, gone)

	t.Log("and it can be offered again")
	o.offer(version("1.0.0", worded...))
	first.apply(greeting).await("{.status.text}", "Hi, world")
}

func TestMistakesAffectNoOtherBlueprint(t *testing.T) {
	o := blueprintOperator(t)
	m, _ := o.start(nil)
	o.Publish(t, publish.Export{Name: "theirs", Claims: []publish.Claim{{Resource: "secrets"}}})
	for name, c := range map[string]struct{ old, new, reason, part string }{
		"syntax": {"${tenant.path}", "${tenant.}", "Invalid", "spec.resources[0].template.data.workspace"},
		"type":   {"${card.data.text}", "${card.dta}", "Invalid", "spec.status.text"},
		"cycle":  {"${tenant.path}", "${card.data.text}", "Invalid", "card needs card"},
		"kind":   {"apiVersion: v1", "apiVersion: nowhere.example.com/v1", "Unavailable", "spec.resources[0].template.kind: the kind ConfigMap of nowhere.example.com/v1 is unknown"},
		"remote": {"Tenant     # or Backend\n    template:\n      apiVersion: v1", "Backend\n    template:\n      apiVersion: nowhere.example.com/v1", "Unavailable", "unknown in the backend compute"},
		"lonely": {"  resources:", "  requires: [{blueprint: greetings}]\n  resources:", "Unavailable", "spec.requires[0].blueprint"},
		"theirs": {"1.0.0", "1.0.0", "ExportTaken", "metadata.name"},
	} {
		o.apply(file(t, sampleBlueprint, "name: greetings", "name: "+name, "demo.", name+".", c.old, c.new)).says(c.reason, c.part)
	}
	o.offer(file(t, sampleBlueprint))
	o.tenant("greetings").apply(greeting).says("Reconciled", "")
	o.object(v1alpha1.GroupVersion.String(), "Blueprint", "lonely").says("Reconciled", "")
	o.apply(file(t, sampleBlueprint, "name: greetings", "name: copy")).says("Unavailable", "spec.api.kind: the Blueprint greetings offers")
	kcptest.Eventually(t, m.Ready)

	theirs := o.object(v1alpha1.GroupVersion.String(), "Blueprint", "theirs")
	theirs.remove()
	theirs.await(name, gone)
	o.object("apis.kcp.io/v1alpha1", "APIExport", "theirs").is("{.spec.latestResourceSchemas}{.spec.permissionClaims[*].resource}", "secrets")
}

func TestInstanceWaitsForWhatItRequires(t *testing.T) {
	o := serving(t)
	greetings := file(t, sampleBlueprint)
	o.offer(greetings)
	o.offer(`
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: letters}
spec:
  version: 1.0.0
  api: {group: demo.example.com, version: v1, kind: Letter}
  requires: [{blueprint: greetings, version: ">=1.1.0 <2.0.0", name: "${schema.metadata.name}", id: opening}]
  resources:
  - id: postscript
    template: {apiVersion: demo.example.com/v1, kind: Greeting, metadata: {name: postscript}, spec: {who: "${opening.status.text}"}}
  status: {text: "${postscript.status.text}"}
`)
	tenant := o.tenant("letters")
	letter := tenant.apply("{apiVersion: demo.example.com/v1, kind: Letter, metadata: {name: hello}}").says("RequirementNotMet", "a binding of that export")
	tenant.Bind(t, &kcptest.Export{Name: "greetings", Provider: o.Workspace})
	tenant.apply(greeting)
	letter.says("RequirementNotMet", `at a version >=1.1.0 <2.0.0, and "hello" has 1.0.0`)
	o.offer(strings.Replace(greetings, "1.0.0", "1.1.0", 1))
	letter.await("{.status.text}", "Hello, Hello, world").says("Reconciled", "")

	tenant.object("demo.example.com/v1", "Greeting", "postscript").is(`{.metadata.annotations.bindery\.dev/keep}`, "true")

	o.apply(file(t, sampleBlueprint, "1.0.0", "1.2.0", "  resources:", "  requires: [{blueprint: letters}]\n  resources:")).says("Unavailable", "greetings needs letters needs greetings")
}

func TestRobotsArePrunedOnlyAfterAWholeRender(t *testing.T) {
	o := serving(t)
	o.offer(file(t, examples+"robots.yaml"))
	tenant := o.tenant("robots")
	robot := tenant.apply(example(t, "Robot")).says("Reconciled", "")
	robot.is("{.status.accounts}", `["ci-test","ci-live"]`)
	live, key := tenant.object("v1", "ServiceAccount", "ci-live"), tenant.object("v1", "Secret", "ci-live-webhook")
	value := key.get("{.data.key}")

	robot.merge("spec: {stages: [test, test]}")
	robot.says("RenderFailed", "two children would be").is("{.status.health}", "Unknown")
	tenant.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: ci-theirs}}")
	robot.merge("spec: {stages: [theirs]}")
	robot.says("NameTaken", "ci-theirs")
	live.is(name, "ci-live")

	t.Log("a generated Secret outlasts its pruning, unless it is marked")
	robot.merge("spec: {stages: [test]}")
	live.await(name, gone)
	robot.merge("spec: {stages: [test, live]}")
	robot.says("Reconciled", "")
	key.is("{.data.key}", value)
	o.offer(file(t, examples+"robots.yaml", "1.0.0", "1.0.1", "    generate:", "    prunable: true\n    generate:"))
	robot.await("{.status.installedVersion}", "1.0.1").merge("spec: {webhookKey: false}")
	key.await(name, gone)
}
