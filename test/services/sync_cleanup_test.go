package services

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

const deletedAt = "{.metadata.deletionTimestamp}"

func TestDeletionsLeaveNothingInTheBackend(t *testing.T) {
	s := newSyncer(t)
	s.runOperator()
	resource, _ := s.serve(syncedDatabases)
	tenant, leaver := s.tenant("data"), s.tenant("data")
	tenant.secret("password", map[string]string{"value": "first"})
	db := tenant.database("orders", "size: 1, zone: stuck, passwordSecret: password").isReady()
	sharer := tenant.database("sharer", "size: 1, passwordSecret: password").isReady().synced("Reconciled", "")
	copied := s.copyOf(db)
	password := copied.object("v1", "Secret", "password")

	t.Log("a deletion waits for the operator, which keeps the related objects until then")
	db.remove()
	db.synced("Finalizing", "waits for the provider's operator")
	copied.await(deletedAt, ".+")
	tenant.object("v1", "Secret", "password").merge("stringData: {value: second}")
	password.await("{.data.value}", "c2Vjb25k")
	copied.merge("spec: {zone: null}")
	db.await(name, gone)
	copied.is(name, gone)
	tenant.object("v1", "Secret", "orders-connection").await(name, gone)

	t.Log("another object takes the shared copy over")
	password.await(`{.metadata.annotations.bindery\.dev/owner}`, ".*sharer.*")

	t.Log("a deleted SyncedResource waits for its objects, and serves them")
	resource.remove()
	resource.says("ObjectsRemain", "Objects: 1")
	left := leaver.database("orders", "size: 1").isReady()

	t.Log("a tenant takes the finalizer off")
	sharer.merge("spec: {zone: stuck}")
	copied = s.copyOf(sharer).await("{.spec.zone}", "stuck")
	sharer.remove()
	sharer.synced("Finalizing", "").merge("metadata: {finalizers: null}")
	copied.merge("spec: {zone: null}")
	copied.await(name, gone)
	password.await(name, gone)

	t.Log("a tenant unbinds")
	copied = s.copyOf(left)
	leaver.object("apis.kcp.io/v1alpha1", "APIBinding", "data").remove()
	copied.await(name, gone)
	copied.object("v1", "Namespace", copied.GetNamespace()).await(deletedAt, ".+")

	resource.await(name, gone)
	tenant.database("late", "size: 1").synced("Retired", "no longer offers")
}

func TestADeletedWorkspaceLeavesNothingInTheBackend(t *testing.T) {
	s := newSyncer(t)
	s.runOperator()
	s.serve(syncedDatabases)
	parent := s.tenant()
	tenant := placeOf(t, parent.Child(t, "team"))
	tenant.Bind(t, &kcptest.Export{Name: "data", Provider: s.Workspace})
	tenant.secret("password", map[string]string{"value": "first"})
	copied := s.copyOf(tenant.database("orders", "size: 1, passwordSecret: password").isReady())

	parent.object("tenancy.kcp.io/v1alpha1", "Workspace", "team").remove()
	copied.await(name, gone)
	copied.object("v1", "Namespace", copied.GetNamespace()).await(deletedAt, ".+")
}

func TestAMissingCRDOrBackendDeletesNothing(t *testing.T) {
	s := newSyncer(t)
	proxy := kcptest.NewProxy(t)
	s.otherBackends = map[string]*rest.Config{"compute": proxy.Config(s.backendCredentials(syncedDatabases))}
	s.start(nil)
	resource := s.offer(s.inOwnGroup(syncedDatabases))
	tenant := s.tenant("data")
	db := tenant.database("orders", "size: 1").synced("Reconciled", "")
	copied := s.copyOf(db)
	copied.secret("orders-connection", map[string]string{"size": "1"})
	connection := tenant.object("v1", "Secret", "orders-connection").await("{.data.size}", "MQ==")
	before := db.get(objectUID) + connection.get(objectUID)

	proxy.Refuse()
	db.merge("spec: {size: 2}")
	db.await(conditionField("sync.bindery.dev/Synced", "status"), "False|Unknown")
	proxy.Heal()
	copied.await("{.spec.size}", "2")
	// Wait for the watch, so that it sees the deletions below. In the next test, it misses them.
	watchIsBack := regexp.MustCompile(`"Watching works now".* kind=Database\.`)
	kcptest.Eventually(t, func() error {
		if !watchIsBack.MatchString(s.logs.String()) {
			return errors.New("the watch on the copies is still down")
		}
		return nil
	})

	s.crd.remove()
	resource.says("Unavailable", "install the operator")
	s.crd.await(name, gone)
	db.synced("BackendUnavailable", "")
	s.installCRD(file(t, "testdata/databases.yaml"))
	resource.says("Reconciled", "")
	copied.await("{.spec.size}", "2")
	db.synced("Reconciled", "")
	must(t, lacks(db.get(objectUID)+connection.get(objectUID), before, "the UIDs"))
}

func TestACRDThatIsDeletedDuringAnOutageIsNoticed(t *testing.T) {
	s := newSyncer(t)
	proxy := kcptest.NewProxy(t)
	s.otherBackends = map[string]*rest.Config{"compute": proxy.Config(s.backendCredentials(syncedDatabases))}
	s.start(nil)
	s.offer(s.inOwnGroup(syncedDatabases))
	tenant := s.tenant("data")
	db := tenant.database("orders", "size: 1").synced("Reconciled", "")
	copied := s.copyOf(db)
	copied.secret("orders-connection", map[string]string{"size": "1"})
	connection := tenant.object("v1", "Secret", "orders-connection").await("{.data.size}", "MQ==")
	before := db.get(objectUID) + connection.get(objectUID)
	unwanted := tenant.database("unwanted", "size: 1").synced("Reconciled", "")

	proxy.Refuse()
	s.crd.remove()
	s.crd.await(name, gone)
	proxy.Heal()
	db.synced("BackendUnavailable", "does not serve this kind")
	unwanted.remove()
	unwanted.await(name, gone)

	s.installCRD(file(t, "testdata/databases.yaml"))
	copied.await("{.spec.size}", "1")
	db.synced("Reconciled", "")
	must(t, lacks(db.get(objectUID)+connection.get(objectUID), before, "the UIDs"))
}

// The process is killed before each of its writes to the tenant and the backend, and again after it, without the answer.
func TestSyncSurvivesAKillAtEachStep(t *testing.T) {
	s := newSyncer(t)
	s.runOperator()
	_, stop := s.serve(syncedDatabases)
	tenant := s.tenant("data")
	stop()
	k := newKillSwitch(t)
	endpoints := k.before(s.credentials)
	args := []string{
		"--backend=compute=" + kcptest.Kubeconfig(t, k.before(s.backendCredentials(syncedDatabases))),
		"--endpoint-kubeconfig=" + kcptest.Kubeconfig(t, endpoints),
		"--endpoint-host=" + strings.TrimPrefix(s.server.URL(), "https://") + "=" + strings.TrimPrefix(endpoints.Host, "https://"),
	}
	k.start(func() *program.Daemon { return s.replica(args...) })
	connection := tenant.object("v1", "Secret", "orders-connection")
	killUntil := func(atLeast int, done func() error) {
		t.Helper()
		if killed := k.killUntil(done); killed < atLeast {
			t.Errorf("there were only %d kills", killed)
		}
	}

	t.Log("create: the finalizer, the namespace, two copies in the backend, the status and the Secret")
	tenant.secret("password", map[string]string{"value": "first"})
	db := tenant.database("orders", "size: 1, passwordSecret: password")
	killUntil(12, func() error {
		return lacks(db.get("{.status.size}")+connection.get("{.data.size}"), "1MQ==", "the sizes")
	})
	copied := s.copyOf(db)
	password := copied.object("v1", "Secret", "password")
	password.is("{.data.value}", "Zmlyc3Q=")

	t.Log("update: the copy, the status and the Secret")
	db.merge("spec: {size: 2}")
	killUntil(5, func() error {
		return lacks(db.get("{.status.size}")+connection.get("{.data.size}"), "2Mg==", "the sizes")
	})

	t.Log("delete: two copies in the backend, and the finalizer")
	db.remove()
	killUntil(5, func() error { return lacks(db.get(name), gone, "the Database") })
	must(t, errors.Join(lacks(copied.get(name), gone, "its copy"), lacks(password.get(name), gone, "the password's copy")))
	connection.await(name, gone)
}
