package capacity

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/command"
)

// checkInventory is the provider's check for "bindery doctor". It fails if the Inventory object is not ready.
// It passes if there is none, which is normal for an installation without an inventory file.
func checkInventory(ctx context.Context, cfg *rest.Config) error {
	c, err := command.NewClient(cfg, v1alpha1.AddToScheme)
	if err != nil {
		return err
	}

	var inventories v1alpha1.InventoryList
	if err := c.List(ctx, &inventories); err != nil {
		return err
	}
	for _, inventory := range inventories.Items {
		ready := meta.FindStatusCondition(inventory.Status.Conditions, "Ready")
		if ready != nil && ready.Status != metav1.ConditionTrue {
			return fmt.Errorf(
				`%s (if "serve" no longer has --capacity-inventory, this is left over: kubectl delete inventory %s)`,
				ready.Message, inventory.Name)
		}
	}
	return nil
}
