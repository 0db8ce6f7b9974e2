package nodes

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

func TestTheAddressesOfANode(t *testing.T) {
	for name, tc := range map[string]struct {
		provided string
		existing []corev1.NodeAddress
		spec     v1alpha1.InstanceSpec
		want     string
	}{
		"nothing is known": {want: "[{Hostname m-1}]"},
		"the kubelet has two addresses": {
			provided: "10.0.0.1,fd00::1",
			want:     "[{InternalIP 10.0.0.1} {InternalIP fd00::1} {Hostname m-1}]",
		},
		"the inventory comes first": {
			provided: "10.0.0.1",
			spec:     v1alpha1.InstanceSpec{InternalIP: "10.0.0.2", ExternalIP: "192.0.2.1"},
			want:     "[{InternalIP 10.0.0.2} {ExternalIP 192.0.2.1} {Hostname m-1}]",
		},
		"a new address replaces only its like": {
			existing: []corev1.NodeAddress{{Type: "InternalIP", Address: "fd00::1"}, {Type: "InternalIP", Address: "10.0.0.1"}},
			spec:     v1alpha1.InstanceSpec{InternalIP: "10.0.0.2"},
			want:     "[{InternalIP fd00::1} {InternalIP 10.0.0.2} {Hostname m-1}]",
		},
	} {
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "m-1", Annotations: map[string]string{providedIPAnnotation: tc.provided}},
			Status:     corev1.NodeStatus{Addresses: tc.existing},
		}
		if got := fmt.Sprint(desiredAddresses(node, tc.spec)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
