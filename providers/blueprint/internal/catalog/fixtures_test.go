package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	tenantConfigMap  = "resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}]"
	backendConfigMap = "resources: [{id: a, target: Backend, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}]"
)

// withChild returns YAML for a spec with one child of a kind of example.com/v1.
func withChild(kind string) string {
	return "resources: [{id: a, template: {apiVersion: example.com/v1, kind: " + kind + ", metadata: {name: a}}}]"
}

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

// checkError fails unless err contains want, or both are empty.
func checkError(t *testing.T, want string, err error) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func reasonOf(err error) string {
	if stalled, ok := errors.AsType[runtime.StalledError](err); ok {
		return stalled.Reason
	}
	if retry, ok := errors.AsType[runtime.RetryError](err); ok {
		return retry.Reason
	}
	if waiting, ok := errors.AsType[runtime.WaitingError](err); ok {
		return waiting.Reason
	}
	return fmt.Sprint(err)
}

// newBlueprint returns version 1.0.0 of a Blueprint for a kind, with the fields of overlay set on top.
func newBlueprint(t *testing.T, kind, overlay string) *v1alpha1.Blueprint {
	t.Helper()
	b := &v1alpha1.Blueprint{ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(kind) + "s"}}
	b.Spec = v1alpha1.BlueprintSpec{Version: "1.0.0", API: v1alpha1.API{Group: "example.com", Version: "v1", Kind: kind}}
	must(t, yaml.UnmarshalStrict([]byte(overlay), &b.Spec))
	return b
}

func compile(t *testing.T, b *v1alpha1.Blueprint) *graph.Graph {
	t.Helper()
	g, err := graph.Compile(b.Name, b.Spec)
	must(t, err)
	return g
}

func revisionOf(t *testing.T, b *v1alpha1.Blueprint) *v1alpha1.BlueprintRevision {
	t.Helper()
	revision, err := newRevision(b)
	must(t, err)
	return revision
}

// inService returns the objects of a Blueprint whose version is in service.
func inService(t *testing.T, b *v1alpha1.Blueprint) []client.Object {
	t.Helper()
	b.Status.Version = b.Spec.Version
	return []client.Object{b, revisionOf(t, b)}
}

// fakeClients has no backends. Its provider workspace serves ConfigMaps, and the cluster-scoped kind Global.
type fakeClients struct{ client.Client }

func (fakeClients) ProviderConfig() *rest.Config               { return nil }
func (f fakeClients) ProviderClient() client.Client            { return f.Client }
func (fakeClients) Namespace() string                          { return "default" }
func (fakeClients) Backends() []string                         { return nil }
func (fakeClients) ReachableBackends(labels.Selector) []string { return nil }
func (fakeClients) BackendClient(string) client.Client         { return nil }

func newFakeClients(t *testing.T, objects ...client.Object) fakeClients {
	t.Helper()
	scheme := kruntime.NewScheme()
	must(t, errors.Join(v1alpha1.AddToScheme(scheme), apisv1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme)))
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, meta.RESTScopeNamespace)
	mapper.Add(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Global"}, meta.RESTScopeRoot)
	return fakeClients{fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(mapper).WithObjects(objects...).Build()}
}
