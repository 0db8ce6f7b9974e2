// Package tenancy gives a team a ready workspace and a kubeconfig for one object, and keeps them so.
package tenancy

import (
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

var workspaceVerbs = []string{"get", "create", "delete"}

// Provider returns the service, for cli.Main.
func Provider() provider.Provider {
	o, group := defaultOptions(), []string{v1alpha1.GroupVersion.Group}
	p := provider.Provider{
		Name:        "tenancy",
		Exports:     []publish.Export{{Name: v1alpha1.Export, Claims: []publish.Claim{{Resource: "secrets"}}}},
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC: slices.Concat(provider.RecordRules(), []rbacv1.PolicyRule{
			{APIGroups: group, Resources: []string{"plans"}, Verbs: []string{"list", "watch"}},
			{APIGroups: group, Resources: []string{"workspacerecords"}, Verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
			{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
		}),
		ParentRBAC: []rbacv1.PolicyRule{
			{APIGroups: []string{tenancyv1alpha1.SchemeGroupVersion.Group}, Resources: []string{"workspaces"}, Verbs: workspaceVerbs},
			// This one is for --default-tenants.
			{APIGroups: group, Resources: []string{"tenants"}, Verbs: []string{"create"}},
		},
		Flags: o.addFlags, CheckFlags: o.check, Setup: o.setup,
		Checks:        []provider.Check{{Name: "each parent lets workspaces be made", Run: o.checkParents}},
		SampleTenants: sampleTenants,
	}
	for _, crd := range publish.MustReadCRDs(v1alpha1.CRDs) {
		if crd.Spec.Names.Kind == "Tenant" {
			p.Exports[0].CRDs = append(p.Exports[0].CRDs, crd)
		} else {
			p.CRDs = append(p.CRDs, crd)
		}
	}
	return p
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
