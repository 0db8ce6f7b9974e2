package capacity

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/inventory"
)

func command() *cobra.Command {
	cmd := &cobra.Command{Use: "capacity", Short: "Try an inventory file without a server", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(&cobra.Command{
		Use:     "check FILE",
		Short:   "Read an inventory file as \"serve\" would, and count its instances",
		Long:    "Read an inventory file as \"serve\" would, and count its instances.\nWhether its offerings exist is not checked.",
		Example: "  bindery capacity check inventory.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			entries, err := inventory.Read(args[0])
			if err != nil {
				return err
			}
			all, draining := map[string]int{}, map[string]int{}
			for _, e := range entries {
				if all[e.Offering]++; e.Draining {
					draining[e.Offering]++
				}
			}
			for _, name := range slices.Sorted(maps.Keys(all)) {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %d, of which %d draining\n", name, all[name], draining[name])
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "In all: %d\n", len(entries))
			return err
		},
	})
	return cmd
}

// checkInventory passes if there is no Inventory, as without a file.
func checkInventory(ctx context.Context, cfg *rest.Config) error {
	scheme := kruntime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	c, err := client.New(cfg, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	var reports v1alpha1.InventoryList
	if err := c.List(ctx, &reports); err != nil {
		return err
	}
	for _, report := range reports.Items {
		if ready := meta.FindStatusCondition(report.Status.Conditions, "Ready"); ready != nil && ready.Status != "True" {
			return fmt.Errorf(`%s (if "serve" no longer has --capacity-inventory, this is left over: kubectl delete inventory %s)`, ready.Message, report.Name)
		}
	}
	return nil
}
