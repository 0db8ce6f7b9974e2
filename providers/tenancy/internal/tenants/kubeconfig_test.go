package tenants

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// ownerWithCA is an owner whose kubeconfig has the given PEM text as its CA.
type ownerWithCA struct {
	fakeOwner
	ca []byte
}

func (o ownerWithCA) Server() (clientcmdapi.Cluster, error) {
	return clientcmdapi.Cluster{CertificateAuthorityData: o.ca}, nil
}

func TestAKeyBesideTheOwnersCAReachesNoTeam(t *testing.T) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("kcp.example.com", nil, nil)
	must(t, err)
	r := newFixture(t).reconciliation()
	r.record = &v1alpha1.WorkspaceRecord{}
	r.owner = ownerWithCA{ca: slices.Concat(key, certificates)}

	cluster, err := r.kubeconfigCluster()
	must(t, err)
	checkEqual(t, "the team's CA", string(certificates), string(cluster.CertificateAuthorityData))
}

func TestASecretWithoutTheLabelGetsItAndKeepsItsKubeconfig(t *testing.T) {
	f := newFixture(t)
	f.reconcile("")
	issued := f.kubeconfig()
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: "default", Name: "acme-kubeconfig"}
	must(t, f.parent.Get(t.Context(), key, secret))
	secret.Labels = nil
	must(t, f.parent.Update(t.Context(), secret))

	f.reconcile("")
	must(t, f.parent.Get(t.Context(), key, secret))
	checkEqual(t, "labels", map[string]string{kubeconfigLabel: "true"}, secret.Labels)
	checkEqual(t, "kubeconfig", issued, f.kubeconfig())
}
