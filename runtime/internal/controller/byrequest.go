package controller

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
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

func (m *byRequest[V]) keysOf(name multicluster.ClusterName) []client.ObjectKey {
	return slices.Collect(maps.Keys(m.tenants[name]))
}

func (m *byRequest[V]) dropTenant(name multicluster.ClusterName) { delete(m.tenants, name) }
