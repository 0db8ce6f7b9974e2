package cache

import "slices"

// A Limit says how much of a kind is cached. Its zero value caches all.
type Rule struct {
	// Never sends every read to the server. A watch still has its informer.
	Never      bool
	Labels     string
	Namespaces []string
}

// Covers reports whether objects of a namespace are cached. The server refuses
// a wildcard watch within a namespace, so the others are dropped on arrival.
func (l Rule) Covers(namespace string) bool {
	return len(l.Namespaces) == 0 || namespace == "" || slices.Contains(l.Namespaces, namespace)
}
