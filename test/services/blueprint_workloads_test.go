package services

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
)

func TestWebAppThroughItsLife(t *testing.T) {
	o := blueprintOperator(t)
	_, stop := o.start(nil)
	o.offer(file(t, examples+"webapp.yaml", "  config:", "  restarts: {keepSuccessful: 2, keepFailed: 1}\n  config:"))
	tenant, other := o.tenant("webapps"), o.tenant("webapps")
	app, twin := tenant.apply(example(t, "WebApp")), other.apply(example(t, "WebApp"))
	backend := tenant.backend()
	deployment, twins := backend.object("apps/v1", "Deployment", "shop"), other.backend().object("apps/v1", "Deployment", "shop")
	const health, replicas, restarts = "{.status.health}", "{.spec.replicas}", "{range .status.restarts[*]}{.request}={.state} {end}"

	t.Log("health follows the Deployment")
	app.says("Progressing", `Deployment "shop" is not ready`).is("{.status.url}", "http://shop."+backend.namespace+".svc")
	deployment.rollOut()
	app.says("Reconciled", "").is(health+" {.status.available}", "Healthy 2")
	deployment.failRollOut()
	app.says("Degraded", "has failed")
	login := tenant.object("v1", "Secret", "shop-login")
	password := login.get("{.data.password}")
	backend.object("v1", "Secret", "shop").is("{.data.ADMIN_PASSWORD}", password)
	if theirs := other.object("v1", "Secret", "shop-login").await(name, "shop-login").get("{.data.password}"); len(password) != 32 || theirs == password {
		t.Errorf("the passwords are %q and %q", password, theirs)
	}

	t.Log("the configuration reaches every tenant")
	o.object("v1", "ConfigMap", "webapps").merge("data: {memory: 1Gi}")
	for _, d := range []object{deployment, twins} {
		d.await("{..limits.memory}", "1Gi").rollOut()
	}

	t.Log("restarts are kept up to their numbers")
	for _, request := range []string{"a", "b", "c", "d", "e"} {
		app.merge("spec: {lifecycle: {restart: %s}}", request)
		deployment.await(`{.spec.template.metadata.annotations.blueprints\.bindery\.dev/restart}`, request)
		app.await(restarts, request+"=InProgress .*")
		if request < "c" {
			deployment.failRollOut()
		} else {
			deployment.rollOut()
		}
		app.await(restarts, request+"=(Failed|Succeeded) .*")
	}
	app.is(restarts, "e=Succeeded d=Succeeded b=Failed ")

	t.Log("paused, it is left alone")
	app.merge("spec: {replicas: 3, lifecycle: {paused: true}}")
	app.says("Paused", "")
	deployment.is(replicas, "2")
	app.merge("spec: {lifecycle: {paused: false}}")
	deployment.await(replicas, "3").rollOut()
	app.says("Reconciled", "")
	twin.says("Reconciled", "")
	o.awaitEvents(tenant, "Progressing", "Degraded", "Restarting", "RestartFailed", "RestartSucceeded", "Paused")

	t.Log("a restart of the provider recomputes health, and writes nothing else")
	stop()
	twins.failRollOut()
	writes := o.reconcileWrites.Load()
	o.backends = append(o.backends, "another")
	o.start(nil)
	twin.await(health, "Degraded")
	app.merge("status: {health: Unknown, url: forged}")
	app.await(health+" {.status.url}", "Healthy http.*")
	login.is("{.data.password}", password)
	if extra := o.reconcileWrites.Load() - writes; extra > 2 {
		t.Errorf("%d writes, where two statuses would do", extra)
	}

	t.Log("children are deleted in reverse order")
	service := backend.object("v1", "Service", "shop")
	service.merge("metadata: {finalizers: [example.com/slow]}")
	app.remove()
	service.await("{.metadata.deletionTimestamp}", "2.*")
	app.says("Finalizing", "")
	login.is(name, gone)
	deployment.is(name+"{.metadata.deletionTimestamp}", "shop")
	service.merge("metadata: {finalizers: null}")
	app.await(name, gone)
	backend.object("v1", "Secret", "shop").is(name, gone)
	twins.is(name, "shop")
	o.object(v1alpha1.GroupVersion.String(), "Blueprint", "webapps").says("Reconciled", "")
	if plain, _ := base64.StdEncoding.DecodeString(password); strings.Contains(o.logs.String(), string(plain)) || strings.Contains(o.logs.String(), password) {
		t.Error("the password is in the log")
	}
}

func TestDatabaseStopsStartsAndIsUnknownAfterTheLastReplica(t *testing.T) {
	o := blueprintOperator(t)
	_, stopFirst := o.start(&runtime.LeaderElection{})
	o.offer(file(t, examples+"postgres.yaml"))
	standby, stopSecond := o.start(&runtime.LeaderElection{})
	tenant := o.tenant("databases")
	db := tenant.apply(example(t, "Database")).says("Progressing", "service waits for server")
	backend, connection := tenant.backend(), tenant.object("v1", "Secret", "orders-connection")
	server, volume := backend.object("apps/v1", "Deployment", "orders"), backend.object("v1", "PersistentVolumeClaim", "orders")
	connection.is(name, gone)
	volume.merge("status: {phase: Bound}")
	server.rollOut()
	db.says("Reconciled", "").is("{.status.connectionSecret}", "orders-connection")

	t.Log("stopped, it keeps its data; started, it has the replicas that it had")
	db.merge("spec: {lifecycle: {stopped: true}}")
	db.says("Stopped", "").is("{.status.health}", "Stopped")
	server.await(`{.spec.replicas} {.metadata.annotations.blueprints\.bindery\.dev/before-stop}`, "0 1").rollOut()
	server.merge("spec: {replicas: 5}")
	server.await("{.spec.replicas}", "0")
	db.merge("spec: {lifecycle: {stopped: false}}")
	server.await("{.spec.replicas}", "1")
	db.says("Progressing", "")
	connection.is(name, "orders-connection")
	server.rollOut()
	db.says("Reconciled", "")
	o.awaitEvents(tenant, "Stopped", "Started")

	t.Log("a claim on a volume outlasts its pruning")
	o.offer(file(t, examples+"postgres.yaml", "1.0.0", "1.1.0", "  - id: volume\n", "  - id: volume\n    includeWhen: ['${false}']\n"))
	server.await(name, gone)
	db.await("{.status.installedVersion}", "1.1.0")
	volume.is(name+"{.metadata.deletionTimestamp}", "orders")

	t.Log("health turns Unknown only when no replica takes over")
	kcptest.Eventually(t, standby.Ready)
	version := db.says("Reconciled", "").get("{.metadata.resourceVersion}")
	stopFirst()
	db.is("{.metadata.resourceVersion}", version)
	stopSecond()
	db.is(`{.status.health} {.status.conditions[0].status}`, "Unknown Unknown")
	o.start(&runtime.LeaderElection{})
	db.says("Reconciled", "").is("{.status.health}", "Healthy")
}

func TestNoValueMovesAChildOutOfItsNamespace(t *testing.T) {
	o := serving(t)
	o.offer(`
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: notes}
spec:
  version: 1.0.0
  api:
    group: demo.example.com
    version: v1
    kind: Note
    schema: {type: object, properties: {name: {type: string, default: note}, marks: {type: object, default: {}, additionalProperties: {type: string}}}}
  resources:
  - id: note
    target: Backend
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.spec.name}", annotations: "${schema.spec.marks}"}, data: {by: "${tenant.path}"}}
`)
	const note = "{apiVersion: demo.example.com/v1, kind: Note, metadata: {name: %s}}"
	victim, tenant := o.tenant("notes"), o.tenant("notes")
	victim.apply(fmt.Sprintf(note, "n1")).says("Reconciled", "")
	theirs := victim.backend().object("v1", "ConfigMap", "note")
	version, owner := theirs.get("{.metadata.resourceVersion}"), theirs.GetAnnotations()["bindery.dev/owner"]

	mine := tenant.apply(fmt.Sprintf(note, "n1"))
	mine.merge("spec: {name: ../../%s/configmaps/note}", theirs.namespace)
	mine.says("RenderFailed", "valid name")
	mine.merge("spec: {name: Not_A_Name}")
	mine.says("ChildRefused", "metadata.name")
	mine.merge("spec: {name: note, marks: {bindery.dev/owner: %q}}", owner)
	mine.says("Reconciled", "")
	tenant.backend().object("v1", "ConfigMap", "note").is("{.data.by}", tenant.Path.String())
	tenant.apply(fmt.Sprintf(note, "n2")).says("NameTaken", "")
	mine.merge("status: {installedVersion: 0.0.1, namespace: %s}", theirs.namespace)
	mine.remove()
	mine.await(name, gone)
	theirs.is("{.metadata.resourceVersion}", version)
}
