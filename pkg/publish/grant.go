package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
)

// grant returns the role that lets its subjects bind the export, and its binding, without any.
func (p *publisher) grant() (*rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding) {
	name := metav1.ObjectMeta{Name: rbac.BindRole(p.export.Name), Labels: map[string]string{managedByKey: managedByValue}}
	return &rbacv1.ClusterRole{ObjectMeta: name, Rules: rbac.Bind(p.export.Name)},
		&rbacv1.ClusterRoleBinding{ObjectMeta: *name.DeepCopy(), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name.Name}}
}

func (e Export) binders() []rbacv1.Subject { return rbac.Subjects(e.BindUsers, e.BindGroups) }

// checkGrant comes before any write. Somebody else's role of that name could grant anything.
func (p *publisher) checkGrant(ctx context.Context) error {
	if len(p.export.binders()) == 0 {
		return nil
	}
	role, _ := p.grant()
	for _, live := range []client.Object{&rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{}} {
		if err := p.client.Get(ctx, client.ObjectKeyFromObject(role), live); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && live.GetLabels()[managedByKey] != managedByValue {
			return fmt.Errorf("the ClusterRole or ClusterRoleBinding %q was not made by Bindery; remove it, or label both %s=%s to hand them over", role.Name, managedByKey, managedByValue)
		}
	}
	return nil
}

// applyGrant only adds subjects.
func (p *publisher) applyGrant(ctx context.Context) error {
	if len(p.export.binders()) == 0 {
		return nil
	}
	return retry.OnError(raceBackoff, isRace, func() error {
		role, grant := p.grant()
		if err := cmp.Or(p.ensure(ctx, "ClusterRole", role), p.ensure(ctx, "ClusterRoleBinding", grant)); err != nil {
			return err
		}
		added := slices.DeleteFunc(p.export.binders(), func(s rbacv1.Subject) bool { return slices.Contains(grant.Subjects, s) })
		if grant.Subjects = append(grant.Subjects, added...); len(added) > 0 && !p.DryRun {
			if err := p.client.Update(ctx, grant); err != nil {
				return err
			}
		}
		for _, s := range added {
			p.did("allow the %s %q to bind it", strings.ToLower(s.Kind), s.Name)
		}
		return nil
	})
}
