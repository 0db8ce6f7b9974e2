package tenants

import (
	"slices"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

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
