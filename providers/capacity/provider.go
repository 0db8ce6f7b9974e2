// Package capacity is the built-in provider that rents out a limited stock, such as machines, to tenants and to
// other installations.
//
// This package has the provider's declaration, its flags and the "bindery capacity" command, and connects the
// packages under internal. Start reading those at internal/ledger, on which all others build.
package capacity

import (
	_ "embed"
	"slices"
	"time"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

//go:embed sample-inventory.yaml
var sampleInventory []byte

//go:embed tour.sh
var tour string

// Provider returns the capacity provider, to be passed to cli.Main.
func Provider() provider.Provider {
	o := defaultOptions()
	tenantCRDs := publish.MustReadCRDs(v1alpha1.CRDs, "Contract", "Discovery", "Reservation")
	providerCRDs := publish.MustReadCRDs(v1alpha1.CRDs,
		"Instance", "Inventory", "Offering", "Peer", "TenantCluster", "Transaction")
	readSecrets := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}

	return provider.Provider{
		Name:          "capacity",
		Exports:       []publish.Export{{Name: v1alpha1.Export, CRDs: tenantCRDs}},
		CRDs:          providerCRDs,
		AddToScheme:   []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC:          slices.Concat(provider.EventRules(), capacityRules()),
		NamespaceRBAC: append(provider.RecordRules(), readSecrets),
		Flags:         o.addFlags,
		CheckFlags:    o.validate,
		Setup:         o.setup,
		Checks:        []provider.Check{{Name: "the inventory is applied", Run: checkInventory}},
		Commands:      func() []*cobra.Command { return []*cobra.Command{newCommand()} },
		Pages:         []provider.Page{{Name: "capacity", Title: "Capacity", Read: readPage}},
		Samples:       samples(),
	}
}

// capacityRules are the RBAC rules for the provider's own kinds in the provider workspace.
func capacityRules() []rbacv1.PolicyRule {
	group := []string{v1alpha1.GroupVersion.Group}
	return []rbacv1.PolicyRule{
		{
			APIGroups: group,
			Resources: []string{"instances", "transactions", "inventories"},
			Verbs:     []string{"get", "list", "watch", "create", "update", "delete"},
		},
		{
			APIGroups: group,
			Resources: []string{"offerings", "peers", "tenantclusters"},
			Verbs:     []string{"get", "list", "watch"},
		},
		{
			APIGroups: group,
			Resources: []string{"offerings/status", "peers/status", "tenantclusters/status", "inventories/status"},
			Verbs:     []string{"patch"},
		},
	}
}

// samples are what "bindery dev" creates: two Offerings, their stock, and a Discovery in each sample tenant.
func samples() provider.Samples {
	return provider.Samples{
		InProvider: []client.Object{
			sampleOffering("small", "1.20", map[string]v1alpha1.Quantity{"cpu": "8", "memory": "32Gi"}),
			sampleOffering("gpu", "9.50", map[string]v1alpha1.Quantity{"cpu": "32", "memory": "256Gi", "gpu": "4"}),
		},
		Files:    map[string][]byte{inventoryFlag: sampleInventory},
		InTenant: []client.Object{&v1alpha1.Discovery{ObjectMeta: metav1.ObjectMeta{Name: "everything"}}},
		Tour:     tour,
	}
}

func sampleOffering(name, amount string, resources map[string]v1alpha1.Quantity) *v1alpha1.Offering {
	return &v1alpha1.Offering{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"region": "eu"}},
		Spec: v1alpha1.OfferingSpec{
			Resources: resources,
			Price:     v1alpha1.Price{Amount: amount, Currency: "EUR", Period: metav1.Duration{Duration: time.Hour}},
			Term:      metav1.Duration{Duration: 720 * time.Hour},
		},
	}
}
