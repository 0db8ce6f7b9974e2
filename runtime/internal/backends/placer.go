package backends

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Placer chooses backends, and keeps the records of its choices. All controllers of a manager share one.
type Placer struct {
	Backends *Set
	// Provider is the provider workspace, which holds the records in Namespace.
	Provider  *tenant.Tenant
	Namespace string

	start    sync.Once
	informer *cache.Informer
	startErr error
	failures recentFailures

	mu sync.Mutex
	// recorded counts the cached records, by backend and export.
	recorded map[string]map[string]int
	// chosen has the backend of each record that this replica has created, and that is not cached yet.
	chosen map[records.PlacementKey]string
	users  map[*User]struct{}
	// reconciles counts the running reconciles that rely on each record. releasing has those that are being deleted.
	reconciles map[records.PlacementKey]int
	releasing  map[records.PlacementKey]struct{}
}

// A User is a controller whose objects are placed.
type User struct {
	Export string
	// Use makes the controller watch its children in a backend. It returns false if there is no such backend.
	// It must not block.
	Use func(backend string) (children.Backend, bool)
}

// Start starts the informer for the records, unless it runs.
func (p *Placer) Start() error {
	p.start.Do(func() {
		informer, err := p.Provider.Endpoint.Informers.GetOrStart(cache.Kind{
			GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
			Labels:           records.TypeLabel + "=" + records.PlacementType,
			Namespace:        p.Namespace,
		})
		if err != nil {
			p.startErr = err
			return
		}
		p.mu.Lock()
		p.informer = informer
		p.recorded = map[string]map[string]int{}
		p.chosen = map[records.PlacementKey]string{}
		p.users = map[*User]struct{}{}
		p.reconciles = map[records.PlacementKey]int{}
		p.releasing = map[records.PlacementKey]struct{}{}
		p.mu.Unlock()
		informer.Subscribe(informer.SingleCluster, p)
	})
	return p.startErr
}

// AddUser has a controller use each backend that a record of its export names, now or later, until remove is called.
// A backend that has nothing of the export is not watched, so it need not serve the kinds of the children.
func (p *Placer) AddUser(user *User) (remove func()) {
	p.mu.Lock()
	p.users[user] = struct{}{}
	p.mu.Unlock()

	useRecorded := func() {
		for _, b := range p.Backends.All() {
			if p.recordsOf(b.Name)[user.Export] > 0 {
				user.Use(b.Name)
			}
		}
	}
	stopObserving := p.Backends.Observe(useRecorded)
	useRecorded()
	return func() {
		stopObserving()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.users, user)
	}
}

// Handle implements cache.Handler for the records.
func (p *Placer) Handle(event cache.Event) {
	if record, ok := records.ReadPlacement(event.Old); ok {
		p.count(record, -1)
	}
	if record, ok := records.ReadPlacement(event.New); ok {
		p.count(record, 1)
		for _, backend := range record.Backends {
			p.useInAllControllers(record.Export, backend)
		}
	}
}

func (p *Placer) count(record records.Placement, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.chosen, record.PlacementKey)
	for _, backend := range record.Backends {
		if p.recorded[backend] == nil {
			p.recorded[backend] = map[string]int{}
		}
		p.recorded[backend][record.Export] += change
	}
}

func (p *Placer) useInAllControllers(export, backend string) {
	p.mu.Lock()
	users := slices.Collect(maps.Keys(p.users))
	p.mu.Unlock()
	for _, user := range users {
		if user.Export == export {
			user.Use(backend)
		}
	}
}

func (p *Placer) recordsOf(backend string) (byExport map[string]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.recorded[backend])
}

// Load returns the number of tenants' namespaces that are placed in a backend.
func (p *Placer) Load(backend string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loadOf(backend)
}

// loadOf expects the lock to be held.
func (p *Placer) loadOf(backend string) int {
	load := 0
	for _, count := range p.recorded[backend] {
		load += count
	}
	for _, chosen := range p.chosen {
		if chosen == backend {
			load++
		}
	}
	return load
}

// Err returns one line for each backend that records name, and that the manager does not have.
func (p *Placer) Err() error {
	p.mu.Lock()
	named := slices.Sorted(maps.Keys(p.recorded))
	p.mu.Unlock()

	var errs []error
	for _, name := range named {
		if _, exists := p.Backends.Get(name); !exists && p.Load(name) > 0 {
			errs = append(errs, fmt.Errorf("backend %q is missing, although tenants' namespaces are placed there (%d); add it again",
				name, p.Load(name)))
		}
	}
	return errors.Join(errs...)
}

// cached returns a record from the cache, which may be out of date.
func (p *Placer) cached(key records.PlacementKey) (records.Placement, bool) {
	return records.ReadPlacement(p.informer.Get(p.informer.KeyOf(records.Placement{PlacementKey: key}.ConfigMap(p.Namespace))))
}

// WaitUntilReadable returns nil once the records have been listed.
func (p *Placer) WaitUntilReadable(ctx context.Context) error {
	if err := p.Start(); err != nil {
		return err
	}
	return p.informer.WaitUntilReadable(ctx)
}
