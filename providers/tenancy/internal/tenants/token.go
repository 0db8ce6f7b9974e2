package tenants

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// tokenAcceptanceTimeout is how long after its creation kcp may still not know a ServiceAccount.
const tokenAcceptanceTimeout = 15 * time.Second

// issueToken requests a token for a ServiceAccount, and returns it once it has been seen to work.
func (r *reconciliation) issueToken(
	ctx context.Context, account *corev1.ServiceAccount, server clientcmdapi.Cluster,
) (*authenticationv1.TokenRequestStatus, error) {
	tokenRequest := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(r.TokenLifetime.Seconds()))},
	}
	if err := r.child.SubResource("token").Create(ctx, account, tokenRequest); err != nil {
		return nil, explainRejection("a token", err)
	}

	err := retryWhileProvisioning(ctx, func() error { return r.verifyToken(ctx, account, server, tokenRequest.Status.Token) })
	if err != nil {
		return nil, err
	}
	return &tokenRequest.Status, nil
}

// verifyToken tries a token at the owner's server, and at the one for teams if that is another.
func (r *reconciliation) verifyToken(ctx context.Context, account *corev1.ServiceAccount, server clientcmdapi.Cluster, token string) error {
	err := r.owner.VerifyToken(ctx, r.record.Status.Cluster, token)
	if err == nil && r.Server != "" {
		// Bindery need not be able to reach that server, so only its refusal of the token counts.
		if teamsErr := r.owner.VerifyTokenAt(ctx, server, token); apierrors.IsUnauthorized(teamsErr) {
			err = teamsErr
		}
	}

	if apierrors.IsUnauthorized(err) && time.Since(account.CreationTimestamp.Time) > tokenAcceptanceTimeout {
		return failedError("TokenRefused",
			"kcp refuses the token that it has just issued. The provider must use a front proxy that authenticates ServiceAccounts.")
	}
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return provisioningError("IssuingToken", "kcp does not accept the new token yet.")
	}
	return err
}
