package tenant

import (
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// followSchemas tells the informers what a change of one workspace's bindings means for the schemas with which kcp
// serves the shard. The caller holds the watcher's lock.
func (w *BindingWatcher) followSchemas(cluster logicalcluster.Name, before, after []bindingInfo) {
	informers := w.Endpoint.Informers
	w.logIfNewlyStuck(cluster, before, after)
	disagreed := informers.BindingsDisagree()
	disagrees := disagreed
	if keysChanged := w.countSchemas(before, after); keysChanged {
		disagrees = w.bindingsDisagree()
	}

	// A watch keeps the schema that it was opened with, even after the last binding with that schema is gone.
	needsNewLists := schemasChanged(before, after) || (disagreed && !disagrees)
	if needsNewLists && w.takeRelistAllowance(cluster) {
		informers.NoteSchemaChange()
	}
	informers.SetBindingsDisagree(disagrees)
}

// takeRelistAllowance lets each workspace cause new lists of the shard once for each change of the export's schemas.
// A tenant can write its binding's status, and could otherwise keep the whole shard being listed.
func (w *BindingWatcher) takeRelistAllowance(cluster logicalcluster.Name) bool {
	current := w.Endpoint.Informers.ExportSchemas()
	if w.causedRelist == nil || !slices.Equal(current, w.schemasOfRelists) {
		w.causedRelist = sets.New[logicalcluster.Name]()
		w.schemasOfRelists = current
	}
	if w.causedRelist.Has(cluster) {
		return false
	}
	w.causedRelist.Insert(cluster)
	return true
}

// schemasChanged reports whether a binding that had schemas bound now has others.
func schemasChanged(before, after []bindingInfo) bool {
	for _, old := range before {
		for _, updated := range after {
			if old.name == updated.name && old.grants.Schemas != "" && old.grants.Schemas != updated.grants.Schemas {
				return true
			}
		}
	}
	return false
}

// countSchemas replaces a workspace's bindings in bindingsBySchemas.
func (w *BindingWatcher) countSchemas(before, after []bindingInfo) (keysChanged bool) {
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
	return keysChanged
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
