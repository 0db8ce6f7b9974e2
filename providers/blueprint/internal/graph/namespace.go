package graph

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

// backendNamespaceOf returns the backend's counterpart of one of the tenant's namespaces, and remembers the pair.
// Given a counterpart, it returns that.
func (rd *Renderer) backendNamespaceOf(tenantNamespace string) string {
	if _, isCounterpart := rd.tenantNamespaces[tenantNamespace]; isCounterpart {
		return tenantNamespace
	}
	counterpart := rd.inputs.BackendNamespaceOf(tenantNamespace)
	if counterpart != "" {
		rd.tenantNamespaces[counterpart] = tenantNamespace
	}
	return counterpart
}

// tenantNamespace returns the namespace that a resource names, as an Applier takes it. A template may have the name
// from a child in the backend, as with ${deployment.metadata.namespace}. That stands for the tenant's namespace again.
func (rd *Renderer) tenantNamespace(r *Resource, named string) (string, error) {
	if original, isCounterpart := rd.tenantNamespaces[named]; isCounterpart {
		named = original
	}
	if named == "" || named == rd.namespace || r.Scope == v1alpha1.ScopeCluster {
		return "", nil
	}
	if len(validation.IsDNS1123Label(named)) > 0 {
		return "", expr.Errorf(r.contentField()+".metadata.namespace", "it does not yield a valid name for a namespace")
	}
	rd.backendNamespaceOf(named)
	return named, nil
}
