package nodes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// uninitialized is the taint of a kubelet that runs with --cloud-provider=external.
const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

func isUninitialized(t corev1.Taint) bool { return t.Key == uninitialized }

// referenceTo returns the Node that an instance has in a cluster, or would have.
func referenceTo(i *v1alpha1.Instance, cluster string) v1alpha1.NodeReference {
	if i.Status.Node != nil {
		return *i.Status.Node
	}
	return v1alpha1.NodeReference{Cluster: cluster, Name: ledger.NodeName(i), ProviderID: ledger.ProviderID(i.Spec)}
}

// adopted reports whether Bindery has made a Node its own. A provider ID cannot be changed once it is set.
func adopted(node *corev1.Node, ref v1alpha1.NodeReference) bool {
	return node != nil && node.Spec.ProviderID == ref.ProviderID
}

func adoptable(node *corev1.Node, ref v1alpha1.NodeReference) bool {
	if node == nil || node.DeletionTimestamp != nil || node.Spec.ProviderID != "" && node.Spec.ProviderID != ref.ProviderID {
		return false
	}
	// The label is for a Node whose record in the ledger was lost.
	return slices.ContainsFunc(node.Spec.Taints, isUninitialized) || adopted(node, ref) && node.Labels[v1alpha1.ClusterLabel] == ref.Cluster
}

// shaped returns a Node as it should be while its instance is under contract.
func shaped(node *corev1.Node, i *v1alpha1.Instance, ref v1alpha1.NodeReference) *corev1.Node {
	node = node.DeepCopy()
	node.Spec.ProviderID, node.Spec.Taints = ref.ProviderID, slices.DeleteFunc(node.Spec.Taints, isUninitialized)
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelInstanceTypeStable, i.Spec.Offering)
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.ClusterLabel, ref.Cluster)
	// A cordon of somebody else's is neither claimed nor lifted.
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
