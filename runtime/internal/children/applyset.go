package children

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An ApplySet tracks the children that one reconcile has read and applied.
type ApplySet struct {
	// Controller is the controller's name, from which the field manager and the record annotation are named.
	Controller string
	// ChildLabel, if set, is a label key that each child in its owner's workspace must have.
	ChildLabel string
	// AnyNamespace allows children outside their owner's namespace, and cluster-scoped ones.
	AnyNamespace bool
	// Schemas, if set, has the schemas of custom kinds.
	Schemas managedfields.TypeConverter
	// WasBlocked is true if the owner's previous reconcile had a Blocker.
	WasBlocked bool
	// NoOpPatches, if set, remembers patches that changed nothing, so that they are not sent again. All
	// reconciles of a controller share it.
	NoOpPatches *lru.Cache

	mu sync.Mutex
	// readVersions holds the resource version at which the reconciler last read each object. It is "" if
	// the reconciler found that the object did not exist.
	readVersions map[childKey]string
	// applied holds the children that were passed to Apply, whether or not that succeeded.
	applied sets.Set[childKey]
	// skippedBackends are those in which the reconciler says that the object has no children.
	skippedBackends []string
	writes          []Write
	blocker         *Blocker
}

// A Write is a create or a patch with which Apply has changed a child.
type Write struct {
	// Child is its kind and name.
	Child string
	// Backend is empty for the owner's own workspace.
	Backend string
	// Digest identifies the fields that the reconciler asked for.
	Digest string
	// ManagedFields are the child's from before the write, and Manager is the controller's own name in them.
	ManagedFields []metav1.ManagedFieldsEntry
	Manager       string
}

// A Blocker is an object that has the name of a child, but is somebody else's or is being deleted.
type Blocker struct {
	// Backend is empty for the owner's own workspace.
	Backend string
	Kind    schema.GroupKind
	Key     client.ObjectKey
	// Reason is that of the Waiting error which Apply has returned.
	Reason string
}

func (s *ApplySet) addWrite(write Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = append(s.writes, write)
}

// Writes returns the writes so far.
func (s *ApplySet) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writes
}

func (s *ApplySet) setBlocker(blocker *Blocker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blocker = blocker
}

// Blocker returns the object that has last kept a child from being applied, or nil.
func (s *ApplySet) Blocker() *Blocker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.blocker
}

type childKey struct {
	// backend is empty for the owner's own workspace.
	backend string
	kind    schema.GroupKind
	client.ObjectKey
}

func (s *ApplySet) markApplied(key childKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.applied == nil {
		s.applied = sets.New[childKey]()
	}
	s.applied.Insert(key)
}

// Keep exempts a stored child in a backend from this reconcile's pruning.
func (s *ApplySet) Keep(backend string, kind schema.GroupKind, key client.ObjectKey) {
	s.markApplied(childKey{backend: backend, kind: kind, ObjectKey: key})
}

func (s *ApplySet) wasApplied(key childKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied.Has(key)
}

func (s *ApplySet) setReadVersion(key childKey, resourceVersion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readVersions == nil {
		s.readVersions = map[childKey]string{}
	}
	s.readVersions[key] = resourceVersion
}

func (s *ApplySet) readVersion(key childKey) (resourceVersion string, wasRead bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resourceVersion, wasRead = s.readVersions[key]
	return resourceVersion, wasRead
}

// SkipBackend records that the object has no children in a backend.
func (s *ApplySet) SkipBackend(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skippedBackends = append(s.skippedBackends, name)
}

// Skips reports whether SkipBackend has been called for a backend.
func (s *ApplySet) Skips(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.skippedBackends, name)
}
