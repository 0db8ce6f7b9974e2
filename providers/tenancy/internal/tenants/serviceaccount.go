package tenants

import (
	"context"
	"crypto/rand"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// serviceAccountNamespace is the namespace of the kubeconfig's ServiceAccount. Existing workspaces contain it,
// so it must never change.
const serviceAccountNamespace = "bindery-system"

// newCredentials chooses a new ServiceAccount for the kubeconfig. Its name is random, so that a holder of the old
// token cannot create it first and keep access.
func newCredentials(revoke string) v1alpha1.Credentials {
	return v1alpha1.Credentials{Account: "kubeconfig-" + strings.ToLower(rand.Text()), Revoke: revoke}
}

// recordRevocation switches the WorkspaceRecord to a new ServiceAccount if spec.revoke has a new value.
// Clearing spec.revoke revokes nothing. ensureServiceAccount then revokes the old ServiceAccount.
func (r *reconciliation) recordRevocation(ctx context.Context) error {
	revoke := r.Object.Spec.Revoke
	if revoke == "" || revoke == r.record.Status.Credentials.Revoke {
		return nil
	}
	return r.updateRecord(ctx, func(record *v1alpha1.WorkspaceRecord) { record.Status.Credentials = newCredentials(revoke) })
}

// tryToRevoke is a best-effort revocation, for when the workspace is unreadable or not ready. It ignores errors,
// since the caller already has one to report.
func (r *reconciliation) tryToRevoke(ctx context.Context) {
	if !r.canConnectToChild() {
		return
	}
	if err := r.connectToChild(); err != nil {
		return
	}
	_, _ = r.revokeAllExcept(ctx, r.record.Status.Credentials.Account)
}

// ensureServiceAccount returns the ServiceAccount that the record names, after it has revoked all earlier ones.
func (r *reconciliation) ensureServiceAccount(ctx context.Context) (*corev1.ServiceAccount, error) {
	name := r.record.Status.Credentials.Account
	account, err := r.revokeAllExcept(ctx, name)
	if err != nil {
		return nil, err
	}
	r.Object.Status.Revoked = r.record.Status.Credentials.Revoke
	if account != nil {
		return account, nil
	}

	if err := r.ensureNamespace(ctx, serviceAccountNamespace, nil); err != nil {
		return nil, err
	}
	account = &corev1.ServiceAccount{ObjectMeta: managedObjectMeta(serviceAccountNamespace, name)}
	if err := r.child.Create(ctx, account); err != nil {
		return nil, explainRejection("the ServiceAccount "+name, err)
	}
	return account, nil
}

// revokeAllExcept grants the kubeconfig's rights to the named ServiceAccount alone, or to none if name is empty,
// and deletes Bindery's other ServiceAccounts. It returns the named one if that exists.
//
// Updating the ClusterRoleBinding is what revokes a token. Deleting the ServiceAccount is not enough,
// because kcp can be configured not to check whether a token's ServiceAccount still exists.
func (w *managedWorkspace) revokeAllExcept(ctx context.Context, name string) (*corev1.ServiceAccount, error) {
	var subjects []rbacv1.Subject
	if name != "" {
		subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: serviceAccountNamespace, Name: name}}
	}
	errs := []error{w.grantClusterAdmin(ctx, kubeconfigRoleBinding, subjects)}

	var accounts corev1.ServiceAccountList
	if err := w.child.List(ctx, &accounts, client.InNamespace(serviceAccountNamespace)); err != nil {
		return nil, err
	}
	var kept *corev1.ServiceAccount
	for _, account := range accounts.Items {
		if account.Name == name {
			kept = &account
			continue
		}
		if isManaged(&account) && account.DeletionTimestamp == nil {
			evidence := runtime.Evidence{Reason: "Revoked", Message: "the kubeconfig that had its token has been replaced or revoked"}
			err := runtime.Delete(ctx, w.child, &account, evidence)
			errs = append(errs, explainRejection("the removal of "+account.Name, err))
		}
	}
	return kept, firstError(errs...)
}
