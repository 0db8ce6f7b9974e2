package sync

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
)

// backendRules returns the RBAC that the SyncedResources among the objects need in their backend. It takes the plural
// of a kind from its CRD if that is among the objects too, and otherwise from English.
func backendRules(objects []provider.Object) ([]rbacv1.PolicyRule, error) {
	plurals := map[schema.GroupKind]string{}
	for _, obj := range objects {
		group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
		plural, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "plural")
		plurals[schema.GroupKind{Group: group, Kind: kind}] = plural
	}
	var rules []rbacv1.PolicyRule
	allow := func(kind schema.GroupKind, verbs []string) {
		resource := cmp.Or(plurals[kind], offering.Plural(kind.Kind))
		rule := rbacv1.PolicyRule{APIGroups: []string{kind.Group}, Resources: []string{resource}, Verbs: verbs}
		if !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return reflect.DeepEqual(other, rule) }) {
			rules = append(rules, rule)
		}
	}

	for _, obj := range objects {
		if !offline.IsMeantAs(obj, syncedResourceKind.GroupKind()) {
			continue
		}
		spec, mistakes := decode(obj.Unstructured)
		if len(mistakes) > 0 {
			return nil, fmt.Errorf("%s: SyncedResource %q: %w", obj.Source, obj.GetName(), mistakes[0])
		}
		for _, right := range mapping.RightsFor(spec) {
			allow(right.Kind, right.Verbs)
		}
	}
	return rules, nil
}
