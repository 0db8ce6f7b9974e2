package runtime

import (
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// newReconciler converts NewReconciler. It returns nil for nil.
func (c Controller[T]) newReconciler() func(*tenant.Tenant) reconcile.Reconciler {
	if c.NewReconciler == nil {
		return nil
	}
	return func(t *tenant.Tenant) reconcile.Reconciler {
		return c.NewReconciler(toPublicTenant(t), tenantclient.Cluster(t))
	}
}

// conflictingField names a field that is set and cannot be combined with NewReconciler, or returns "".
func (c Controller[T]) conflictingField() string {
	fields := []struct {
		name  string
		isSet bool
	}{
		{"Reconcile", c.Reconcile != nil},
		{"Finalize", c.Finalize != nil},
		{"Finalizer", c.Finalizer != ""},
		{"Deleted", c.Deleted != nil},
		{"ConditionType", c.ConditionType != ""},
		{"InstancesPerTenant", c.InstancesPerTenant != nil},
		{"OwnsIn", len(c.OwnsIn) > 0},
		{"Placement", c.Placement != nil},
		{"AnyNamespace", c.AnyNamespace},
		{"ChildLabel", c.ChildLabel != ""},
		{"ChildCRDs", len(c.ChildCRDs) > 0},
		{"Prune", c.Prune},
	}
	for _, field := range fields {
		if field.isSet {
			return field.name
		}
	}
	return ""
}
