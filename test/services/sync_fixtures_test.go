package services

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	syncprovider "github.com/bindery-kcp/bindery/providers/sync"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

const (
	// sourceGroup stands for a test's own group in the texts that it applies.
	sourceGroup       = "operator.example.com"
	databaseGroup     = "data.example.com"
	databaseAPI       = databaseGroup + "/v1"
	operatorFinalizer = "operator.example.com/drop"

	plainSyncedDatabases = `
apiVersion: sync.bindery.dev/v1alpha1
kind: SyncedResource
metadata: {name: databases}
spec:
  export: data
  source: {group: operator.example.com, kind: Database}
  projection: {group: data.example.com}
  hide: [spec.class, status.node]
  set: {spec.class: small}`
	syncedDatabases = plainSyncedDatabases + `
  allowLabels: [team, "bindery.dev/*"]
  related:
  - {apiVersion: v1, kind: Secret, from: Tenant, name: "${object.spec.passwordSecret}"}
  - {apiVersion: v1, kind: Secret, from: Backend, name: "${object.metadata.name}-connection"}
`
)

// A syncer is an operator of the sync service. Its backend has a CRD for Databases, in a group of the test's own.
type syncer struct {
	*operator
	group   string
	cluster *place
	crd     object
}

func newSyncer(t testing.TB, crdEdits ...string) *syncer {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	s := &syncer{
		operator: newOperator(t, syncprovider.Provider),
		group:    strings.ToLower(rand.Text()[:8]) + ".example.com",
		cluster:  placeOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)}),
	}
	s.crd = s.installCRD(file(t, "testdata/databases.yaml", crdEdits...))
	return s
}

func (s *syncer) inOwnGroup(text string) string {
	return strings.ReplaceAll(text, sourceGroup, s.group)
}

func (s *syncer) installCRD(text string) object {
	s.t.Helper()
	return s.cluster.apply(s.inOwnGroup(text)).await("{.status.conditions}", `.*"status":"True","type":"Established".*`)
}

// backendCredentials returns a ServiceAccount's token that has only what "bindery rbac" prints for SyncedResources.
func (s *syncer) backendCredentials(text string) *rest.Config {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "offer.yaml")
	must(s.t, os.WriteFile(path, []byte(s.inOwnGroup(text)), 0o600))
	printed := program.Run(s.t, "rbac", "--backend-for", path, "--role-name", s.group, "--service-account", "default:"+s.group)
	must(s.t, printed.Is(0))
	s.cluster.apply(printed.Stdout)

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: s.group}}
	must(s.t, client.IgnoreAlreadyExists(s.cluster.client.Create(s.t.Context(), account)))
	request := &authenticationv1.TokenRequest{}
	must(s.t, s.cluster.client.SubResource("token").Create(s.t.Context(), account, request))
	cfg := rest.AnonymousClientConfig(s.cluster.Config)
	cfg.BearerToken = request.Status.Token
	return cfg
}

// serve starts the service with the least rights in the backend, and puts a SyncedResource into service.
func (s *syncer) serve(text string) (resource object, stop func()) {
	s.t.Helper()
	s.otherBackends = map[string]*rest.Config{"compute": counted(s.backendCredentials(text), &s.writes)}
	_, stop = s.start(nil)
	return s.offer(s.inOwnGroup(text)), stop
}

func (p *place) database(name, spec string) object {
	p.t.Helper()
	return p.databaseIn(databaseGroup, name, spec)
}

func (p *place) databaseIn(group, name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: %s/v1, kind: Database, metadata: {name: %s}, spec: {%s}}", group, name, spec))
}

// copyOf returns a handle on the backend's copy of a tenant's Database.
func (s *syncer) copyOf(db object) object {
	return db.backend().object(s.group+"/v1", "Database", db.GetName())
}

// conditionField returns the template for a field of a condition.
func conditionField(conditionType, field string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%q)].%s}`, conditionType, field)
}

// synced is like says, for the condition of the sync service.
func (o object) synced(reason, part string) object {
	o.t.Helper()
	var template []string
	for _, field := range []string{"observedGeneration", "reason", "message"} {
		template = append(template, conditionField(v1alpha1.SyncedCondition, field))
	}
	return o.await(strings.Join(template, " "), o.get("{.metadata.generation}")+" "+reason+" .*"+regexp.QuoteMeta(part)+".*")
}

// isReady waits until the operator's condition is true for the current generation.
func (o object) isReady() object {
	o.t.Helper()
	return o.await(conditionField("Ready", "status")+" "+conditionField("Ready", "observedGeneration"), "True "+o.get("{.metadata.generation}"))
}

// runOperator runs a small operator in the backend. For each Database, it adds a finalizer and a user of its own, makes
// a Secret with the connection, and reports that it is ready. It lets go of a deleted Database unless that has the zone "stuck".
func (s *syncer) runOperator() {
	s.t.Helper()
	m, err := manager.New(s.cluster.Config, manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(s.t, err)
	kind := &unstructured.Unstructured{}
	kind.SetGroupVersionKind(schema.GroupVersionKind{Group: s.group, Version: "v1", Kind: "Database"})
	must(s.t, builder.ControllerManagedBy(m).For(kind).Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		db := kind.DeepCopy()
		err := s.cluster.client.Get(ctx, req.NamespacedName, db)
		if err == nil {
			err = operate(ctx, s.cluster.client, db)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	})))

	stopped := make(chan error)
	go func() { stopped <- m.Start(s.t.Context()) }()
	s.t.Cleanup(func() { must(s.t, <-stopped) })
}

func operate(ctx context.Context, c client.Client, db *unstructured.Unstructured) error {
	connection := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: db.GetNamespace(), Name: db.GetName() + "-connection"}}
	if db.GetDeletionTimestamp() != nil {
		if zone, _, _ := unstructured.NestedString(db.Object, "spec", "zone"); zone == "stuck" {
			return nil
		}
		controllerutil.RemoveFinalizer(db, operatorFinalizer)
		return cmp.Or(client.IgnoreNotFound(c.Delete(ctx, connection)), c.Update(ctx, db))
	}
	if controllerutil.AddFinalizer(db, operatorFinalizer) {
		users, _, _ := unstructured.NestedSlice(db.Object, "spec", "users")
		err := unstructured.SetNestedSlice(db.Object, append(users, map[string]any{"name": "monitor"}), "spec", "users")
		return errors.Join(err, c.Update(ctx, db))
	}

	size, _, _ := unstructured.NestedInt64(db.Object, "spec", "size")
	_, err := controllerutil.CreateOrUpdate(ctx, c, connection, func() error {
		connection.Data = map[string][]byte{"size": fmt.Append(nil, size)}
		return nil
	})
	if err != nil {
		return err
	}
	status := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "size": %d, "node": "n1",
		"conditions": [{"type": "Ready", "status": "True", "observedGeneration": %[1]d}]}}`, db.GetGeneration(), size)
	return c.Status().Patch(ctx, db, client.RawPatch(types.MergePatchType, status))
}
