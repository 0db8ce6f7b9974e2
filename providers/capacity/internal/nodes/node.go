package nodes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// uninitializedTaint is set by a kubelet that runs with --cloud-provider=external, for a cloud controller to remove.
const uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

func isUninitializedTaint(taint corev1.Taint) bool {
	return taint.Key == uninitializedTaint
}

// nodeReference returns the Node that is recorded for an instance, or else the one that it would get in the cluster.
func nodeReference(i *v1alpha1.Instance, cluster string) v1alpha1.NodeReference {
	if i.Status.Node != nil {
		return *i.Status.Node
	}
	return v1alpha1.NodeReference{Cluster: cluster, Name: ledger.NodeName(i.Spec), ProviderID: ledger.ProviderID(i.Spec)}
}

// isAdopted reports whether a Node exists and has the instance's provider ID, which cannot be changed once it is set.
func isAdopted(node *corev1.Node, ref v1alpha1.NodeReference) bool {
	return node != nil && node.Spec.ProviderID == ref.ProviderID
}

// isAdoptable reports whether a Node may be taken as the instance's. node is nil if it does not exist.
func isAdoptable(node *corev1.Node, ref v1alpha1.NodeReference) bool {
	if node == nil || node.DeletionTimestamp != nil {
		return false
	}
	if node.Spec.ProviderID != "" && node.Spec.ProviderID != ref.ProviderID {
		return false // It belongs to another cloud controller.
	}

	waitsForCloudController := slices.ContainsFunc(node.Spec.Taints, isUninitializedTaint)
	// A Node that was adopted earlier has lost the taint. It is adopted again if the ledger has lost its record.
	wasAdopted := isAdopted(node, ref) && node.Labels[v1alpha1.ClusterLabel] == ref.Cluster
	return waitsForCloudController || wasAdopted
}

// desiredNode returns a copy of a Node as it should be while its instance is under contract.
func desiredNode(node *corev1.Node, i *v1alpha1.Instance, ref v1alpha1.NodeReference) *corev1.Node {
	node = node.DeepCopy()
	node.Spec.ProviderID = ref.ProviderID
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUninitializedTaint)
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelInstanceTypeStable, i.Spec.Offering)
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.ClusterLabel, ref.Cluster)

	// The annotation marks Bindery's own cordon. A Node that somebody else has cordoned is never uncordoned.
	switch {
	case i.Spec.Draining && !node.Spec.Unschedulable:
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.CordonedAnnotation, "true")
	case !i.Spec.Draining && metav1.HasAnnotation(node.ObjectMeta, v1alpha1.CordonedAnnotation):
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.CordonedAnnotation)
	}
	return node
}
