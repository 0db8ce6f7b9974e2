package allocator

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// syncInstance moves an instance towards being free, as far as is possible now. The steps are: its holder abandons
// it, it is marked as released, its Node goes, it is cleaned, and its status is cleared.
func (a *Allocator) syncInstance(ctx context.Context, name string) (time.Duration, error) {
	stored := a.Ledger.Instances.Get(name)
	if stored == nil {
		return 0, nil
	}

	i := stored.DeepCopy()
	if err := a.updateHolder(ctx, i); err != nil {
		return 0, err
	}
	if err := a.forgetNodeOfDeletedCluster(ctx, i); err != nil {
		return 0, err
	}

	var requeueAfter time.Duration
	if i.Status.ReleasedAt != nil && i.Status.Node == nil {
		var clean bool
		clean, requeueAfter = isClean(i, a.Ledger.Offerings.Get(i.Spec.Offering), time.Now())
		if clean {
			i.Status = v1alpha1.InstanceStatus{}
		}
	}

	if i.Spec.Removed && i.Status.Holder == nil {
		evidence := runtime.Evidence{Reason: "RemovedFromInventory", Message: "the inventory no longer lists it, and nobody holds it"}
		return requeueAfter, a.Ledger.Instances.Delete(ctx, stored, evidence)
	}
	if equality.Semantic.DeepEqual(i.Status, stored.Status) {
		return requeueAfter, nil
	}
	_, err := a.Ledger.Instances.Update(ctx, stored, func(updated *v1alpha1.Instance) { updated.Status = i.Status })
	return requeueAfter, err
}

// updateHolder restores a holder that the instance has lost, or marks it as released if its holder has abandoned it.
func (a *Allocator) updateHolder(ctx context.Context, i *v1alpha1.Instance) error {
	if i.Status.Holder == nil {
		a.restoreHolder(i)
		return nil
	}
	if i.Status.ReleasedAt != nil {
		return nil
	}
	return a.releaseIfAbandoned(ctx, i)
}

// restoreHolder repairs an Instance that was deleted by hand while it was sold. It comes back from the inventory
// file without a holder, although a Transaction is still committed to it.
func (a *Allocator) restoreHolder(i *v1alpha1.Instance) {
	i.Status = v1alpha1.InstanceStatus{}
	committed := a.Ledger.Transactions.ListUpTo(ledger.CommittedByInstanceID.Key(i.Spec.ID), 1)
	if len(committed) > 0 {
		i.Status.Holder = ledger.HolderOf(committed[0])
	}
}

func (a *Allocator) releaseIfAbandoned(ctx context.Context, i *v1alpha1.Instance) error {
	holder := i.Status.Holder
	t := a.Ledger.Transactions.Get(holder.Transaction)
	if !isTransactionOf(holder, t) {
		// The store may be behind, so only the API server can tell that the Transaction is gone.
		live, err := a.Ledger.Transactions.GetLive(ctx, holder.Transaction)
		if err != nil {
			return err
		}
		t = live
	}
	if !ledger.Abandoned(i, t) {
		return nil
	}

	i.Status.ReleasedAt = new(metav1.NowMicro())
	if isTransactionOf(holder, t) {
		i.Status.Used = t.Status.PurchasedAt != nil && ledger.Includes(t, i)
	} else {
		i.Status.Used = true // Without the Transaction, nothing shows that the instance was only held.
	}
	return nil
}

// isTransactionOf reports whether t is the holder's own Transaction, and not nil or a later one with the same name.
func isTransactionOf(holder *v1alpha1.Holder, t *v1alpha1.Transaction) bool {
	return t != nil && t.Spec.Nonce == holder.Nonce
}

// forgetNodeOfDeletedCluster stops a released instance from waiting for a Node that nobody will delete. An operator
// who deletes a TenantCluster, and creates no other for that tenant, declares that its Nodes no longer matter.
func (a *Allocator) forgetNodeOfDeletedCluster(ctx context.Context, i *v1alpha1.Instance) error {
	node := i.Status.Node
	if i.Status.ReleasedAt == nil || node == nil {
		return nil
	}
	if a.Ledger.Clusters.Get(node.Cluster) != nil || len(a.Ledger.ClustersOf(i.Status.Holder.Buyer)) > 0 {
		return nil
	}

	cluster, err := a.Ledger.Clusters.GetLive(ctx, node.Cluster)
	if err != nil {
		return err
	}
	if cluster == nil {
		i.Status.Node = nil
	}
	return nil
}

// isClean reports whether a released instance needs no more cleaning. offering is nil if that does not exist.
// If spec.cleanedAt is in the future, the instance becomes clean at that time, and requeueAfter says when.
func isClean(i *v1alpha1.Instance, offering *v1alpha1.Offering, now time.Time) (clean bool, requeueAfter time.Duration) {
	if !needsCleaning(i, offering) {
		return true, 0
	}

	cleanedAt := i.Spec.CleanedAt
	if cleanedAt == nil || !cleanedAt.After(i.Status.ReleasedAt.Time) {
		return false, 0
	}
	if cleanedAt.After(now) {
		return false, cleanedAt.Sub(now)
	}
	return true, 0
}

func needsCleaning(i *v1alpha1.Instance, offering *v1alpha1.Offering) bool {
	if !i.Status.Used {
		return false
	}
	if offering == nil {
		// The Offering may come back and require cleaning, unless the instance has been removed as well.
		return !i.Spec.Removed
	}
	return offering.Spec.RequireCleaning
}
