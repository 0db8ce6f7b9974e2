package kcptest

import (
	"context"
	"fmt"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/workspace"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// An Export is a published APIExport.
type Export struct {
	Name string
	// Provider is the workspace that holds it.
	Provider *Workspace
}

// Publish publishes an export in w, or updates it. Warnings go to the test's log.
func (w *Workspace) Publish(t testing.TB, export publish.Export) *Export {
	t.Helper()
	result, err := publish.Apply(patience(t), w.Config, export)
	check(t, err)
	for _, warning := range result.Warnings {
		t.Log(warning)
	}
	return &Export{Name: export.Name, Provider: w}
}

// Tenant makes a workspace that binds the export and accepts its claims.
func (e *Export) Tenant(t testing.TB) *Workspace {
	t.Helper()
	tenant := e.Provider.server.Workspace(t)
	tenant.Bind(t, e)
	return tenant
}

// Bind binds an export in w, accepts its claims, and waits until it can be used.
// The APIBinding is named after the export.
func (w *Workspace) Bind(t testing.TB, e *Export) {
	t.Helper()
	check(t, binding.Bind(patience(t), w.Config, binding.Ref{Path: e.Provider.Path, Name: e.Name}, binding.AcceptAll))
}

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
	ctx, c, name := patience(t), w.Client(t), randomName("account")
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}}
	// The last rule is only there to see when the role has come into force.
	rules = append(rules[:len(rules):len(rules)], rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, ResourceNames: []string{name}, Verbs: []string{"get"}})
	check(t, c.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}))
	check(t, c.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: account.Namespace}},
	}))
	check(t, workspace.Await(ctx, func(ctx context.Context) error { return c.Create(ctx, account) }))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))}}
	check(t, c.SubResource("token").Create(ctx, account, request))

	cfg := rest.AnonymousClientConfig(w.Config)
	cfg.BearerToken = request.Status.Token
	own, err := workspace.NewClient(cfg, c.Scheme())
	check(t, err)
	check(t, workspace.Await(ctx, func(ctx context.Context) error {
		if err := own.Get(ctx, client.ObjectKeyFromObject(account), account); err != nil {
			return fmt.Errorf("the new credentials do not work: %w", err)
		}
		return nil
	}))
	return cfg
}
