package services

import (
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	blueprintsv1alpha1 "github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	syncv1alpha1 "github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/capacity"
	syncprovider "github.com/bindery-kcp/bindery/providers/sync"
)

func TestEveryKindHasASampleThatItsTypeKeepsWhole(t *testing.T) {
	scheme := kruntime.NewScheme()
	must(t, errors.Join(blueprintsv1alpha1.AddToScheme(scheme), capacityv1alpha1.AddToScheme(scheme)))
	must(t, errors.Join(syncv1alpha1.AddToScheme(scheme), tenancyapi.AddToScheme(scheme)))
	files, err := filepath.Glob(storedFolder + "*/*.yaml")
	must(t, err)
	sampled := map[schema.GroupVersionKind]bool{}
	for _, path := range files {
		for _, sample := range samples(t, path) {
			if typed, err := scheme.New(sample.GroupVersionKind()); err == nil {
				var again unstructured.Unstructured
				recode(t, sample.Object, typed)
				recode(t, typed, &again)
				must(t, lacks(again.Object, sample.Object, path+": "+sample.GetKind()))
				sampled[sample.GroupVersionKind()] = true
			}
		}
	}
	for kind, goType := range scheme.AllKnownTypes() {
		if reflect.PointerTo(goType).Implements(reflect.TypeFor[client.Object]()) && !sampled[kind] {
			t.Errorf("%s has no sample in %s", kind, storedFolder)
		}
	}
}

const objectUID = "{.metadata.uid}"

func TestStoredBlueprintIsServed(t *testing.T) {
	o := blueprintOperator(t)
	var r restore
	r.file(o.place, "blueprint/provider.yaml")
	_, stop := o.start(nil)
	o.object("apis.kcp.io/v1alpha1", "APIExport", "greetings").await(name, "greetings")
	tenant := o.tenant("greetings")
	stop()
	r = append(r, "root:tenant", tenant.Path.String())
	r.file(tenant, "blueprint/tenant.yaml", client.FieldOwner("bindery/blueprint.greetings"))
	greeting, card := tenant.object("demo.example.com/v1", "Greeting", "pinned"), tenant.object("v1", "ConfigMap", "pinned")
	before := card.get(objectUID)

	o.start(nil)
	greeting.merge("spec: {who: again}")
	// Only the revision has this text.
	card.await("{.data.text} "+objectUID, "Hello, again "+before)
	greeting.merge("spec: {lifecycle: {version: null}}")
	card.await("{.data} "+objectUID, `\{"text":"Welcome, again"\} `+before)
	greeting.remove()
	greeting.await(name, gone)
	card.await(name, gone)
}

func TestStoredRolloutGoesOn(t *testing.T) {
	o := blueprintOperator(t)
	o.backends = []string{"sample"}
	var r restore
	r.file(o.place, "blueprint/rollout.yaml")
	b := o.object(blueprintsv1alpha1.GroupVersion.String(), "Blueprint", "signs")
	const rolloutID = "{.status.rollout.id}"
	before := b.get(rolloutID)

	o.start(nil)
	o.object("apis.kcp.io/v1alpha1", "APIExport", "signs").await(name, "signs")
	tenant := o.tenant("signs")
	tenant.apply("---\n{apiVersion: stored.example.com/v1, kind: Sign, metadata: {name: mine}, spec: {}}").says("Reconciled", "")
	card := tenant.backend().object("v1", "ConfigMap", "mine")
	card.is("{.data.text}", "old red")
	b.is(phase, "Paused")

	o.command(0, "rollout resume signs")
	b.await(phase, "AwaitingApproval")
	o.command(0, "rollout approve signs")
	card.await("{.data.text}", "new red")
	b.await(phase+" "+rolloutID, "Complete "+before)
}

func TestStoredSyncedResourceIsServed(t *testing.T) {
	t.Parallel()
	o := newOperator(t, syncprovider.Provider)
	o.backends = []string{"sample"}
	placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)}).apply(file(t, "../../providers/sync/sample-crd.yaml"))
	var r restore
	r.file(o.place, "sync/provider.yaml")
	resource := o.object(syncv1alpha1.GroupVersion.String(), "SyncedResource", "backups")
	schemaName := resource.get("{.status.served.schema}")
	_, stop := o.start(nil)
	o.object("apis.kcp.io/v1alpha1", "APIExport", "backups").await(name, "backups")
	o.object("apis.kcp.io/v1alpha1", "APIResourceSchema", schemaName).is(name, schemaName)
	tenant := o.tenant("backups")
	stop()
	r.file(tenant, "sync/tenant.yaml")

	o.start(nil)
	copied := tenant.backend().object("operator.example.com/v1", "Backup", "nightly").await("{.spec.bucket}", "backups-"+tenant.Cluster.String())
	backup := tenant.object("storage.example.com/v1", "Backup", "nightly")
	backup.remove()
	backup.await(name, gone)
	copied.is(name, gone)
}

func TestStoredLedgerIsServed(t *testing.T) {
	t.Parallel()
	s := &seller{operator: newOperator(t, capacity.Provider), file: filepath.Join(t.TempDir(), "inventory.yaml")}
	s.small = s.object(capacityAPI, "Offering", "small")
	s.stock(machines(5)...)
	tenant, g := s.buyer(), gatewayOf(s)
	r := restore{"root:tenant", tenant.Path.String()}
	r.file(tenant, "capacity/tenant.yaml")
	r.file(s.place, "capacity/provider.yaml")
	mine := tenant.object(capacityAPI, "Reservation", "mine")
	const terms = objectUID + "{.spec}"
	before := mine.contract().get(terms)
	sale := s.object(capacityAPI, "Transaction", mine.contract().get("{.spec.transaction}"))
	sale.refuses("buyer: {cluster: other}", "id: other", "seller: other", "offering: other", "offering: null", "count: 3", "count: null", "nonce: other", "purchase: null")

	g.open()
	tenant.reserve("next", "count: 2, purchase: true").phase("Purchased").contract().await(instanceIDs, "m-4 m-5")
	g.awaitAnswer("north", "Purchase", `{"id": "Order/1"}`, "200 ", `"m-3"`)
	mine.contract().merge("spec: {instances: null}")
	kcptest.Eventually(t, func() error { return lacks(mine.contract().get(terms), before, "the contract") })
	mine.remove()
	mine.await(name, gone)
	s.awaitFree(2)
}

func TestStoredTenantIsServed(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	l.plan.remove()
	parent := l.parent()
	asOwner, _, err := kcpapi.WorkspaceConfig(l.owner, parent.Path.String())
	must(t, err)
	made := placeOf(t, &kcptest.Workspace{Config: asOwner}).apply(
		"---\n{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {name: acme}, spec: {type: {path: root, name: universal}}}").phase("Ready")
	child := &kcptest.Workspace{Cluster: logicalcluster.Name(made.get("{.spec.cluster}"))}
	child.Config, _, err = kcpapi.WorkspaceConfig(parent.Config, child.Cluster.String())
	must(t, err)
	inside := placeOf(t, child)
	r := restore{"root:tenant", parent.Path.String(), "root:provider", l.Path.String()}
	r.file(inside, "tenancy/child.yaml")
	r.file(parent, "tenancy/tenant.yaml")
	r.file(l.place, "tenancy/provider.yaml")
	team := parent.object(tenancyAPI, "Tenant", "acme")
	inside.namespace = "bindery-system"
	account := inside.object("v1", "ServiceAccount", l.record(team).get("{.status.credentials.account}"))
	before := account.get(objectUID)
	l.record(team).refuses("parent: other", "name: other", "nonce: other")

	l.serve()
	// The Secret has no sample, since it has a token.
	parent.object("v1", "Secret", "acme-kubeconfig").await(name, "acme-kubeconfig")
	must(t, use(t, team.kubeconfig(), child.Cluster.String()))
	account.is(objectUID, before)
	team.merge("spec: {revoke: again}")
	account.await(name, gone)
	team.remove()
	team.await(name, gone)
	l.record(team).await("{.status.state} {.status.cluster}", "Retained "+child.Cluster.String())
}
