package storefront

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// recorded is for the Sweeper.
func (s *Storefront) recorded(ctx context.Context, tenant runtime.Tenant, last bool) (map[types.UID]func() error, error) {
	if err := s.Ledger.Await(ctx); err != nil {
		return nil, err
	}
	transactions := s.Ledger.Transactions.Under(ledger.BoughtBy.Of(tenant.Cluster.String()))
	if last {
		var live v1alpha1.TransactionList
		if err := s.provider.List(ctx, &live, client.MatchingLabels{v1alpha1.BuyerLabel: tenant.Cluster.String()}); err != nil {
			return nil, err
		}
		for i := range live.Items {
			transactions = append(transactions, &live.Items[i])
		}
	}
	open := map[types.UID]func() error{}
	for _, t := range transactions {
		if !t.Spec.Closed {
			open[types.UID(t.Spec.ID)] = func() error { return s.Ledger.Release(ctx, t) }
		}
	}
	return open, nil
}
