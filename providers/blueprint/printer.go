package blueprint

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/external"
)

// A printer is a graph.Applier that prints children as YAML.
type printer struct {
	out io.Writer
	// namespace is that of the instance.
	namespace string
	// objects are those in the files, which an externalRef can read.
	objects []provider.Object
}

// backendNamespaceOf returns a placeholder for the counterpart of one of the tenant's namespaces.
func (p printer) backendNamespaceOf(tenantNamespace string) string {
	if tenantNamespace == "" || tenantNamespace == p.namespace {
		return "backend-namespace"
	}
	return "backend-namespace-" + tenantNamespace
}

func (p printer) print(heading string, obj *unstructured.Unstructured) error {
	text, err := yaml.Marshal(obj)
	fmt.Fprintf(p.out, "---\n# %s\n%s", heading, text)
	return err
}

// printBackendNamespace prints the instance's own namespace in the backend, if the Blueprint describes that.
func (p printer) printBackendNamespace(g *graph.Graph, inputs graph.Inputs) error {
	name := p.backendNamespaceOf(p.namespace)
	rendered, err := g.RenderBackendNamespace(context.Background(), inputs, name)
	if err != nil || g.Spec.BackendNamespace == nil {
		return err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(name)
	namespace.SetLabels(rendered.Labels)
	for _, obj := range slices.Insert(rendered.Objects, 0, namespace) {
		if err := p.print("backendNamespace, in the backend", obj); err != nil {
			return err
		}
	}
	return nil
}

// Read returns the objects in the files that the query selects. An object without a namespace counts as in any.
func (p printer) Read(r *graph.Resource, query external.Query) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, obj := range p.objects {
		isInNamespace := obj.GetNamespace() == "" || obj.GetNamespace() == cmp.Or(query.Namespace, p.namespace)
		if obj.GroupVersionKind() != r.Kind || !isInNamespace || !query.Matches(obj) {
			continue
		}
		stored := obj.DeepCopy()
		if err := moveStringData(stored); err != nil {
			return nil, err
		}
		found = append(found, stored)
	}
	return found, nil
}

// SecretData returns a placeholder for each generated value, so that the output is the same every time.
func (printer) SecretData(r *graph.Resource, _ types.NamespacedName) (map[string][]byte, error) {
	placeholders := map[string][]byte{}
	for key := range r.Generate {
		placeholders[key] = []byte("GENERATED")
	}
	return placeholders, nil
}

// Apply prints a child. It then changes the child as a server would, because later expressions may read it.
func (p printer) Apply(r *graph.Resource, child *unstructured.Unstructured) error {
	location := "tenant's workspace"
	namespace := cmp.Or(child.GetNamespace(), p.namespace)
	if r.InBackend() {
		location = "backend"
		namespace = p.backendNamespaceOf(namespace)
	}
	if r.Scope == v1alpha1.ScopeCluster || r.AllowClusterScoped {
		namespace = ""
	}
	if namespace == "" && r.InBackend() {
		child.SetName(child.GetName() + "-tenant-suffix")
	}
	if child.GetNamespace() != "" {
		child.SetNamespace(namespace)
	}
	if err := p.print(r.ID+", in the "+location, child); err != nil {
		return err
	}

	child.SetNamespace(namespace)
	return moveStringData(child)
}

// moveStringData moves a Secret's stringData into its data.
func moveStringData(secret *unstructured.Unstructured) error {
	stringData, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	for key, value := range stringData {
		encoded := base64.StdEncoding.EncodeToString([]byte(value))
		if err := unstructured.SetNestedField(secret.Object, encoded, "data", key); err != nil {
			return err
		}
	}
	delete(secret.Object, "stringData")
	return nil
}
