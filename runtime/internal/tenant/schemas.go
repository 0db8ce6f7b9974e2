package tenant

import (
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// schemasChanged reports whether a workspace that had schemas bound now has others.
func schemasChanged(before, after []bindingInfo) bool {
	if len(before) == 0 {
		return false
	}
	previous := before[0].grants.Schemas
	return previous != "" && previous != after[0].grants.Schemas
}

// countSchemas replaces a workspace's bindings in bindingsBySchemas, and tells the informers whether the
// endpoint's bindings disagree. The caller holds the watcher's lock.
func (w *BindingWatcher) countSchemas(before, after []bindingInfo) {
	keysChanged := false
	for _, binding := range after {
		schemas := binding.grants.Schemas
		w.bindingsBySchemas[schemas]++
		if w.bindingsBySchemas[schemas] == 1 {
			keysChanged = true
		}
	}
	for _, binding := range before {
		schemas := binding.grants.Schemas
		w.bindingsBySchemas[schemas]--
		if w.bindingsBySchemas[schemas] == 0 {
			delete(w.bindingsBySchemas, schemas)
			keysChanged = true
		}
	}
	if keysChanged {
		w.Endpoint.Informers.SetBindingsDisagree(w.bindingsDisagree())
	}
}

// bindingsDisagree reports whether two bindings have different schemas for one resource.
func (w *BindingWatcher) bindingsDisagree() bool {
	byResource := map[schema.GroupResource]string{}
	for schemas := range w.bindingsBySchemas {
		for name := range strings.SplitSeq(schemas, ",") {
			resource := kcpapi.ResourceOfSchema(name)
			if other, seen := byResource[resource]; seen && other != name {
				return true
			}
			byResource[resource] = name
		}
	}
	return false
}

func (w *BindingWatcher) logIfNewlyStuck(cluster logicalcluster.Name, before, after []bindingInfo) {
	isStuck := func(binding bindingInfo) bool { return binding.grants.NamingConflict }
	if slices.ContainsFunc(after, isStuck) && !slices.ContainsFunc(before, isStuck) {
		telemetry.Warn(w.Endpoint.Log,
			"A tenant is stuck on old schemas, because another API in its workspace has one of the export's names",
			"cluster", cluster.String(), "workspace", after[0].path)
	}
}
