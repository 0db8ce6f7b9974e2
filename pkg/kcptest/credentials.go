package kcptest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
)

const tokenLifetime = 24 * time.Hour

// Credentials returns the credentials of a new ServiceAccount with the least RBAC that a manager needs to
// serve the export. more adds rules in the provider workspace, such as a provider's RBAC.
func (e *Export) Credentials(t testing.TB, more ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	return e.Provider.ServiceAccount(t, append(rbac.Serve(e.Name), more...)...)
}

// Credentials returns the credentials of a new ServiceAccount with the least RBAC that a manager needs to
// serve the named exports of w, or all of them if none is named. The exports need not exist yet.
func (w *Workspace) Credentials(t testing.TB, exports ...string) *rest.Config {
	t.Helper()
	return w.ServiceAccount(t, rbac.Serve(exports...)...)
}

// ServiceAccount returns the credentials of a new ServiceAccount in w that has only the given rules.
func (w *Workspace) ServiceAccount(t testing.TB, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	return w.serviceAccount(t, permissions.Rules{ClusterWide: rules})
}

func (w *Workspace) serviceAccount(t testing.TB, rules permissions.Rules) *rest.Config {
	t.Helper()
	ctx := timeoutContext(t)
	admin := w.Client(t)

	// The create is retried, because a new workspace gets its default namespace a moment later.
	account := &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: randomName("account")},
	}
	must(t, kcpclient.Poll(ctx, func(ctx context.Context) error { return admin.Create(ctx, account) }))

	request := &authenticationv1.TokenRequest{}
	request.Spec.ExpirationSeconds = new(int64(tokenLifetime.Seconds()))
	must(t, admin.SubResource("token").Create(ctx, account, request))

	cfg := rest.AnonymousClientConfig(w.Config)
	cfg.BearerToken = request.Status.Token
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
	w.grant(t, cfg, client.ObjectKey{Name: account.Name}, subject, rules.ClusterWide)
	for namespace, inNamespace := range rules.ByNamespace {
		w.grant(t, cfg, client.ObjectKey{Namespace: namespace, Name: account.Name}, subject, inNamespace)
	}
	return cfg
}

// User returns a client certificate for a user who may access w, and has only the given rules there. Unlike
// a ServiceAccount, one user can be given rules in several workspaces: call User on each with the same name.
// The ClusterRole and its binding are named "user-<name>".
func (w *Workspace) User(t testing.TB, name string, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	certificate, key, err := launcher.UserCertificate(name)
	must(t, err)

	cfg := rest.AnonymousClientConfig(w.Config)
	cfg.CertData = certificate
	cfg.KeyData = key
	subject := rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}
	w.grant(t, cfg, client.ObjectKey{Name: "user-" + name}, subject, append(rbac.Access(), rules...))
	return cfg
}

// grant binds rules to a subject, and waits until the authorizer applies them to the subject's credentials in cfg.
// A role without a namespace is a ClusterRole.
func (w *Workspace) grant(t testing.TB, cfg *rest.Config, roleKey client.ObjectKey, subject rbacv1.Subject, rules []rbacv1.PolicyRule) {
	t.Helper()
	ctx := timeoutContext(t)
	admin := w.Client(t)

	role, roleBinding := newRole(roleKey, subject, rules)
	must(t, admin.Create(ctx, role))
	must(t, admin.Create(ctx, roleBinding))

	asSubject, err := kcpclient.New(cfg, admin.Scheme())
	must(t, err)
	must(t, kcpclient.Poll(ctx, func(ctx context.Context) error {
		if err := asSubject.Get(ctx, roleKey, role); err != nil {
			return fmt.Errorf("the new credentials do not work: %w", err)
		}
		return nil
	}))
}

// newRole returns a role that also allows reading itself. That gives a harmless request which succeeds once the role applies.
func newRole(key client.ObjectKey, subject rbacv1.Subject, rules []rbacv1.PolicyRule) (role, roleBinding client.Object) {
	withReadOf := func(resource string) []rbacv1.PolicyRule {
		return append(slices.Clone(rules), rbacv1.PolicyRule{
			APIGroups:     []string{rbacv1.GroupName},
			Resources:     []string{resource},
			ResourceNames: []string{key.Name},
			Verbs:         []string{"get"},
		})
	}
	objectMeta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	subjects := []rbacv1.Subject{subject}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: key.Name}
	if key.Namespace != "" {
		role = &rbacv1.Role{ObjectMeta: objectMeta, Rules: withReadOf("roles")}
		return role, &rbacv1.RoleBinding{ObjectMeta: objectMeta, Subjects: subjects, RoleRef: ref}
	}
	ref.Kind = "ClusterRole"
	role = &rbacv1.ClusterRole{ObjectMeta: objectMeta, Rules: withReadOf("clusterroles")}
	return role, &rbacv1.ClusterRoleBinding{ObjectMeta: objectMeta, Subjects: subjects, RoleRef: ref}
}
