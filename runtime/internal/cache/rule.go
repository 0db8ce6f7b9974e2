package cache

import "slices"

// A Rule says which objects of a kind are cached. Its zero value caches all.
type Rule struct {
	// Never sends every read to the server. If the kind is watched, it still has an informer.
	Never bool
	// Labels is a label selector, which the server applies.
	Labels string
	// Namespaces, if set, are the only ones that are cached. kcp refuses a wildcard watch within a
	// namespace, so objects of other namespaces are received and then dropped.
	Namespaces []string
}

// Covers reports whether the objects of a namespace are cached. Cluster-scoped objects always are.
func (r Rule) Covers(namespace string) bool {
	return len(r.Namespaces) == 0 || namespace == "" || slices.Contains(r.Namespaces, namespace)
}
