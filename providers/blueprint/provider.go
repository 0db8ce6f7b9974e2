// Package blueprint is the built-in provider that offers applications as services.
//
// Each Blueprint in the provider workspace becomes an APIExport. Tenants bind it and create instances, and Bindery
// installs, upgrades and removes the objects that each instance consists of. This package has the provider's
// declaration and the "bindery blueprint" commands. The controllers are in internal/catalog and internal/instance.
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
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

//go:embed sample.yaml
var sample []byte

//go:embed tour.sh
var tour string

// Provider returns the Blueprint provider, to be passed to cli.Main.
func Provider() provider.Provider {
	return provider.Provider{
		Name:          "blueprint",
		CRDs:          publish.MustReadCRDs(v1alpha1.CRDs),
		AddToScheme:   []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC:          slices.Concat(provider.ExportRules(), provider.EventRules(), blueprintRules()),
		NamespaceRBAC: provider.RecordRules(),
		Setup:         func(_ context.Context, m *runtime.Manager) error { return catalog.Setup(m) },
		Checks: []provider.Check{
			offering.ReadyCheck(v1alpha1.GroupVersion.WithKind("Blueprint")),
			{Name: "no rollout has failed", Run: rolloutCheck, SkipIfForbidden: true},
		},
		Describe: describe,
		Parts:    resourcesOf,
		Pages:    []provider.Page{{Name: "rollouts", Title: "Rollouts", Read: readRollouts}},
		Commands: func() []*cobra.Command { return []*cobra.Command{newCommand(), newRolloutCommand()} },
		Samples:  samples(),
	}
}

// blueprintRules are the RBAC rules for the provider's own kinds, and for the ConfigMaps that spec.config names.
func blueprintRules() []rbacv1.PolicyRule {
	group := []string{v1alpha1.GroupVersion.Group}
	return []rbacv1.PolicyRule{
		{
			APIGroups: group,
			Resources: []string{"blueprints", "blueprints/status"},
			Verbs:     []string{"get", "list", "watch", "patch"},
		},
		{
			APIGroups: group,
			Resources: []string{"blueprintrevisions"},
			Verbs:     []string{"get", "list", "watch", "create", "deletecollection"},
		},
		{
			APIGroups: []string{""},
			Resources: []string{"configmaps"},
			Verbs:     []string{"list", "watch"},
		},
	}
}

// samples are what "bindery dev" creates: one Blueprint, and an instance of it in each sample tenant.
func samples() provider.Samples {
	blueprint := &v1alpha1.Blueprint{}
	utilruntime.Must(yaml.UnmarshalStrict(sample, blueprint))
	instance := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "demo.example.com/v1",
		"kind":       "Greeting",
		"metadata":   map[string]any{"name": "hello"},
	}}
	return provider.Samples{
		InProvider: []client.Object{blueprint},
		Exports:    []string{blueprint.Name},
		InTenant:   []client.Object{instance},
		Tour:       tour,
	}
}
