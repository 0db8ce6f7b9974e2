package apiexport

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// Options say where the exports are, and where their tenants go.
type Options struct {
	Shared endpoint.Shared
	// CredentialsFor, if set, returns the credentials for an endpoint, whose Host is the URL to connect to.
	CredentialsFor func(url string) transport.Credentials
	// Server reaches kcp, and Workspace is the provider workspace there.
	Server    *transport.Pool
	Workspace logicalcluster.Path
	// Scope limits this replica to some shards.
	Scope kcpapi.Scope
	Table *tenant.Table
	Paths tenant.PathPolicy
	Log   logr.Logger
}

// Supervisors runs one supervisor for each export that is served by name or matches a label selector.
type Supervisors struct {
	Options
	goroutines async.Group

	mu sync.Mutex
	// ctx is nil before Start.
	ctx context.Context
	// served and withdrawn hold the names that were last passed to Serve and to Withdraw.
	served    sets.Set[string]
	withdrawn sets.Set[string]
	// selections are keyed by their label selector.
	selections map[string]*selection
	running    map[string]*supervisor
	// stopping holds the supervisors that have been cancelled and have not ended yet.
	stopping map[string]*supervisor
	// requiredKinds has one entry for each call of Require. The slices are replaced, never modified.
	requiredKinds map[string][]cache.Kind
}

// NewSupervisors returns a set of supervisors that serves nothing until Start.
func NewSupervisors(opts Options) *Supervisors {
	return &Supervisors{
		Options:       opts,
		served:        sets.New[string](),
		withdrawn:     sets.New[string](),
		selections:    map[string]*selection{},
		running:       map[string]*supervisor{},
		stopping:      map[string]*supervisor{},
		requiredKinds: map[string][]cache.Kind{},
	}
}

func (s *Supervisors) credentialsFor(url string) transport.Credentials {
	if s.CredentialsFor != nil {
		return s.CredentialsFor(url)
	}
	credentials := s.Shared.Credentials
	credentials.Config = kcpclient.EndpointAccess{}.ConfigFor(credentials.Config, url)
	return credentials
}

// Names returns the sorted names of the exports that are being served.
func (s *Supervisors) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.running))
}

// Start serves the exports until ctx ends. It does not block.
func (s *Supervisors) Start(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ctx = ctx
	s.sync()
}

// Wait returns when all supervisors have ended.
func (s *Supervisors) Wait() { s.goroutines.Close() }

// Serve adds an export by name.
func (s *Supervisors) Serve(export string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served.Insert(export)
	s.withdrawn.Delete(export)
	s.sync()
}

// Withdraw stops serving an export, even if a selector matches it. It returns once the export's tenants
// are disengaged.
func (s *Supervisors) Withdraw(export string) {
	s.mu.Lock()
	s.served.Delete(export)
	s.withdrawn.Insert(export)
	s.sync()
	stopping := s.stopping[export]
	s.mu.Unlock()

	if stopping != nil {
		<-stopping.done
	}
}

// Require starts an informer for a kind on each endpoint of an export, and makes the export unhealthy
// while that informer fails. That lasts until release is called.
func (s *Supervisors) Require(export string, kind cache.Kind) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setRequiredKinds(export, append(slices.Clone(s.requiredKinds[export]), kind))
	return sync.OnceFunc(func() { s.releaseKind(export, kind) })
}

func (s *Supervisors) releaseKind(export string, kind cache.Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kinds := slices.Clone(s.requiredKinds[export])
	i := slices.Index(kinds, kind)
	s.setRequiredKinds(export, slices.Delete(kinds, i, i+1))
}

func (s *Supervisors) setRequiredKinds(export string, kinds []cache.Kind) {
	s.requiredKinds[export] = kinds
	if sup := s.running[export]; sup != nil {
		sup.changed.Notify()
	}
}

func (s *Supervisors) kindsRequiredOf(export string) []cache.Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requiredKinds[export]
}

// sync starts and stops supervisors to match the names and selectors. The caller holds the lock.
func (s *Supervisors) sync() {
	if s.ctx == nil {
		return
	}
	wanted := s.served.Clone()
	for selector, sel := range s.selections {
		if sel.cancel == nil {
			s.startSelection(selector, sel)
		}
		wanted = wanted.Union(sel.matches)
	}
	wanted = wanted.Difference(s.withdrawn)

	for export, sup := range s.running {
		if !wanted.Has(export) {
			sup.cancel()
			s.stopping[export] = sup
			delete(s.running, export)
		}
	}
	for export := range wanted {
		if s.running[export] == nil {
			s.startSupervisor(export)
		}
	}
}

func (s *Supervisors) startSupervisor(export string) {
	ctx, cancel := context.WithCancel(s.ctx)
	sup := newSupervisor(s, export, cancel)
	previous := s.stopping[export]
	started := s.goroutines.Go(func() {
		// Two supervisors of one export would put the same tenants into the table.
		if previous != nil {
			<-previous.done
		}
		sup.run(ctx)
		close(sup.done)
		s.forgetStopped(sup)
	})
	if started {
		s.running[export] = sup
	}
}

func (s *Supervisors) forgetStopped(sup *supervisor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping[sup.export] == sup {
		delete(s.stopping, sup.export)
	}
}
