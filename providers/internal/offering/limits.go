package offering

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/api/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/runtime"
)

// noLimit is what runtime.Controller.InstancesPerTenant returns for a tenant that may have any number.
const noLimit = -1

// CompileLimits returns the InstancesPerTenant of a runtime.Controller. It returns nil for nil.
func CompileLimits(spec *fleet.Limits) (func(runtime.Tenant) int, error) {
	if spec == nil {
		return nil, nil
	}
	var filters []TenantFilter
	for i, exception := range spec.Exceptions {
		filter, err := CompileWorkspaces(fmt.Sprintf("spec.limits.exceptions[%d].workspaces", i), exception.Workspaces)
		if err != nil {
			return nil, err
		}
		filters = append(filters, filter)
	}

	return func(t runtime.Tenant) int {
		index := slices.IndexFunc(filters, func(selects TenantFilter) bool { return selects(t.Path.String(), t.Cluster.String()) })
		if index >= 0 {
			return int(spec.Exceptions[index].InstancesPerTenant)
		}
		return int(ptr.Deref(spec.InstancesPerTenant, noLimit))
	}, nil
}

// LimitsInService returns what goes into service for a spec.limits. After that has been removed, the runtime must go on
// recording that tenants have no limit. It would otherwise apply a later limit to the objects that were made meanwhile.
func LimitsInService(spec, inService *fleet.Limits) *fleet.Limits {
	if spec == nil && inService != nil {
		return &fleet.Limits{}
	}
	return spec
}

// A TenantFilter reports whether it selects the tenant with a path and a cluster ID.
type TenantFilter func(path, cluster string) bool

// CompileWorkspaces compiles a field that lists patterns of paths and cluster IDs. An empty list selects every tenant.
func CompileWorkspaces(field string, patterns []string) (TenantFilter, error) {
	if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.TrimSpace(pattern) == "" }) {
		return nil, expr.Errorf(field, "one of the patterns is empty")
	}
	filter, err := provider.TenantFilter(patterns)
	if err != nil {
		return nil, expr.Errorf(field, "%w", err)
	}
	return filter, nil
}
