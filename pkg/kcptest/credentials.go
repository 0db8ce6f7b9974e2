package kcptest

import (
	"context"
	"fmt"
	"slices"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/internal/rbac"
)

// Credentials returns the least that a manager needs to serve the export, and any
// more rules in the provider workspace, such as a provider's RBAC.
func (e *Export) Credentials(t testing.TB, more ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	return e.Provider.ServiceAccount(t, append(rbac.Serve(e.Name), more...)...)
}

// Credentials returns the least that a manager needs to serve the named
// exports of w, which need not exist yet, or all of them if none is named.
func (w *Workspace) Credentials(t testing.TB, exports ...string) *rest.Config {
	t.Helper()
	return w.ServiceAccount(t, rbac.Serve(exports...)...)
}

// ServiceAccount returns the credentials of a new ServiceAccount in w that has only the given rules.
func (w *Workspace) ServiceAccount(t testing.TB, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	ctx, c := timeoutContext(t), w.Client(t)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: randomName("account"), Namespace: metav1.NamespaceDefault}}
	check(t, kcpclient.Poll(ctx, func(ctx context.Context) error { return c.Create(ctx, account) }))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	check(t, c.SubResource("token").Create(ctx, account, request))
	cfg := rest.AnonymousClientConfig(w.Config)
	cfg.BearerToken = request.Status.Token
	w.grant(t, cfg, account.Name, rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: account.Name, Namespace: account.Namespace}, rules)
	return cfg
}

// User returns a client certificate for a user who may enter w, and has only the given rules
// there. Unlike a ServiceAccount, a user of one name can be given rules in several workspaces.
// The ClusterRole and its binding are named "user-<name>".
func (w *Workspace) User(t testing.TB, name string, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	cfg := rest.AnonymousClientConfig(w.Config)
	var err error
	cfg.CertData, cfg.KeyData, err = launcher.UserCertificate(name)
	check(t, err)
	w.grant(t, cfg, "user-"+name, rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}, append(rbac.Access(), rules...))
	return cfg
}

// grant returns once the rules are in force for the credentials.
func (w *Workspace) grant(t testing.TB, cfg *rest.Config, name string, subject rbacv1.Subject, rules []rbacv1.PolicyRule) {
	t.Helper()
	ctx, c := timeoutContext(t), w.Client(t)
	// This rule is only there to be tried.
	probe := rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}, ResourceNames: []string{name}, Verbs: []string{"get"}}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: append(slices.Clone(rules), probe)}
	check(t, c.Create(ctx, role))
	check(t, c.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Subjects: []rbacv1.Subject{subject},
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
	}))
	own, err := kcpclient.New(cfg, c.Scheme())
	check(t, err)
	check(t, kcpclient.Poll(ctx, func(ctx context.Context) error {
		if err := own.Get(ctx, client.ObjectKeyFromObject(role), role); err != nil {
			return fmt.Errorf("the new credentials do not work: %w", err)
		}
		return nil
	}))
}
