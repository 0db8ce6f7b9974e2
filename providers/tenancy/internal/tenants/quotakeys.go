package tenants

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// kcp accepts a quota on anything, and ignores a key that it cannot count. So a mistyped key limits nothing.

// countingDelay is how long kcp may take to start counting a kind that a new workspace has just bound.
const countingDelay = 2 * time.Minute

var (
	// countedCoreResources are those of the core group that a workspace has and that kcp counts.
	countedCoreResources = sets.New("configmaps", "limitranges", "namespaces", "resourcequotas", "secrets", "serviceaccounts", "events")
	// countedWithoutPrefix can be limited without "count/" in front.
	countedWithoutPrefix = sets.New("configmaps", "resourcequotas", "secrets")
)

// UncountableKeys returns the keys in a Plan's quotas that limit nothing. hasResource reports whether a workspace
// may have a resource outside the core group.
func UncountableKeys(plan *v1alpha1.PlanSpec, hasResource func(schema.GroupResource) bool) []string {
	keys := sets.KeySet(plan.Quota)
	for _, namespace := range plan.Namespaces {
		keys.Insert(slices.Collect(maps.Keys(namespace.Quota))...)
	}

	var uncountable []string
	for _, key := range sets.List(keys) {
		name, isCount := strings.CutPrefix(string(key), "count/")
		resource := schema.ParseGroupResource(name)
		switch {
		case !isCount && countedWithoutPrefix.Has(name):
		case isCount && countedCoreResources.Has(name):
		case isCount && resource.Group != "" && hasResource(resource):
		default:
			uncountable = append(uncountable, string(key))
		}
	}
	return uncountable
}

// findUncountedKeys sets r.uncountedKeys, from the Plan and from the status of the workspace's ResourceQuotas.
func (r *reconciliation) findUncountedKeys(existing []corev1.ResourceQuota, wanted quotasByKey) {
	ignored := sets.New[corev1.ResourceName]()
	for _, quota := range existing {
		isOurs := wanted[client.ObjectKeyFromObject(&quota)] != nil
		if isOurs && time.Since(quota.CreationTimestamp.Time) > countingDelay {
			ignored = ignored.Union(sets.KeySet(quota.Status.Hard).Difference(sets.KeySet(quota.Status.Used)))
		}
	}
	r.uncountedKeys = UncountableKeys(r.plan, func(resource schema.GroupResource) bool {
		return !ignored.Has(corev1.ResourceName("count/" + resource.String()))
	})
}

// reportUncountedKeys sets the condition FollowsPlan, and tells the provider, who alone can correct the Plan.
func (r *reconciliation) reportUncountedKeys(ctx context.Context) {
	const reason = "QuotaNotEnforced"
	keys := strings.Join(r.uncountedKeys, ", ")
	message := fmt.Sprintf("The Plan's quota on %s limits nothing, because kcp counts no such resource in the workspace.", keys)
	if previous := meta.FindStatusCondition(r.Object.Status.Conditions, conditionFollowsPlan); previous == nil || previous.Message != message {
		logr.FromContextOrDiscard(ctx).Error(nil, "A Plan has quota keys that limit nothing", "plan", r.Object.Spec.Plan, "keys", keys)
	}
	r.setCondition(conditionFollowsPlan, metav1.ConditionFalse, reason, message)
}
