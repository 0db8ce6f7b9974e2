// Package blueprint offers applications as services: each Blueprint in the provider
// workspace becomes an APIExport, whose instances Bindery installs and looks after.
package blueprint

import (
	"context"
	_ "embed"
	"slices"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/catalog"
	"github.com/bindery-kcp/bindery/runtime"
)

//go:embed sample.yaml
var sample []byte

//go:embed tour.sh
var tour string

// Provider returns the service, for cli.Main.
func Provider() provider.Provider {
	group := []string{v1alpha1.GroupVersion.Group}
	greetings, greeting := &v1alpha1.Blueprint{}, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "demo.example.com/v1", "kind": "Greeting", "metadata": map[string]any{"name": "hello"},
	}}
	utilruntime.Must(yaml.UnmarshalStrict(sample, greetings))
	return provider.Provider{
		Name:        "blueprint",
		CRDs:        publish.MustReadCRDs(v1alpha1.CRDs),
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC: slices.Concat(provider.ExportRules(), provider.EventRules(), []rbacv1.PolicyRule{
			{APIGroups: group, Resources: []string{"blueprints", "blueprints/status"}, Verbs: []string{"get", "list", "watch", "patch"}},
			{APIGroups: group, Resources: []string{"blueprintrevisions"}, Verbs: []string{"get", "list", "watch", "create", "deletecollection"}},
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}},
		}),
		NamespaceRBAC: provider.RecordRules(),
		Setup:         func(_ context.Context, m *runtime.Manager) error { return catalog.Setup(m) },
		Commands:      func() []*cobra.Command { return []*cobra.Command{command()} },
		Samples:       provider.Samples{InProvider: []client.Object{greetings}, Exports: []string{greetings.Name}, InTenant: []client.Object{greeting}, Tour: tour},
	}
}
