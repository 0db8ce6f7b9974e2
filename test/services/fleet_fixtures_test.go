package services

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// shops returns a Blueprint whose instances have a Deployment with the version as its image, and more lines of its spec.
func shops(version string, more ...string) string {
	return fmt.Sprintf(`
apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata: {name: shops}
spec:
  version: %s
  api:
    group: fleet.example.com
    version: v1
    kind: Shop
    schema: {type: object, properties: {region: {type: string, default: eu}}}
  resources:
  - id: web
    target: Backend
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: "${schema.metadata.name}"}
      spec:
        replicas: 1
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "shop:%[1]s"}]}
  %s
`, version, strings.Join(more, "\n  "))
}

const (
	byRegion = `placement: {selector: {matchLabels: {region: "${schema.spec.region}"}}}`
	image    = "{.spec.template.spec.containers[0].image}"
)

func (p *place) shop(name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: fleet.example.com/v1, kind: Shop, metadata: {name: %s}, spec: {%s}}", name, spec))
}

// in returns the same workspace with another namespace, which it creates.
func (p *place) in(namespace string) *place {
	p.t.Helper()
	must(p.t, client.IgnoreAlreadyExists(p.client.Create(p.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	other := *p
	other.namespace = namespace
	return &other
}

// counterpartIn returns the namespace that stands for p in a backend.
func (p *place) counterpartIn(backend *rest.Config) *place {
	p.t.Helper()
	cluster := placeOf(p.t, &kcptest.Workspace{Config: backend})
	kcptest.Eventually(p.t, func() error {
		var all corev1.NamespaceList
		err := cluster.client.List(p.t.Context(), &all)
		for _, namespace := range all.Items {
			notes := namespace.Annotations
			if notes["bindery.dev/namespace"] == p.namespace && strings.Contains(notes["bindery.dev/tenant"], p.Cluster.String()) {
				cluster.namespace = namespace.Name
				return nil
			}
		}
		return errors.Join(errors.New("the backend has no such namespace"), err)
	})
	return cluster
}

// deploymentIn returns a handle on a Shop's child, once its namespace is in the backend.
func (o object) deploymentIn(backend *rest.Config) object {
	o.t.Helper()
	return o.counterpartIn(backend).object("apps/v1", "Deployment", o.GetName())
}

// A backendsFile is a file for --backends-file.
type backendsFile struct {
	t    *testing.T
	path string
}

func newBackendsFile(t *testing.T, entries ...string) backendsFile {
	f := backendsFile{t, filepath.Join(t.TempDir(), "backends.yaml")}
	f.write(entries...)
	return f
}

func (f backendsFile) write(entries ...string) {
	must(f.t, os.WriteFile(f.path+".new", []byte("backends: ["+strings.Join(entries, ", ")+"]"), 0o600))
	must(f.t, os.Rename(f.path+".new", f.path))
}

func backendEntry(t *testing.T, name string, cfg *rest.Config, more string) string {
	return fmt.Sprintf("{name: %s, kubeconfig: %s, %s}", name, kcptest.Kubeconfig(t, cfg), more)
}

func (o *operator) command(code int, line string, parts ...string) {
	o.t.Helper()
	must(o.t, program.RunAs(o.t, o.Config, strings.Fields(line)...).Is(code, parts...))
}
