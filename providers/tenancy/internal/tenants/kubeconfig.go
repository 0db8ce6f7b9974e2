package tenants

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

const (
	// kubeconfigKey is the key of the kubeconfig in its Secret.
	kubeconfigKey = "kubeconfig"
	// kubeconfigLabel is on that Secret, so that the parent's other Secrets need not be watched.
	kubeconfigLabel = "tenancy.bindery.dev/kubeconfig"
)

// secretKey returns the key of the Secret, in the parent, that has the Tenant's kubeconfig.
func (r *reconciliation) secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.SecretNamespace, Name: r.Object.Name + "-kubeconfig"}
}

// kubeconfigDigest returns the value for the record's status.credentials.digest. It also covers what the kubeconfig was
// made from, so that a recreated ServiceAccount, a new server URL or a new CA leads to a new kubeconfig.
// The digest is stored, so the formula must never change.
func kubeconfigDigest(kubeconfig []byte, account *corev1.ServiceAccount, server clientcmdapi.Cluster) string {
	input := fmt.Appendln(slices.Clip(kubeconfig), account.UID, server.Server, server.CertificateAuthorityData)
	return fmt.Sprintf("%x", sha256.Sum256(input))
}

// ensureKubeconfig writes a new kubeconfig, unless the Secret has the last one and that is not due for renewal.
// It changes the record, which the caller must save.
func (r *reconciliation) ensureKubeconfig(ctx context.Context, account *corev1.ServiceAccount) error {
	server, err := r.kubeconfigCluster()
	if err != nil {
		return err
	}
	upToDate, err := r.secretIsUpToDate(ctx, account, server)
	if err != nil {
		return err
	}

	credentials := &r.record.Status.Credentials
	renewalIsDue := credentials.RenewAt == nil || time.Now().After(credentials.RenewAt.Time)
	if !upToDate || renewalIsDue {
		if err := r.renewKubeconfig(ctx, account, server); err != nil {
			return err
		}
	}

	untilRenewal := max(time.Until(credentials.RenewAt.Time), time.Second)
	r.requeueAfter = min(r.requeueAfter, untilRenewal)
	key := r.secretKey()
	r.Object.Status.KubeconfigSecretRef = &v1alpha1.SecretReference{Namespace: key.Namespace, Name: key.Name}
	r.Object.Status.TokenExpiresAt = credentials.ExpiresAt.DeepCopy()
	return nil
}

// secretIsUpToDate reports whether the Secret has the kubeconfig that the record describes.
// It fails if the Secret has other content and belongs to somebody else.
func (r *reconciliation) secretIsUpToDate(
	ctx context.Context, account *corev1.ServiceAccount, server clientcmdapi.Cluster,
) (bool, error) {
	key := r.secretKey()
	matchesRecord := func(secret *corev1.Secret) bool {
		return kubeconfigDigest(secret.Data[kubeconfigKey], account, server) == r.record.Status.Credentials.Digest
	}

	cached := &corev1.Secret{}
	if err := r.Client.Get(ctx, key, cached); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if matchesRecord(cached) {
		return true, r.ensureLabel(ctx, cached)
	}

	// The cache may lack a Secret that was written a moment ago.
	live := &corev1.Secret{}
	if err := r.APIReader.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
		return false, err
	}
	if matchesRecord(live) {
		return true, nil
	}

	exists := live.UID != ""
	if exists && !metav1.IsControlledBy(live, r.Object) {
		return false, failedError("SecretTaken",
			"The kubeconfig goes into the Secret %s, but a Secret of that name does not belong to this Tenant. Delete it.", key)
	}
	return false, nil
}

// ensureLabel puts kubeconfigLabel on the Tenant's Secret if that lacks it. The Secret keeps its kubeconfig.
func (r *reconciliation) ensureLabel(ctx context.Context, secret *corev1.Secret) error {
	if metav1.HasLabel(secret.ObjectMeta, kubeconfigLabel) || !metav1.IsControlledBy(secret, r.Object) {
		return nil
	}
	return r.applySecret(ctx, secret.Data[kubeconfigKey])
}

func (r *reconciliation) applySecret(ctx context.Context, kubeconfig []byte) error {
	key := r.secretKey()
	return r.Apply(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{kubeconfigLabel: "true"}},
		Data:       map[string][]byte{kubeconfigKey: kubeconfig},
	})
}

// renewKubeconfig issues a token, writes the Secret, and describes the new kubeconfig in the record.
func (r *reconciliation) renewKubeconfig(ctx context.Context, account *corev1.ServiceAccount, server clientcmdapi.Cluster) error {
	token, err := r.issueToken(ctx, account, server)
	if err != nil {
		return err
	}
	name := r.path()
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Clusters:       map[string]*clientcmdapi.Cluster{name: &server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	})
	if err != nil {
		return err
	}

	err = r.applySecret(ctx, kubeconfig)
	if apierrors.IsNotFound(err) {
		return failedError("NamespaceMissing",
			"The kubeconfig goes into the namespace %s of this workspace. Create that namespace.", r.SecretNamespace)
	}
	if err != nil {
		return err
	}

	// The renewal is computed from the token's own expiry, because the server may grant less time than was asked for.
	expiresAt := token.ExpirationTimestamp
	halfway := time.Now().Add(time.Until(expiresAt.Time) / 2)
	credentials := &r.record.Status.Credentials
	credentials.Digest = kubeconfigDigest(kubeconfig, account, server)
	credentials.ExpiresAt = &expiresAt
	credentials.RenewAt = new(metav1.NewTime(halfway).Rfc3339Copy())
	return nil
}

// kubeconfigCluster returns the cluster entry of the team's kubeconfig.
// It is the owner's own, except for what the operator's flags replace.
func (r *reconciliation) kubeconfigCluster() (clientcmdapi.Cluster, error) {
	// Server fails only if it cannot read the owner's CA, which does not matter if CAFile replaces that.
	cluster, caErr := r.owner.Server()
	if caErr == nil {
		cluster.CertificateAuthorityData, caErr = onlyCertificates("the owner's CA", cluster.CertificateAuthorityData)
	}
	if r.Server != "" {
		cluster.Server = strings.TrimRight(r.Server, "/")
		cluster.TLSServerName = ""
		cluster.InsecureSkipTLSVerify = false
	}
	if r.CAFile != "" {
		cluster.InsecureSkipTLSVerify = false
		cluster.CertificateAuthorityData, caErr = ReadCA(r.CAFile)
	}
	cluster.Server += logicalcluster.NewPath(r.path()).RequestPath()
	return cluster, caErr
}

// ReadCA returns the certificates in a PEM file, and nothing else that it holds.
func ReadCA(name string) ([]byte, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return onlyCertificates(name, text)
}

// onlyCertificates drops everything but the certificates from PEM text, so that a private key beside them reaches
// no tenant. For an empty text it returns nil, which in a kubeconfig means the system's CAs.
func onlyCertificates(source string, text []byte) ([]byte, error) {
	const byteOrderMark = "\ufeff"
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	if len(text) == 0 {
		return nil, nil
	}

	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return cert.EncodeCertificates(certificates...)
}
