package tenants

import (
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// The names of the ClusterRoleBindings in a Tenant's workspace. Existing workspaces contain them, so they must never change.
const (
	adminsRoleBinding     = "bindery:admins"
	kubeconfigRoleBinding = "bindery:kubeconfig"
)

// ensureAdmins makes the users and groups in spec.admins the admins of the workspace.
func (r *reconciliation) ensureAdmins(ctx context.Context) error {
	var subjects []rbacv1.Subject
	for _, name := range r.Object.Spec.Admins.Users {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name})
	}
	for _, name := range r.Object.Spec.Admins.Groups {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name})
	}
	return r.grantClusterAdmin(ctx, adminsRoleBinding, subjects)
}

// grantClusterAdmin makes the named ClusterRoleBinding grant cluster-admin to exactly the given subjects.
func (w *managedWorkspace) grantClusterAdmin(ctx context.Context, name string, subjects []rbacv1.Subject) error {
	err := applyRoleBinding(ctx, w.child, &rbacv1.ClusterRoleBinding{
		ObjectMeta: managedObjectMeta("", name),
		Subjects:   subjects,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
	})
	return explainRejection("the ClusterRoleBinding "+name, err)
}

// applyRoleBinding takes over a binding of the same name even without Bindery's label. Otherwise, removing that
// label would let a team keep a kubeconfig from being revoked.
func applyRoleBinding(ctx context.Context, c client.Client, desired *rbacv1.ClusterRoleBinding) error {
	existing := &rbacv1.ClusterRoleBinding{}
	err := c.Get(ctx, client.ObjectKeyFromObject(desired), existing)
	if apierrors.IsNotFound(err) {
		if len(desired.Subjects) == 0 {
			return nil
		}
		return c.Create(ctx, desired)
	}
	if err != nil {
		return err
	}

	// roleRef is immutable, so a binding with another role has to be replaced.
	if existing.RoleRef != desired.RoleRef {
		evidence := runtime.Evidence{Reason: "Replaced", Message: "it refers to another role, which cannot be changed"}
		if err := runtime.Delete(ctx, c, existing, evidence); err != nil {
			return err
		}
		return c.Create(ctx, desired)
	}

	if slices.Equal(existing.Subjects, desired.Subjects) {
		return nil
	}
	existing.Subjects = desired.Subjects
	return c.Update(ctx, existing)
}
