package mapping

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
)

var (
	readVerbs  = []string{"get", "list", "watch"}
	writeVerbs = []string{"get", "list", "watch", "create", "patch", "delete"}
)

// A Right is what Bindery must be allowed to do with one kind in a backend.
type Right struct {
	Kind  schema.GroupKind
	Verbs []string
}

// RightsFor returns the rights that a spec needs, beside those for namespaces.
func RightsFor(spec v1alpha1.SyncedResourceSpec) []Right {
	rights := []Right{
		{Kind: schema.GroupKind{Group: apiextensionsv1.GroupName, Kind: "CustomResourceDefinition"}, Verbs: readVerbs},
		{Kind: schema.GroupKind{Group: spec.Source.Group, Kind: spec.Source.Kind}, Verbs: writeVerbs},
	}
	for _, related := range spec.Related {
		right := Right{Kind: KindOf(related.RelatedKind).GroupKind(), Verbs: readVerbs}
		if related.From == v1alpha1.FromTenant {
			right.Verbs = writeVerbs
		}
		rights = append(rights, right)
	}
	return rights
}
