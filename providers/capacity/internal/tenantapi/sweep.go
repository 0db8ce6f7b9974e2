package tenantapi

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// openTransactions implements provider.Sweeper.Recorded. For each Transaction of a tenant that is not closed,
// it returns the UID of the Reservation and a function that releases the Transaction.
func (c *Controller) openTransactions(ctx context.Context, sweep provider.Sweep) (provider.Records, error) {
	if err := c.Ledger.WaitForLoad(ctx); err != nil {
		return nil, err
	}
	cluster := sweep.Tenant.Cluster.String()
	transactions := c.Ledger.Transactions.List(ledger.ByBuyer.Key(cluster))

	// No sweep follows the last one, so that one must also find what the ledger's watch has not delivered yet.
	if sweep.Last {
		var live v1alpha1.TransactionList
		if err := c.providerReader.List(ctx, &live, client.MatchingLabels{v1alpha1.BuyerLabel: cluster}); err != nil {
			return nil, err
		}
		for i := range live.Items {
			transactions = append(transactions, &live.Items[i])
		}
	}

	records := provider.Records{}
	for _, t := range transactions {
		if !t.Spec.Closed {
			records[types.UID(t.Spec.ID)] = func(ctx context.Context) error { return c.Ledger.Release(ctx, t) }
		}
	}
	return records, nil
}
