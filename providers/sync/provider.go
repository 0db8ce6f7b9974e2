// Package sync is the built-in provider that offers an existing operator's API to tenants.
//
// Each SyncedResource in the provider workspace names a CRD in a backend. Bindery publishes its schema in an APIExport,
// copies the tenants' objects into the backend, and copies their status back. This package has the provider's
// declaration and the "bindery sync" commands. The controllers are in internal/catalog and internal/copier.
package sync

import (
	"cmp"
	"context"
	_ "embed"
	"slices"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/sync/internal/catalog"
	"github.com/bindery-kcp/bindery/runtime"
)

var (
	//go:embed sample.yaml
	sample []byte
	//go:embed sample-crd.yaml
	sampleCRD []byte
	//go:embed tour.sh
	tour string
)

var syncedResourceKind = v1alpha1.GroupVersion.WithKind("SyncedResource")

// Provider returns the sync provider, to be passed to cli.Main.
func Provider() provider.Provider {
	own := rbacv1.PolicyRule{
		APIGroups: []string{v1alpha1.GroupVersion.Group},
		Resources: []string{"syncedresources", "syncedresources/status"},
		Verbs:     []string{"get", "list", "watch", "patch"},
	}
	return provider.Provider{
		Name:          "sync",
		OptIn:         true,
		CRDs:          publish.MustReadCRDs(v1alpha1.CRDs),
		AddToScheme:   []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC:          slices.Concat(provider.ExportRules(), provider.EventRules(), []rbacv1.PolicyRule{own}),
		NamespaceRBAC: provider.RecordRules(),
		BackendRBAC:   backendRules,
		StatusKinds:   []schema.GroupVersionKind{syncedResourceKind},
		Setup:         func(_ context.Context, m *runtime.Manager) error { return catalog.Setup(m) },
		Checks:        []provider.Check{offering.ReadyCheck(syncedResourceKind)},
		Describe:      describe,
		Commands:      func() []*cobra.Command { return []*cobra.Command{newCommand()} },
		Samples:       samples(),
	}
}

func describe(ctx context.Context, reader client.Reader) (provider.Describer, error) {
	var resources v1alpha1.SyncedResourceList
	err := reader.List(ctx, &resources)
	type exportedKind struct{ export, kind string }
	backends := map[exportedKind]string{}
	for _, resource := range resources.Items {
		if served := resource.Status.Served; served != nil && served.Spec.Placement == nil {
			kind := cmp.Or(served.Spec.Projection.Kind, served.Spec.Source.Kind)
			backends[exportedKind{served.Spec.Export, kind}] = served.Spec.Backend
		}
	}
	return func(export string, obj *unstructured.Unstructured) provider.Details {
		return provider.Details{Backend: backends[exportedKind{export, obj.GetKind()}]}
	}, err
}

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sync",
		Short:   "Check and render SyncedResources, and accept a held schema",
		Example: "  bindery sync check certificates.yaml --crd cert-manager.crds.yaml",
	}
	cmd.AddCommand(newCheckCommand(), newRenderCommand(), newAcceptCommand())
	return cmd
}

// samples are what "bindery dev" creates: a CRD in the sample backend, its SyncedResource, and an object in each tenant.
func samples() provider.Samples {
	resource := &v1alpha1.SyncedResource{}
	utilruntime.Must(yaml.UnmarshalStrict(sample, resource))
	crd := &unstructured.Unstructured{}
	utilruntime.Must(yaml.UnmarshalStrict(sampleCRD, crd))
	backup := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "storage.example.com/v1",
		"kind":       "Backup",
		"metadata":   map[string]any{"name": "nightly"},
		"spec":       map[string]any{"schedule": "daily"},
	}}
	return provider.Samples{
		InBackend:  []client.Object{crd},
		InProvider: []client.Object{resource},
		Exports:    []string{resource.Spec.Export},
		InTenant:   []client.Object{backup},
		Tour:       tour,
	}
}
