package tenantapi

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// recorded is for the Sweeper.
func (s *Controller) recorded(ctx context.Context, sweep provider.Sweep) (provider.Records, error) {
	if err := s.Ledger.Await(ctx); err != nil {
		return nil, err
	}
	transactions := s.Ledger.Transactions.List(ledger.BoughtBy.Of(sweep.Tenant.Cluster.String()))
	if sweep.Last {
		var live v1alpha1.TransactionList
		if err := s.provider.List(ctx, &live, client.MatchingLabels{v1alpha1.BuyerLabel: sweep.Tenant.Cluster.String()}); err != nil {
			return nil, err
		}
		for i := range live.Items {
			transactions = append(transactions, &live.Items[i])
		}
	}
	open := provider.Records{}
	for _, t := range transactions {
		if !t.Spec.Closed {
			open[types.UID(t.Spec.ID)] = func(ctx context.Context) error { return s.Ledger.Release(ctx, t) }
		}
	}
	return open, nil
}
