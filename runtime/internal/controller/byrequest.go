package controller

import (
	"iter"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// byRequest is a map from requests to values, grouped by tenant so that a tenant's entries can be found
// and dropped together. A tenant without entries takes no memory. The zero value is empty. The caller locks.
type byRequest[V any] struct {
	tenants map[multicluster.ClusterName]map[client.ObjectKey]V
}

func (m *byRequest[V]) get(req request) (value V, ok bool) {
	value, ok = m.tenants[req.ClusterName][req.NamespacedName]
	return value, ok
}

func (m *byRequest[V]) set(req request, value V) {
	if m.tenants == nil {
		m.tenants = map[multicluster.ClusterName]map[client.ObjectKey]V{}
	}
	if m.tenants[req.ClusterName] == nil {
		m.tenants[req.ClusterName] = map[client.ObjectKey]V{}
	}
	m.tenants[req.ClusterName][req.NamespacedName] = value
}

func (m *byRequest[V]) remove(req request) {
	entries := m.tenants[req.ClusterName]
	delete(entries, req.NamespacedName)
	if len(entries) == 0 {
		delete(m.tenants, req.ClusterName)
	}
}

// all yields every entry. The caller may set or remove the entry that it has been given.
func (m *byRequest[V]) all() iter.Seq2[request, V] {
	return func(yield func(request, V) bool) {
		for name, entries := range m.tenants {
			for key, value := range entries {
				if !yield(request{ClusterName: name, Request: reconcile.Request{NamespacedName: key}}, value) {
					return
				}
			}
		}
	}
}

func (m *byRequest[V]) keysOf(name multicluster.ClusterName) []client.ObjectKey {
	return slices.Collect(maps.Keys(m.tenants[name]))
}

func (m *byRequest[V]) dropTenant(name multicluster.ClusterName) { delete(m.tenants, name) }
