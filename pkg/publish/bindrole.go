package publish

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
)

func (e Export) bindSubjects() []rbacv1.Subject {
	return rbac.Subjects(e.BindUsers, e.BindGroups)
}

// checkBindRole refuses to use a ClusterRole or ClusterRoleBinding that Bindery did not create, because
// somebody else's role of that name could grant anything. It runs before the first write.
func (p *publisher) checkBindRole(ctx context.Context) error {
	if len(p.export.bindSubjects()) == 0 {
		return nil
	}
	key := client.ObjectKey{Name: rbac.BindRole(p.export.Name)}
	for _, live := range []client.Object{&rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{}} {
		err := p.workspace.Get(ctx, key, live)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		if !isManaged(live) {
			return fmt.Errorf("the ClusterRole or ClusterRoleBinding %q was not created by Bindery; "+
				"remove it, or label both %s=%s to let Bindery manage them", key.Name, managedByLabel, managedByValue)
		}
	}
	return nil
}

// applyBindRole lets the export's BindUsers and BindGroups bind it. It never removes a subject.
func (p *publisher) applyBindRole(ctx context.Context) error {
	if len(p.export.bindSubjects()) == 0 {
		return nil
	}
	return retryOnRace(func() error { return p.tryApplyBindRole(ctx) })
}

func (p *publisher) tryApplyBindRole(ctx context.Context) error {
	name := rbac.BindRole(p.export.Name)
	role := &rbacv1.ClusterRole{ObjectMeta: managedObjectMeta(name), Rules: rbac.Bind(p.export.Name)}
	roleBinding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: managedObjectMeta(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
	}
	errRole := p.getOrCreate(ctx, "ClusterRole", role)
	errBinding := p.getOrCreate(ctx, "ClusterRoleBinding", roleBinding)
	if err := firstError(errRole, errBinding); err != nil {
		return err
	}

	var missing []rbacv1.Subject
	for _, subject := range p.export.bindSubjects() {
		if !slices.Contains(roleBinding.Subjects, subject) {
			missing = append(missing, subject)
		}
	}
	if len(missing) > 0 && !p.DryRun {
		roleBinding.Subjects = append(roleBinding.Subjects, missing...)
		if err := p.workspace.Update(ctx, roleBinding); err != nil {
			return err
		}
	}
	for _, subject := range missing {
		p.addStep("allow the %s %q to bind it", strings.ToLower(subject.Kind), subject.Name)
	}
	return nil
}

func managedObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{managedByLabel: managedByValue}}
}
