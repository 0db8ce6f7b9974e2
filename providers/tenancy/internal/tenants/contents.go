package tenants

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// The names of what Bindery keeps inside a workspace. They are stored, so they must never change.
const (
	adminsBinding, accountBinding = "bindery:admins", "bindery:kubeconfig"
	accountNamespace              = "bindery-system"
	namespaceQuota, wholeQuota    = "bindery-plan", "bindery-plan-workspace"
	// kcp counts a quota over the whole workspace only in this namespace, and with this annotation.
	wholeQuotaNamespace, wholeQuotaKey = "admin", "experimental.quota.kcp.io/cluster-scoped"
)

func managed(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.ManagedLabel: "true"}}
}

// inside explains a refusal of a write in the workspace, such as one by the team's own webhook.
func inside(what string, err error) error {
	if refused(err) {
		return failedError("RepairRefused", "The workspace refuses %s: %v", what, err)
	}
	return err
}

func (p *reconciliation) ensureAdmins(ctx context.Context) error {
	var subjects []rbacv1.Subject
	for _, name := range p.Object.Spec.Admins.Users {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name})
	}
	for _, name := range p.Object.Spec.Admins.Groups {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name})
	}
	return p.grant(ctx, adminsBinding, subjects)
}

// grant makes exactly these subjects admins through the binding of a name.
func (s *managedWorkspace) grant(ctx context.Context, name string, subjects []rbacv1.Subject) error {
	want := &rbacv1.ClusterRoleBinding{ObjectMeta: managed("", name), Subjects: subjects, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}}
	have := &rbacv1.ClusterRoleBinding{}
	err := s.child.Get(ctx, client.ObjectKeyFromObject(want), have)
	switch {
	case apierrors.IsNotFound(err) && len(subjects) == 0:
		return nil
	case apierrors.IsNotFound(err):
		err = s.child.Create(ctx, want)
	case err != nil:
	case have.RoleRef != want.RoleRef:
		// That field cannot be changed.
		if err = s.child.Delete(ctx, have); err == nil {
			err = s.child.Create(ctx, want)
		}
	case !slices.Equal(have.Subjects, subjects):
		have.Subjects = subjects
		err = s.child.Update(ctx, have)
	}
	return inside("the ClusterRoleBinding "+name, err)
}

func (p *reconciliation) ensureNamespace(ctx context.Context, name string, wanted map[string]string) (err error) {
	i := slices.IndexFunc(p.namespaces.Items, func(n corev1.Namespace) bool { return n.Name == name })
	if i < 0 {
		namespace := corev1.Namespace{ObjectMeta: managed("", name)}
		maps.Copy(namespace.Labels, wanted)
		if err = p.child.Create(ctx, &namespace); err == nil {
			p.namespaces.Items = append(p.namespaces.Items, namespace)
		}
	} else if have := &p.namespaces.Items[i]; have.DeletionTimestamp != nil {
		return provisioningError("NamespaceDeleted", "The namespace %s is being deleted. It is made again once it is gone.", name)
	} else if merged := labels.Merge(have.Labels, wanted); !maps.Equal(merged, have.Labels) {
		have.Labels = merged
		err = p.child.Update(ctx, have)
	}
	return inside("the namespace "+name, err)
}

func (p *reconciliation) ensureNamespaces(ctx context.Context, plan *v1alpha1.PlanSpec) error {
	var errs []error
	quotas := map[client.ObjectKey]corev1.ResourceList{}
	for _, namespace := range plan.Namespaces {
		if errs = append(errs, p.ensureNamespace(ctx, namespace.Name, namespace.Labels)); len(namespace.Quota) > 0 {
			quotas[client.ObjectKey{Namespace: namespace.Name, Name: namespaceQuota}] = namespace.Quota
		}
	}
	if len(plan.Quota) > 0 {
		errs = append(errs, p.ensureNamespace(ctx, wholeQuotaNamespace, nil))
		quotas[client.ObjectKey{Namespace: wholeQuotaNamespace, Name: wholeQuota}] = plan.Quota
	}
	var stored corev1.ResourceQuotaList
	if err := p.child.List(ctx, &stored); err != nil {
		return err
	}
	for _, have := range stored.Items {
		key := client.ObjectKeyFromObject(&have)
		hard, wanted := quotas[key]
		delete(quotas, key)
		var err error
		if want := quota(key, hard); wanted && (!equality.Semantic.DeepEqual(have.Spec, want.Spec) || have.Annotations[wholeQuotaKey] != want.Annotations[wholeQuotaKey]) {
			want.ResourceVersion = have.ResourceVersion
			err = p.child.Update(ctx, want)
		} else if !wanted && (key.Name == namespaceQuota || key.Name == wholeQuota) && have.Labels[v1alpha1.ManagedLabel] != "" {
			err = client.IgnoreNotFound(p.child.Delete(ctx, &have))
		}
		errs = append(errs, inside("the quota of "+key.Namespace, err))
	}
	for _, key := range slices.SortedFunc(maps.Keys(quotas), func(a, b client.ObjectKey) int { return cmp.Compare(a.String(), b.String()) }) {
		errs = append(errs, inside("the quota of "+key.Namespace, p.child.Create(ctx, quota(key, quotas[key]))))
	}
	return cmp.Or(errs...)
}

func quota(key client.ObjectKey, hard corev1.ResourceList) *corev1.ResourceQuota {
	q := &corev1.ResourceQuota{ObjectMeta: managed(key.Namespace, key.Name), Spec: corev1.ResourceQuotaSpec{Hard: hard.DeepCopy()}}
	if key.Name == wholeQuota {
		q.Annotations = map[string]string{wholeQuotaKey: "true"}
	}
	return q
}
