package tenants

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// The names of the ResourceQuotas in a Tenant's workspace. They are stored, so they must never change.
const (
	namespaceQuotaName = "bindery-plan"
	workspaceQuotaName = "bindery-plan-workspace"
)

// kcp applies a ResourceQuota to the whole workspace only if it is in this namespace and has this annotation.
const (
	workspaceQuotaNamespace  = "admin"
	workspaceQuotaAnnotation = "experimental.quota.kcp.io/cluster-scoped"
)

// quotasByKey has the hard limits of ResourceQuotas.
type quotasByKey = map[client.ObjectKey]corev1.ResourceList

// ensureNamespacesAndQuotas sets up the Plan's namespaces and quotas. It continues after an error, and returns the first.
func (r *reconciliation) ensureNamespacesAndQuotas(ctx context.Context) error {
	var errs []error
	quotas := quotasByKey{}
	for _, namespace := range r.plan.Namespaces {
		errs = append(errs, r.ensureNamespace(ctx, namespace.Name, namespace.Labels))
		if len(namespace.Quota) > 0 {
			quotas[client.ObjectKey{Namespace: namespace.Name, Name: namespaceQuotaName}] = namespace.Quota
		}
	}
	if len(r.plan.Quota) > 0 {
		errs = append(errs, r.ensureNamespace(ctx, workspaceQuotaNamespace, nil))
		quotas[client.ObjectKey{Namespace: workspaceQuotaNamespace, Name: workspaceQuotaName}] = r.plan.Quota
	}

	var existing corev1.ResourceQuotaList
	if err := r.child.List(ctx, &existing); err != nil {
		return err
	}
	r.findUncountedKeys(existing.Items, quotas)
	errs = append(errs, r.ensureQuotas(ctx, existing.Items, quotas))
	return firstError(errs...)
}

// ensureNamespace creates a namespace, or adds the given labels to it. It never removes a label.
func (r *reconciliation) ensureNamespace(ctx context.Context, name string, wantedLabels map[string]string) error {
	what := "the namespace " + name
	index := slices.IndexFunc(r.namespaces.Items, func(n corev1.Namespace) bool { return n.Name == name })
	if index < 0 {
		namespace := corev1.Namespace{ObjectMeta: managedObjectMeta("", name)}
		maps.Copy(namespace.Labels, wantedLabels)
		if err := r.child.Create(ctx, &namespace); err != nil {
			return explainRejection(what, err)
		}
		r.namespaces.Items = append(r.namespaces.Items, namespace)
		return nil
	}

	existing := &r.namespaces.Items[index]
	if existing.DeletionTimestamp != nil {
		return provisioningError("NamespaceDeleted", "The namespace %s is being deleted. It is made again once it is gone.", name)
	}
	merged := labels.Merge(existing.Labels, wantedLabels)
	if maps.Equal(merged, existing.Labels) {
		return nil
	}
	existing.Labels = merged
	return explainRejection(what, r.child.Update(ctx, existing))
}

// ensureQuotas updates or deletes the existing ResourceQuotas, and creates the missing ones.
func (r *reconciliation) ensureQuotas(ctx context.Context, existing []corev1.ResourceQuota, wanted quotasByKey) error {
	var errs []error
	missing := maps.Clone(wanted)
	for _, quota := range existing {
		delete(missing, client.ObjectKeyFromObject(&quota))
		err := r.updateOrDeleteQuota(ctx, &quota, wanted)
		errs = append(errs, explainRejection("the quota of "+quota.Namespace, err))
	}

	// A fixed order keeps the reported error the same from one reconcile to the next.
	byName := func(a, b client.ObjectKey) int { return cmp.Compare(a.String(), b.String()) }
	for _, key := range slices.SortedFunc(maps.Keys(missing), byName) {
		err := r.child.Create(ctx, newQuota(key, missing[key]))
		errs = append(errs, explainRejection("the quota of "+key.Namespace, err))
	}
	return firstError(errs...)
}

// updateOrDeleteQuota repairs a wanted ResourceQuota, and deletes one that Bindery made for an earlier Plan.
// It leaves the team's own alone.
func (r *reconciliation) updateOrDeleteQuota(ctx context.Context, existing *corev1.ResourceQuota, wanted quotasByKey) error {
	key := client.ObjectKeyFromObject(existing)
	hard, isWanted := wanted[key]
	if !isWanted {
		hasOurName := key.Name == namespaceQuotaName || key.Name == workspaceQuotaName
		if hasOurName && isManaged(existing) {
			evidence := runtime.Evidence{Reason: "DroppedFromPlan", Message: "the Plan no longer has this quota"}
			return runtime.Delete(ctx, r.child, existing, evidence)
		}
		return nil
	}

	desired := newQuota(key, hard)
	sameScope := existing.Annotations[workspaceQuotaAnnotation] == desired.Annotations[workspaceQuotaAnnotation]
	if sameScope && equality.Semantic.DeepEqual(existing.Spec, desired.Spec) {
		return nil
	}
	desired.ResourceVersion = existing.ResourceVersion
	return r.child.Update(ctx, desired)
}

func newQuota(key client.ObjectKey, hard corev1.ResourceList) *corev1.ResourceQuota {
	quota := &corev1.ResourceQuota{
		ObjectMeta: managedObjectMeta(key.Namespace, key.Name),
		Spec:       corev1.ResourceQuotaSpec{Hard: hard.DeepCopy()},
	}
	if key.Name == workspaceQuotaName {
		quota.Annotations = map[string]string{workspaceQuotaAnnotation: "true"}
	}
	return quota
}
