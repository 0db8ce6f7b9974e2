package tenants

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

const kubeconfigKey = "kubeconfig"

// newCredentials has a name that the holder of an earlier token cannot foresee, and so cannot have a token for.
func newCredentials(revoke string) v1alpha1.Credentials {
	return v1alpha1.Credentials{Account: "kubeconfig-" + strings.ToLower(rand.Text()), Revoke: revoke}
}

// ensureAccount leaves one ServiceAccount with rights: that of the record. A revoked token loses its rights
// with the change of the binding, also on a kcp that does not look up whether its ServiceAccount still exists.
func (p *reconciliation) ensureAccount(ctx context.Context) (*corev1.ServiceAccount, error) {
	name := p.record.Status.Credentials.Account
	account, err := p.revokeAllExcept(ctx, name)
	if err != nil {
		return nil, err
	}
	if p.Object.Status.Revoked = p.record.Status.Credentials.Revoke; account != nil {
		return account, nil
	}
	if err := p.ensureNamespace(ctx, accountNamespace, nil); err != nil {
		return nil, err
	}
	account = &corev1.ServiceAccount{ObjectMeta: managed(accountNamespace, name)}
	return account, inside("the ServiceAccount "+name, p.child.Create(ctx, account))
}

// keepAccount revokes all ServiceAccounts but the one of a name, which may be empty. It returns that one if it exists.
func (s *managedWorkspace) revokeAllExcept(ctx context.Context, name string) (kept *corev1.ServiceAccount, _ error) {
	var subjects []rbacv1.Subject
	if name != "" {
		subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: accountNamespace, Name: name}}
	}
	var accounts corev1.ServiceAccountList
	if err := s.child.List(ctx, &accounts, client.InNamespace(accountNamespace)); err != nil {
		return nil, err
	}
	errs := []error{s.grant(ctx, accountBinding, subjects)}
	for _, account := range accounts.Items {
		if account.Name == name {
			kept = &account
		} else if account.Labels[v1alpha1.ManagedLabel] != "" && account.DeletionTimestamp == nil {
			errs = append(errs, inside("the removal of "+account.Name, client.IgnoreNotFound(s.child.Delete(ctx, &account))))
		}
	}
	return kept, cmp.Or(errs...)
}

func (p *reconciliation) secretKey() client.ObjectKey {
	return client.ObjectKey{Namespace: p.SecretNamespace, Name: p.Object.Name + "-kubeconfig"}
}

// ensureKubeconfig issues a token unless the Secret has the last one, and that is young. The caller stores the record.
func (p *reconciliation) ensureKubeconfig(ctx context.Context, account *corev1.ServiceAccount) error {
	server, err := p.server()
	if err != nil {
		return err
	}
	credentials, key := &p.record.Status.Credentials, p.secretKey()
	digest := func(kubeconfig []byte) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(kubeconfig[:len(kubeconfig):len(kubeconfig)], account.UID, server.Server, server.CertificateAuthorityData)))
	}
	intact := false
	// The cache may not have the Secret of a moment ago.
	for i, from := range []client.Reader{p.Client, p.APIReader} {
		secret := &corev1.Secret{}
		if err := from.Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		if secret.UID != "" && i > 0 && !metav1.IsControlledBy(secret, p.Object) && digest(secret.Data[kubeconfigKey]) != credentials.Digest {
			return failedError("SecretTaken", "The kubeconfig goes into the Secret %s, and one of that name is not this Tenant's. Delete it.", key)
		}
		if intact = digest(secret.Data[kubeconfigKey]) == credentials.Digest; intact {
			break
		}
	}
	if !intact || credentials.RenewAt == nil || time.Now().After(credentials.RenewAt.Time) {
		kubeconfig, expires, err := p.issue(ctx, account, server)
		if err != nil {
			return err
		}
		err = p.Apply(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Data: map[string][]byte{kubeconfigKey: kubeconfig}})
		if apierrors.IsNotFound(err) {
			return failedError("NamespaceMissing", "The kubeconfig goes into the namespace %s of this workspace. Create that.", key.Namespace)
		} else if err != nil {
			return err
		}
		// The server may give less time than was asked for.
		credentials.Digest, credentials.ExpiresAt = digest(kubeconfig), &expires
		credentials.RenewAt = new(metav1.NewTime(time.Now().Add(time.Until(expires.Time) / 2)).Rfc3339Copy())
	}
	p.next = min(p.next, max(time.Until(credentials.RenewAt.Time), time.Second))
	p.Object.Status.KubeconfigSecretRef = &v1alpha1.SecretReference{Namespace: key.Namespace, Name: key.Name}
	p.Object.Status.TokenExpiresAt = credentials.ExpiresAt.DeepCopy()
	return nil
}

// server returns the workspace as a kubeconfig names it.
func (p *reconciliation) server() (clientcmdapi.Cluster, error) {
	server, err := p.owner.Server()
	if p.Server != "" {
		server.Server, server.TLSServerName, server.InsecureSkipTLSVerify = strings.TrimRight(p.Server, "/"), "", false
	}
	if p.CAFile != "" {
		server.InsecureSkipTLSVerify = false
		server.CertificateAuthorityData, err = ReadCA(p.CAFile)
	}
	server.Server += logicalcluster.NewPath(p.path()).RequestPath()
	return server, err
}

// ReadAuthority returns only the certificates in a file, so that a key beside them reaches no tenant.
// An empty file stands for the system's authorities.
func ReadCA(name string) ([]byte, error) {
	text, err := os.ReadFile(name)
	if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); err != nil || len(text) == 0 {
		return nil, err
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return cert.EncodeCertificates(certificates...)
}

// issue returns a kubeconfig whose token has been seen to work.
func (p *reconciliation) issue(ctx context.Context, account *corev1.ServiceAccount, server clientcmdapi.Cluster) (kubeconfig []byte, expires metav1.Time, _ error) {
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(p.TokenLifetime.Seconds()))}}
	if err := p.child.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, expires, inside("a token", err)
	}
	err := retryWhileProvisioning(ctx, func() error {
		err := p.owner.Try(ctx, p.record.Status.Cluster, token.Status.Token)
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return provisioningError("IssuingToken", "kcp does not accept the new token yet.")
		}
		return err
	})
	if err != nil {
		return nil, expires, err
	}
	name := p.path()
	kubeconfig, err = clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name, Clusters: map[string]*clientcmdapi.Cluster{name: &server},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	})
	return kubeconfig, token.Status.ExpirationTimestamp, err
}
