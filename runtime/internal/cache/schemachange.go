package cache

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// While kcp moves an export to a new schema, a newly opened watch can be served with the old schema. It
// then prunes the new fields for as long as it stays open, and looks like any healthy watch. The runtime
// defends against that in three ways:
//
//   - Until informers have listed for the last time, and while bindings disagree, objects are read from the server.
//   - Informers list again every relistPeriod, until relistWindow after the last sign of a change.
//   - For a further patchWindow, clients send an update of a cached object as a patch. An update would
//     erase the fields that the cached copy lacked.
const (
	relistPeriod = 5 * time.Second
	relistWindow = 20 * time.Second
	patchWindow  = 2 * time.Minute
)

// schemaChange is the state of a set of Informers during those two windows.
type schemaChange struct {
	active atomic.Bool
	// bindingsDisagree is true while the shard's bindings have different schemas for one resource. kcp may
	// then serve a wildcard request with any of them.
	bindingsDisagree atomic.Bool
	// exportSchemas holds the name of the export's current schema for each of its resources.
	exportSchemas atomic.Pointer[map[schema.GroupResource]string]

	mu         sync.Mutex
	lastSignAt time.Time
	// superseded holds the cached objects that a new list returned with the same resource version but
	// other content. A reconciler may still be working on a copy of one.
	superseded map[supersededKey]entry
}

type supersededKey struct {
	informer *Informer
	key      Key
}

// NoteSchemaChange starts or extends the windows. Call it on any sign that the export's schemas are changing.
func (s *Informers) NoteSchemaChange() {
	change := &s.schemaChange
	change.mu.Lock()
	defer change.mu.Unlock()
	change.lastSignAt = time.Now()
	if wasActive := change.active.Swap(true); !wasActive {
		change.superseded = map[supersededKey]entry{}
		s.goroutines.Go(s.relistDuringSchemaChange)
	}
}

// SchemaChanging reports whether a schema change is in progress or was recent.
func (s *Informers) SchemaChanging() bool { return s.schemaChange.active.Load() }

// SetExportSchemas tells the informers the names of the export's current schemas.
func (s *Informers) SetExportSchemas(names []string) {
	byResource := map[schema.GroupResource]string{}
	for _, name := range names {
		byResource[kcpapi.ResourceOfSchema(name)] = name
	}
	s.schemaChange.exportSchemas.Store(&byResource)
}

// ExportSchema returns the name of the export's current schema for the informer's kind. It returns "" for a
// kind that the export does not offer itself.
func (i *Informer) ExportSchema() string {
	byResource := i.informers.schemaChange.exportSchemas.Load()
	if byResource == nil {
		return ""
	}
	return (*byResource)[i.Resource()]
}

// ExportSchemas returns the sorted names of the export's current schemas.
func (s *Informers) ExportSchemas() []string {
	byResource := s.schemaChange.exportSchemas.Load()
	if byResource == nil {
		return nil
	}
	return slices.Sorted(maps.Values(*byResource))
}

// SetBindingsDisagree says whether the shard's bindings have different schemas for one resource.
func (s *Informers) SetBindingsDisagree(disagree bool) {
	s.schemaChange.bindingsDisagree.Store(disagree)
}

// BindingsDisagree returns what was last passed to SetBindingsDisagree.
func (s *Informers) BindingsDisagree() bool { return s.schemaChange.bindingsDisagree.Load() }

// MayHaveWrongSchema reports whether kcp may have served the cached objects with an outdated schema, so that
// they lack fields or defaults. A read in the tenant's own cluster always gets the schema of its binding.
func (i *Informer) MayHaveWrongSchema() bool {
	change := &i.informers.schemaChange
	isSuspect := change.bindingsDisagree.Load() || change.isRelisting()
	return isSuspect && i.ExportSchema() != ""
}

// isRelisting reports whether the last list after a schema change may be still to come.
func (c *schemaChange) isRelisting() bool {
	if !c.active.Load() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.lastSignAt) < relistWindow+2*relistPeriod
}

func (s *Informers) relistDuringSchemaChange() {
	for async.Sleep(s.ctx, relistPeriod) {
		sinceLastSign, ended := s.schemaChange.endIfOver()
		if ended {
			return
		}
		// The extra period makes sure that one list begins after the window has closed.
		if sinceLastSign >= relistWindow+relistPeriod {
			continue
		}
		for _, i := range s.All() {
			if !i.Kind.isBuiltIn() {
				i.reflector.Relist()
			}
		}
	}
}

func (c *schemaChange) endIfOver() (sinceLastSign time.Duration, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sinceLastSign = time.Since(c.lastSignAt)
	if sinceLastSign <= relistWindow+patchWindow {
		return sinceLastSign, false
	}
	c.active.Store(false)
	c.superseded = nil
	return sinceLastSign, true
}

// rememberSuperseded keeps a cached object that a new list has returned with other content.
func (c *schemaChange) rememberSuperseded(i *Informer, key Key, cached entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.superseded != nil {
		c.superseded[supersededKey{informer: i, key: key}] = cached
	}
}

// PatchBase returns the object that the cache gave to readers at a resource version, from which a patch
// can be computed during a schema change. It returns nil if the cache has no such object, and for built-in kinds.
func (s *Informers) PatchBase(kind Kind, key Key, resourceVersion string) client.Object {
	i := s.Get(kind)
	if i == nil || kind.isBuiltIn() {
		return nil
	}
	s.schemaChange.mu.Lock()
	defer s.schemaChange.mu.Unlock()
	superseded := s.schemaChange.superseded[supersededKey{informer: i, key: key}]
	current, _ := i.entryAt(key)
	for _, candidate := range []entry{superseded, current} {
		// Readers get a partial object from the server, with all its fields.
		if candidate.exists() && !candidate.isPartial && candidate.GetResourceVersion() == resourceVersion {
			return candidate.object()
		}
	}
	return nil
}
