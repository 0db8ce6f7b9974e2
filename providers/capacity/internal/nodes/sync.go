package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A round makes one cluster's Nodes follow the ledger, from one live list.
type nodeSync struct {
	ledger  *ledger.Ledger
	cluster *v1alpha1.TenantCluster
	client  client.Client
	nodes   map[string]*corev1.Node
	// refused counts the Nodes that would be adopted, were it not for maxNodes.
	refused int
	// stuck names a Node whose deletion does not end.
	stuck string
}

// instancesOf returns those that have a Node in a cluster, and then those that may get one, or whose TenantCluster is gone.
func instancesOf(l *ledger.Ledger, cluster *v1alpha1.TenantCluster) []*v1alpha1.Instance {
	candidates := slices.DeleteFunc(l.Instances.List(ledger.Workspace.Of(cluster.Spec.Workspace)), func(i *v1alpha1.Instance) bool {
		if i.Status.Node != nil {
			return l.Clusters.Get(i.Status.Node.Cluster) != nil
		}
		t := l.Transactions.Get(i.Status.Holder.Transaction)
		return i.Spec.Removed || t == nil || t.Status.Phase != v1alpha1.PhasePurchased || !ledger.Claims(t, i) || !ledger.Includes(t, i)
	})
	slices.SortFunc(candidates, func(a, b *v1alpha1.Instance) int { return cmp.Compare(a.Name, b.Name) })
	return append(l.Instances.List(ledger.NodeIn.Of(cluster.Name)), candidates...)
}

// run goes on after a Node that fails, but not after the cluster has stopped answering.
func (r *nodeSync) run(ctx context.Context, instances []*v1alpha1.Instance) (first error) {
	for _, i := range instances {
		ref := referenceTo(i, r.cluster.Name)
		if err := r.follow(ctx, i, ref); err != nil {
			first = cmp.Or(first, fmt.Errorf("the Node %s: %w", ref.Name, err))
			if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
				break
			}
		}
	}
	return first
}

func (r *nodeSync) follow(ctx context.Context, i *v1alpha1.Instance, ref v1alpha1.NodeReference) error {
	node := r.nodes[ref.Name]
	ended := i.Status.ReleasedAt != nil || i.Spec.Removed
	switch {
	case ref.Cluster != r.cluster.Name:
		// This cluster takes the place of one that was deleted. The write brings the next round.
		ref.Cluster = r.cluster.Name
		return r.record(ctx, i, &ref)
	case i.Status.Node == nil:
		if !adoptable(node, ref) {
			return nil
		}
		if r.ledger.Instances.Count(ledger.NodeIn.Of(r.cluster.Name)) >= int(ptr.Deref(r.cluster.Spec.MaxNodes, 0)) {
			r.refused++
			return nil
		}
		// The record comes first: from then on, the instance is not sold again until the Node is seen to be gone.
		if err := r.record(ctx, i, &ref); err != nil {
			return err
		}
	case !adopted(node, ref) && (ended || !adoptable(node, ref)):
		return r.record(ctx, i, nil)
	case ended && node.DeletionTimestamp == nil:
		return client.IgnoreNotFound(r.client.Delete(ctx, node, client.Preconditions{UID: &node.UID}))
	case ended:
		if ledger.NodeDeletionOverdue(i) {
			r.stuck = max(r.stuck, node.Name)
		}
		return nil
	}
	want := shaped(node, i, ref)
	if equality.Semantic.DeepEqual(want, node) {
		return nil
	}
	return r.client.Patch(ctx, want, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
}

func (r *nodeSync) record(ctx context.Context, i *v1alpha1.Instance, ref *v1alpha1.NodeReference) error {
	_, err := r.ledger.Instances.Update(ctx, i, func(i *v1alpha1.Instance) { i.Status.Node = ref })
	return err
}
