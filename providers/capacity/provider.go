// Package capacity rents out a limited stock, such as machines, to tenants and to other installations.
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

// Provider returns the service, for cli.Main.
func Provider() provider.Provider {
	o, group := defaultOptions(), []string{v1alpha1.GroupVersion.Group}
	return provider.Provider{
		Name:        "capacity",
		Exports:     []publish.Export{{Name: v1alpha1.Export, CRDs: publish.MustReadCRDs(v1alpha1.CRDs, "Contract", "Discovery", "Reservation")}},
		CRDs:        publish.MustReadCRDs(v1alpha1.CRDs, "Instance", "Inventory", "Offering", "Peer", "TenantCluster", "Transaction"),
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		RBAC: slices.Concat(provider.EventRules(), []rbacv1.PolicyRule{
			{APIGroups: group, Resources: []string{"instances", "transactions", "inventories"}, Verbs: []string{"get", "list", "watch", "create", "update", "delete"}},
			{APIGroups: group, Resources: []string{"offerings", "peers", "tenantclusters"}, Verbs: []string{"get", "list", "watch"}},
			{APIGroups: group, Resources: []string{"offerings/status", "peers/status", "tenantclusters/status", "inventories/status"}, Verbs: []string{"patch"}},
		}),
		NamespaceRBAC: append(provider.RecordRules(), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}}),
		Flags:         o.addFlags,
		CheckFlags:    o.check,
		Setup:         o.setup,
		Checks:        []provider.Check{{Name: "the inventory is in force", Run: checkInventory}},
		Commands:      func() []*cobra.Command { return []*cobra.Command{command()} },
		Samples: provider.Samples{
			InProvider: []client.Object{
				sampleOffering("small", "1.20", map[string]v1alpha1.Quantity{"cpu": "8", "memory": "32Gi"}),
				sampleOffering("gpu", "9.50", map[string]v1alpha1.Quantity{"cpu": "32", "memory": "256Gi", "gpu": "4"}),
			},
			Files:    map[string][]byte{inventoryFlag: sampleInventory},
			InTenant: []client.Object{&v1alpha1.Discovery{ObjectMeta: metav1.ObjectMeta{Name: "everything"}}},
			Tour:     tour,
		},
	}
}

func sampleOffering(name, amount string, resources map[string]v1alpha1.Quantity) *v1alpha1.Offering {
	return &v1alpha1.Offering{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"region": "eu"}}, Spec: v1alpha1.OfferingSpec{
		Resources: resources, Price: v1alpha1.Price{Amount: amount, Currency: "EUR", Period: metav1.Duration{Duration: time.Hour}}, Term: metav1.Duration{Duration: 720 * time.Hour},
	}}
}
