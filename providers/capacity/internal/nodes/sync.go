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
	"github.com/bindery-kcp/bindery/runtime"
)

// A nodeSync brings one cluster's Nodes in line with the ledger, once, based on one live list.
type nodeSync struct {
	ledger  *ledger.Ledger
	cluster *v1alpha1.TenantCluster
	client  client.Client
	// nodes are the listed Nodes, by name.
	nodes map[string]*corev1.Node

	// overLimit counts the Nodes that were not adopted because of maxNodes.
	overLimit int
	// stuckNode names a Node whose deletion is overdue, if there is one.
	stuckNode string
}

// instancesOf returns the instances that a cluster's sync has to look at: first those that have a Node in it,
// and then, sorted by name, those that may get one.
func instancesOf(l *ledger.Ledger, cluster *v1alpha1.TenantCluster) []*v1alpha1.Instance {
	var candidates []*v1alpha1.Instance
	for _, i := range l.Instances.List(ledger.ByWorkspace.Key(cluster.Spec.Workspace)) {
		if isCandidate(l, i) {
			candidates = append(candidates, i)
		}
	}
	slices.SortFunc(candidates, func(a, b *v1alpha1.Instance) int { return cmp.Compare(a.Name, b.Name) })
	return append(l.Instances.List(ledger.ByNodeCluster.Key(cluster.Name)), candidates...)
}

// isCandidate reports whether an instance with a holder may get a Node in one of that holder's clusters. It may if it
// is under contract and has no Node, or if its Node is recorded for a TenantCluster that has been deleted.
func isCandidate(l *ledger.Ledger, i *v1alpha1.Instance) bool {
	if i.Status.Node != nil {
		return l.Clusters.Get(i.Status.Node.Cluster) == nil
	}

	t := l.Transactions.Get(i.Status.Holder.Transaction)
	if t == nil || t.Status.Phase != v1alpha1.PhasePurchased {
		return false
	}
	return !i.Spec.Removed && ledger.Claims(t, i) && ledger.Includes(t, i)
}

// run syncs the Node of each instance, and returns the first error.
// It continues after an error for one Node, but stops once the cluster no longer answers.
func (s *nodeSync) run(ctx context.Context, instances []*v1alpha1.Instance) error {
	var firstErr error
	for _, i := range instances {
		ref := nodeReference(i, s.cluster.Name)
		err := s.syncInstance(ctx, i, ref)
		if err == nil {
			continue
		}
		if firstErr == nil {
			firstErr = fmt.Errorf("the Node %s: %w", ref.Name, err)
		}
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	return firstErr
}

func (s *nodeSync) syncInstance(ctx context.Context, i *v1alpha1.Instance, ref v1alpha1.NodeReference) error {
	if ref.Cluster != s.cluster.Name {
		// Take the Node over from a deleted TenantCluster. This write triggers the next sync, which does the rest.
		ref.Cluster = s.cluster.Name
		return s.recordNode(ctx, i, &ref)
	}

	node := s.nodes[ref.Name]
	if i.Status.Node == nil {
		return s.adopt(ctx, i, node, ref)
	}
	if i.Status.ReleasedAt != nil || i.Spec.Removed {
		return s.deleteNode(ctx, i, node, ref)
	}
	if !isAdopted(node, ref) && !isAdoptable(node, ref) {
		return s.recordNode(ctx, i, nil) // The Node has gone, or somebody else's has taken its name.
	}
	return s.updateNode(ctx, i, node, ref)
}

// adopt records and initializes the Node of an instance that has none yet, if there is one that can be adopted.
func (s *nodeSync) adopt(ctx context.Context, i *v1alpha1.Instance, node *corev1.Node, ref v1alpha1.NodeReference) error {
	if !isAdoptable(node, ref) {
		return nil
	}
	adopted := s.ledger.Instances.Count(ledger.ByNodeCluster.Key(s.cluster.Name))
	if adopted >= int(ptr.Deref(s.cluster.Spec.MaxNodes, 0)) {
		s.overLimit++
		return nil
	}

	// Record the Node first. From then on, the instance is not sold again until a list shows that the Node has gone.
	if err := s.recordNode(ctx, i, &ref); err != nil {
		return err
	}
	return s.updateNode(ctx, i, node, ref)
}

// deleteNode deletes the Node of an instance that was released or removed. Once the Node has gone, it clears the record.
func (s *nodeSync) deleteNode(ctx context.Context, i *v1alpha1.Instance, node *corev1.Node, ref v1alpha1.NodeReference) error {
	if !isAdopted(node, ref) {
		return s.recordNode(ctx, i, nil)
	}
	if node.DeletionTimestamp == nil {
		evidence := runtime.Evidence{Reason: "InstanceReleased", Message: "the ledger says that its instance was released or removed"}
		return runtime.Delete(ctx, s.client, node, evidence)
	}
	if ledger.NodeDeletionOverdue(i) {
		// Choosing by name keeps the condition's message the same from one sync to the next.
		s.stuckNode = max(s.stuckNode, node.Name)
	}
	return nil
}

func (s *nodeSync) updateNode(ctx context.Context, i *v1alpha1.Instance, node *corev1.Node, ref v1alpha1.NodeReference) error {
	// The addresses come first, because Pods are scheduled as soon as the taint is gone.
	node, err := s.updateAddresses(ctx, i, node)
	if err != nil {
		return err
	}
	desired := desiredNode(node, i, ref)
	if equality.Semantic.DeepEqual(desired, node) {
		return nil
	}
	return s.client.Patch(ctx, desired, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
}

// recordNode sets status.node of an Instance. A nil ref clears it.
func (s *nodeSync) recordNode(ctx context.Context, i *v1alpha1.Instance, ref *v1alpha1.NodeReference) error {
	_, err := s.ledger.Instances.Update(ctx, i, func(i *v1alpha1.Instance) { i.Status.Node = ref })
	return err
}
