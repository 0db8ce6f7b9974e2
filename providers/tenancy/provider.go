// Package tenancy gives a team a ready workspace and a kubeconfig for one object, and keeps them so.
package tenancy

import (
	_ "embed"
	"slices"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// samplePlan is that of "dev", and the default for --default-tenants.
const samplePlan = "standard"

//go:embed tour.sh
var tour string

var workspaceVerbs = []string{"get", "create", "delete"}

// Provider returns the service, for cli.Main.
func Provider() provider.Provider {
	o, group := defaultOptions(), []string{v1alpha1.GroupVersion.Group}
	return provider.Provider{
		Name:        "tenancy",
		Exports:     []publish.Export{{Name: v1alpha1.Export, CRDs: publish.MustReadCRDs(v1alpha1.CRDs, "Tenant"), Claims: []publish.Claim{{Resource: "secrets"}}}},
		CRDs:        publish.MustReadCRDs(v1alpha1.CRDs, "Plan", "WorkspaceRecord"),
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC: slices.Concat(provider.EventRules(), []rbacv1.PolicyRule{
			{APIGroups: group, Resources: []string{"plans"}, Verbs: []string{"list", "watch"}},
			{APIGroups: group, Resources: []string{"workspacerecords"}, Verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
		}),
		NamespaceRBAC: provider.RecordRules(),
		ParentRBAC: []rbacv1.PolicyRule{
			{APIGroups: []string{tenancyv1alpha1.SchemeGroupVersion.Group}, Resources: []string{"workspaces"}, Verbs: workspaceVerbs},
			// This one is for --default-tenants.
			{APIGroups: group, Resources: []string{"tenants"}, Verbs: []string{"create"}},
		},
		Flags: o.addFlags, CheckFlags: o.check, Setup: o.setup,
		Checks:  []provider.Check{{Name: "each parent lets workspaces be made", Run: o.checkParents}},
		Samples: provider.Samples{Tenants: sampleTenants, Tour: tour},
	}
}

func sampleTenants(wanted provider.SampleTenants) (inProvider, inParent []client.Object) {
	plan := &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Name: samplePlan}}
	for _, export := range wanted.Exports {
		plan.Spec.Bindings = append(plan.Spec.Bindings, v1alpha1.Binding{Path: wanted.ProviderPath, Export: export, AcceptClaims: true})
	}
	for _, name := range wanted.Names {
		inParent = append(inParent, &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenantSpec{Plan: samplePlan}})
	}
	return []client.Object{plan}, inParent
}
