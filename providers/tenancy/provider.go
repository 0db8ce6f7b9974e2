// Package tenancy is the built-in provider that gives a team a workspace and a kubeconfig for one Tenant object,
// and repairs both when they drift.
//
// This package has the provider's declaration and its flags. The controllers are in internal/tenants.
package tenancy

import (
	_ "embed"
	"slices"

	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// samplePlan is the Plan that "bindery dev" creates, and the default of --default-tenants-plan.
const samplePlan = "standard"

//go:embed tour.sh
var tour string

// workspaceVerbs are the verbs that the owner needs on Workspaces in each parent.
var workspaceVerbs = []string{"get", "create", "delete"}

// Provider returns the tenancy provider, to be passed to cli.Main.
func Provider() provider.Provider {
	o := defaultOptions()
	export := publish.Export{
		Name:   v1alpha1.Export,
		CRDs:   publish.MustReadCRDs(v1alpha1.CRDs, "Tenant"),
		Claims: []publish.Claim{{Resource: "secrets"}},
	}

	return provider.Provider{
		Name:          "tenancy",
		Exports:       []publish.Export{export},
		CRDs:          publish.MustReadCRDs(v1alpha1.CRDs, "Plan", "WorkspaceRecord"),
		AddToScheme:   []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC:          slices.Concat(provider.EventRules(), tenancyRules()),
		NamespaceRBAC: provider.RecordRules(),
		ParentRBAC:    parentRules(),
		Flags:         o.addFlags,
		CheckFlags:    o.validate,
		Setup:         o.setup,
		Checks: []provider.Check{
			{Name: "permission to create workspaces", Run: o.checkParents},
			{Name: "quotas in Plans", Run: checkQuotas, SkipIfForbidden: true},
		},
		Pages:   []provider.Page{{Name: "teams", Title: "Teams", Read: readPage}},
		Samples: provider.Samples{Tenants: sampleTenants, Tour: tour},
	}
}

// tenancyRules are the RBAC rules for the provider's own kinds in the provider workspace.
func tenancyRules() []rbacv1.PolicyRule {
	group := []string{v1alpha1.GroupVersion.Group}
	return []rbacv1.PolicyRule{
		{
			APIGroups: group,
			Resources: []string{"plans"},
			Verbs:     []string{"list", "watch"},
		},
		{
			APIGroups: group,
			Resources: []string{"workspacerecords"},
			Verbs:     []string{"get", "list", "watch", "create", "update", "delete"},
		},
	}
}

// parentRules are the RBAC rules that each parent grants the owner.
func parentRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{
			APIGroups: []string{tenancyv1alpha1.SchemeGroupVersion.Group},
			Resources: []string{"workspaces"},
			Verbs:     workspaceVerbs,
		},
		{
			// This confirms the parent's path.
			APIGroups: []string{corev1alpha1.SchemeGroupVersion.Group},
			Resources: []string{"logicalclusters"},
			Verbs:     []string{"get"},
		},
		{
			// Only --default-tenants needs this rule.
			APIGroups: []string{v1alpha1.GroupVersion.Group},
			Resources: []string{"tenants"},
			Verbs:     []string{"create"},
		},
	}
}

// sampleTenants returns the objects with which "bindery dev" creates its sample workspaces.
func sampleTenants(wanted provider.SampleTenants) (inProvider, inParent []client.Object) {
	plan := &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Name: samplePlan}}
	for _, export := range wanted.Exports {
		binding := v1alpha1.Binding{Path: wanted.ProviderPath, Export: export, AcceptClaims: true}
		plan.Spec.Bindings = append(plan.Spec.Bindings, binding)
	}

	for _, name := range wanted.Names {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenantSpec{Plan: samplePlan}}
		inParent = append(inParent, tenant)
	}
	return []client.Object{plan}, inParent
}
