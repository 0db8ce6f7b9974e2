package cache

import (
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FieldIndexes holds the index functions that users have registered with IndexField. A manager has one,
// and it applies to all tenants, present and future. Its zero value is ready to use.
type FieldIndexes struct {
	mu      sync.RWMutex
	byField map[indexedField]client.IndexerFunc
}

type indexedField struct {
	kind Kind
	name string
}

// Add registers the index function for a field of a kind. If the field has one already, that one stays
// and Add returns false: multicluster-runtime's controllers register theirs again for every tenant.
func (f *FieldIndexes) Add(log logr.Logger, kind Kind, name string, extract client.IndexerFunc) (added bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	field := indexedField{kind: kind, name: name}
	if f.byField[field] != nil {
		return false
	}
	if f.byField == nil {
		f.byField = map[indexedField]client.IndexerFunc{}
	}
	f.byField[field] = func(obj client.Object) []string {
		defer logIndexPanic(log, name, obj)
		return extract(obj)
	}
	return true
}

// logIndexPanic recovers from a panic in an index function, so that one tenant's unusual object cannot
// end the process. It must be deferred directly.
func logIndexPanic(log logr.Logger, field string, obj client.Object) {
	cause := recover()
	if cause == nil {
		return
	}
	key := KeyOf(obj)
	log.Error(fmt.Errorf("panic: %v", cause), "An index function panicked; the object is left out of the index",
		"field", field, "cluster", key.Cluster.String(), "namespace", key.Namespace, "name", key.Name)
}

// Get returns the index function for a field of a kind. metadata.name and metadata.namespace are built in.
func (f *FieldIndexes) Get(kind Kind, name string) (client.IndexerFunc, error) {
	f.mu.RLock()
	extract := f.byField[indexedField{kind: kind, name: name}]
	f.mu.RUnlock()
	if extract != nil {
		return extract, nil
	}
	switch name {
	case "metadata.name":
		return func(obj client.Object) []string { return []string{obj.GetName()} }, nil
	case "metadata.namespace":
		return func(obj client.Object) []string { return []string{obj.GetNamespace()} }, nil
	default:
		return nil, fmt.Errorf("%s has no index on the field %q; add one with IndexField", kind, name)
	}
}
