package cache

import (
	"cmp"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Limits say how much of the tenants' objects is cached. The zero value caches everything.
type Limits struct {
	Rules map[schema.GroupKind]Rule
	// TenantBytes is the Limit of each Store.
	TenantBytes int64
	// IncludesCluster, if set, selects the clusters whose objects are cached.
	IncludesCluster func(logicalcluster.Name) bool
}

// Caches reports whether the objects of a cluster are cached.
func (l Limits) Caches(cluster logicalcluster.Name) bool {
	return l.IncludesCluster == nil || l.IncludesCluster(cluster)
}

// A Rule says which objects of a kind are cached. Its zero value caches all.
type Rule struct {
	// Never sends every read to the server. If the kind is watched, it still has an informer.
	Never bool
	// Labels is a label selector, which the server applies.
	Labels string
	// Namespaces, if set, are the only ones that are cached. kcp refuses a wildcard watch within a
	// namespace, so objects of other namespaces are received and then skipped.
	Namespaces []string
}

// Covers reports whether the objects of a namespace are cached. Cluster-scoped objects always are.
func (r Rule) Covers(namespace string) bool {
	return len(r.Namespaces) == 0 || namespace == "" || slices.Contains(r.Namespaces, namespace)
}

// SelectorFor returns the label selector with which a kind is listed and watched.
func (r Rule) SelectorFor(kind Kind) string {
	if kind.Labels != "" && r.Labels != "" {
		return kind.Labels + "," + r.Labels
	}
	return cmp.Or(kind.Labels, r.Labels)
}
