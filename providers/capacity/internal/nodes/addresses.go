package nodes

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// A kubelet with --cloud-provider=external leaves the Node's addresses to the cloud controller. Without them, the
// API server cannot reach it for logs or exec.

// providedIPAnnotation is where such a kubelet puts its --node-ip, which is one address or two with a comma.
const providedIPAnnotation = "alpha.kubernetes.io/provided-node-ip"

// desiredAddresses returns the Node's addresses with those from the inventory, and with defaults for missing ones.
func desiredAddresses(node *corev1.Node, spec v1alpha1.InstanceSpec) []corev1.NodeAddress {
	addresses := slices.Clone(node.Status.Addresses)
	addresses = withAddress(addresses, corev1.NodeInternalIP, spec.InternalIP)
	addresses = withAddress(addresses, corev1.NodeExternalIP, spec.ExternalIP)

	if !hasType(addresses, corev1.NodeInternalIP) {
		for provided := range strings.SplitSeq(node.Annotations[providedIPAnnotation], ",") {
			addresses = withAddress(addresses, corev1.NodeInternalIP, provided)
		}
	}
	if !hasType(addresses, corev1.NodeHostName) {
		hostname := cmp.Or(node.Labels[corev1.LabelHostname], node.Name)
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: hostname})
	}
	return addresses
}

func hasType(addresses []corev1.NodeAddress, addressType corev1.NodeAddressType) bool {
	return slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return a.Type == addressType })
}

// withAddress adds an IP address, or replaces the first one of the same type and IP family. It ignores other text.
func withAddress(addresses []corev1.NodeAddress, addressType corev1.NodeAddressType, text string) []corev1.NodeAddress {
	ip, err := netip.ParseAddr(text)
	wanted := corev1.NodeAddress{Type: addressType, Address: text}
	if err != nil || slices.Contains(addresses, wanted) {
		return addresses
	}
	for i, address := range addresses {
		if other, err := netip.ParseAddr(address.Address); err == nil && address.Type == addressType && other.Is4() == ip.Is4() {
			addresses[i] = wanted
			return addresses
		}
	}
	return append(addresses, wanted)
}

// updateAddresses returns the Node as it is afterwards.
func (s *nodeSync) updateAddresses(ctx context.Context, i *v1alpha1.Instance, node *corev1.Node) (*corev1.Node, error) {
	desired := node.DeepCopy()
	desired.Status.Addresses = desiredAddresses(node, i.Spec)
	if slices.Equal(desired.Status.Addresses, node.Status.Addresses) {
		return node, nil
	}
	err := s.client.Status().Patch(ctx, desired, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))

	// Credentials from before Bindery set addresses lack the permission. They keep working, unless the inventory has addresses.
	if apierrors.IsForbidden(err) && i.Spec.InternalIP == "" && i.Spec.ExternalIP == "" {
		if !isAdopted(node, nodeReference(i, s.cluster.Name)) {
			logr.FromContextOrDiscard(ctx).Info("The Node gets no addresses; allow patch on nodes/status", "node", node.Name)
		}
		return node, nil
	}
	return desired, err
}
