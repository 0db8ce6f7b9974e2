package instance

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// webApp has a ConfigMap in the tenant's workspace, and a Deployment in the backend that does not set its replicas.
const webApp = `
resources:
- id: card
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: card}, data: {who: "${schema.spec.who}"}}
- id: server
  target: Backend
  template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: server}, spec: {paused: false}}
status: {who: "${card.data.who}"}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// reasonOf returns the reason that an outcome gives the Ready condition, or "" for nil.
func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	if stalled, ok := errors.AsType[runtime.StalledError](err); ok {
		return stalled.Reason
	}
	if waiting, ok := errors.AsType[runtime.WaitingError](err); ok {
		return waiting.Reason
	}
	return err.Error()
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(text), obj))
	return obj
}

// newCatalog returns a catalog whose versions all have the fields of overlay. The last version is in service.
func newCatalog(t *testing.T, overlay string, versions ...string) *Catalog {
	t.Helper()
	const api = `api: {group: example.com, version: v1, kind: App, schema: {type: object, properties: {who: {type: string}}}}`
	c := &Catalog{
		ByVersion:     map[string]*graph.Graph{},
		Backends:      map[string]string{},
		ChildKinds:    map[string][]schema.GroupVersionKind{},
		ExternalKinds: map[string][]schema.GroupVersionKind{},
	}
	for _, version := range versions {
		spec := v1alpha1.BlueprintSpec{Version: version}
		must(t, yaml.UnmarshalStrict([]byte(api+"\n"+overlay), &spec))
		g, err := graph.Compile("apps", spec)
		must(t, err)
		c.AddVersion(g, "compute")
		c.Latest = g
	}
	return c
}

// A fixture is one instance, with a fake workspace and a fake backend.
type fixture struct {
	t                  *testing.T
	service            *Service
	instance           *unstructured.Unstructured
	workspace, backend client.Client
}

func newFixture(t *testing.T, catalog *Catalog) *fixture {
	t.Helper()
	service := New(nil)
	service.catalog.Store(catalog)
	instance := parse(t, `
apiVersion: example.com/v1
kind: App
metadata: {namespace: default, name: shop, uid: shop-uid}
spec: {who: me}`)
	return &fixture{t: t, service: service, instance: instance, workspace: fake.NewFakeClient(), backend: fake.NewFakeClient()}
}

func (f *fixture) request() request {
	return request{
		Object:   f.instance,
		Client:   f.workspace,
		Backends: map[string]runtime.Backend{"compute": {Client: f.backend, Namespace: "tenant"}},
	}
}

// reconcile reconciles the instance, and checks the reason of the outcome and the health.
func (f *fixture) reconcile(wantReason string, wantHealth v1alpha1.Health) {
	f.t.Helper()
	_, err := f.service.reconcile(f.t.Context(), f.request())
	checkEqual(f.t, "reason", wantReason, reasonOf(err))
	checkEqual(f.t, "health", wantHealth, f.status().Health)
}

func (f *fixture) status() v1alpha1.InstanceStatus {
	return decode[v1alpha1.InstanceStatus](f.instance, "status")
}

func (f *fixture) setLifecycle(field string, value any) {
	f.t.Helper()
	must(f.t, unstructured.SetNestedField(f.instance.Object, value, "spec", "lifecycle", field))
}

func (f *fixture) deployment() *appsv1.Deployment {
	f.t.Helper()
	deployment := &appsv1.Deployment{}
	must(f.t, f.backend.Get(f.t.Context(), client.ObjectKey{Namespace: "tenant", Name: "server"}, deployment))
	return deployment
}

// finishRollout gives the Deployment the status of a completed rollout.
func (f *fixture) finishRollout() {
	f.t.Helper()
	deployment := f.deployment()
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation,
		Replicas:           1,
		UpdatedReplicas:    1,
		ReadyReplicas:      1,
		AvailableReplicas:  1,
		Conditions:         []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: "True"}},
	}
	must(f.t, f.backend.Status().Update(f.t.Context(), deployment))
}
