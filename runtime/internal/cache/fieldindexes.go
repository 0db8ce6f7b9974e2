package cache

import (
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Indexes are the field indexes of a manager. They hold for every tenant,
// present and future. Its zero value is ready to use.
type FieldIndexes struct {
	mu     sync.RWMutex
	fields map[field]client.IndexerFunc
}

type field struct {
	kind Kind
	name string
}

// Add defines a field of a kind. The first definition stays, because
// controllers repeat theirs for each tenant that they engage.
func (ix *FieldIndexes) Add(log logr.Logger, kind Kind, name string, extract client.IndexerFunc) (added bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.fields == nil {
		ix.fields = map[field]client.IndexerFunc{}
	}
	if ix.fields[field{kind, name}] != nil {
		return false
	}
	ix.fields[field{kind, name}] = func(obj client.Object) []string {
		// One tenant's odd object must not end the process.
		defer func() {
			if cause := recover(); cause != nil {
				key := KeyOf(obj)
				log.Error(fmt.Errorf("panic: %v", cause), "An index function panicked; the object is left out of the index",
					"field", name, "cluster", key.Cluster.String(), "namespace", key.Namespace, "name", key.Name)
			}
		}()
		return extract(obj)
	}
	return true
}

// Get returns the function behind a field.
func (ix *FieldIndexes) Get(kind Kind, name string) (client.IndexerFunc, error) {
	ix.mu.RLock()
	extract := ix.fields[field{kind, name}]
	ix.mu.RUnlock()
	switch {
	case extract != nil:
		return extract, nil
	case name == "metadata.name":
		return func(obj client.Object) []string { return []string{obj.GetName()} }, nil
	case name == "metadata.namespace":
		return func(obj client.Object) []string { return []string{obj.GetNamespace()} }, nil
	}
	return nil, fmt.Errorf("%s has no index on the field %q; add one with IndexField", kind, name)
}
