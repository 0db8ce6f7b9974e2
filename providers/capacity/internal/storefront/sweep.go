package storefront

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// sweepPeriod is for a record that one replica wrote just as another took its tenant over.
const sweepPeriod = 5 * time.Minute

func (s *Storefront) join(ctx context.Context, tenant runtime.Tenant, c client.Client) error {
	s.joined.Store(tenant.Cluster, true)
	wake(ctx, s.reservations, runtime.Target{Cluster: tenant.Cluster})
	return s.sweep(ctx, tenant, c)
}

// sweep releases what belonged to Reservations that were deleted, without their finalizer, while nobody watched.
func (s *Storefront) sweep(ctx context.Context, tenant runtime.Tenant, c client.Client) error {
	if err := s.Ledger.Await(ctx); err != nil {
		return err
	}
	missing := slices.DeleteFunc(s.Ledger.Transactions.Under(ledger.BoughtBy.Of(tenant.Cluster.String())), func(t *v1alpha1.Transaction) bool {
		r := &v1alpha1.Reservation{}
		return t.Spec.Closed || c.Get(ctx, client.ObjectKey{Namespace: t.Spec.Namespace, Name: t.Spec.Name}, r) == nil && string(r.UID) == t.Spec.ID
	})
	if len(missing) == 0 {
		return nil
	}
	cluster, err := s.manager.Multicluster().GetCluster(ctx, tenant.ClusterName())
	if err != nil {
		return err
	}
	// Only a list is evidence: a single read also says "not found" if the kind is not served.
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ReservationList"))
	if err := cluster.GetAPIReader().List(ctx, live); err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, r := range live.Items {
		exists[string(r.GetUID())] = true
	}
	for _, t := range missing {
		if !exists[t.Spec.ID] {
			err = errors.Join(err, s.Ledger.Release(ctx, t))
		}
	}
	return err
}

// leave asks the server, since it is not called again.
func (s *Storefront) leave(ctx context.Context, tenant runtime.Tenant) error {
	var all v1alpha1.TransactionList
	err := s.manager.ProviderReader().List(ctx, &all, client.MatchingLabels{v1alpha1.BuyerLabel: tenant.Cluster.String()})
	for i := range all.Items {
		err = errors.Join(err, s.Ledger.Release(ctx, &all.Items[i]))
	}
	if _, back := s.manager.TenantByCluster(tenant.Export, tenant.Cluster); !back {
		s.joined.Delete(tenant.Cluster)
	}
	return err
}
