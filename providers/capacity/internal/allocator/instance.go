package allocator

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// recover takes an instance from its holder back to the shelf, as far as that is possible now.
func (a *Allocator) recover(ctx context.Context, name string) (again time.Duration, err error) {
	l := a.Ledger
	stored := l.Instances.Get(name)
	if stored == nil {
		return 0, nil
	}
	i := stored.DeepCopy()
	if i.Status.Holder == nil {
		i.Status = v1alpha1.InstanceStatus{}
		for _, t := range l.Transactions.ListUpTo(ledger.Granted.Of(i.Spec.ID), 1) {
			i.Status.Holder = ledger.HolderOf(t)
		}
	} else if i.Status.ReleasedAt == nil {
		err = a.release(ctx, i)
	}
	if node := i.Status.Node; err == nil && i.Status.ReleasedAt != nil && node != nil && l.Clusters.Get(node.Cluster) == nil && len(l.ClustersOf(i.Status.Holder.Buyer)) == 0 {
		// By deleting the TenantCluster and making no other, the operator has said that its Nodes no longer count.
		var cluster *v1alpha1.TenantCluster
		if cluster, err = l.Clusters.GetLive(ctx, node.Cluster); cluster == nil {
			i.Status.Node = nil
		}
	}
	if err != nil {
		return 0, err
	}
	if i.Status.ReleasedAt != nil && i.Status.Node == nil {
		var clean bool
		if clean, again = isClean(i, l.Offerings.Get(i.Spec.Offering), time.Now()); clean {
			i.Status = v1alpha1.InstanceStatus{}
		}
	}
	switch {
	case i.Spec.Removed && i.Status.Holder == nil:
		err = l.Instances.Delete(ctx, stored)
	case !equality.Semantic.DeepEqual(i.Status, stored.Status):
		_, err = l.Instances.Update(ctx, stored, func(to *v1alpha1.Instance) { to.Status = i.Status })
	}
	return again, err
}

// release marks an instance whose holder has abandoned it.
func (a *Allocator) release(ctx context.Context, i *v1alpha1.Instance) (err error) {
	holder := i.Status.Holder
	t := a.Ledger.Transactions.Get(holder.Transaction)
	if t == nil || t.Spec.Nonce != holder.Nonce {
		if t, err = a.Ledger.Transactions.GetLive(ctx, holder.Transaction); err != nil {
			return err
		}
	}
	if ledger.Abandoned(i, t) {
		// Without the record, nobody knows that it was not used.
		i.Status.Used = t == nil || t.Spec.Nonce != holder.Nonce || t.Status.PurchasedAt != nil && ledger.Includes(t, i)
		i.Status.ReleasedAt = new(metav1.NowMicro())
	}
	return nil
}

// isClean reports whether a released instance needs no more cleaning. A mark that is dated in the future counts from then.
func isClean(i *v1alpha1.Instance, offering *v1alpha1.Offering, now time.Time) (clean bool, again time.Duration) {
	switch cleaned := i.Spec.CleanedAt; {
	case !i.Status.Used, offering != nil && !offering.Spec.RequireCleaning, offering == nil && i.Spec.Removed:
		return true, 0
	case cleaned == nil || !cleaned.After(i.Status.ReleasedAt.Time):
		return false, 0
	case cleaned.After(now):
		return false, cleaned.Sub(now)
	}
	return true, 0
}
