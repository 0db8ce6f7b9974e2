package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// InformerOptions say which server a set of Informers watches.
type InformerOptions struct {
	Client *rest.RESTClient
	// PathPrefix comes before /api and /apis in each URL. For a virtual workspace it is "/clusters/*".
	PathPrefix string
	// Export labels metrics. It is empty unless the server is a virtual workspace.
	Export string
	// SingleCluster is set for a server that has only one cluster, and names that cluster.
	SingleCluster logicalcluster.Name
	Limits
	Scheme *runtime.Scheme
	Log    logr.Logger
	// Retries counts the lists and watches that fail.
	Retries prometheus.Counter
	// Changed is notified when the Err of an informer may have changed.
	Changed async.Signal
}

// Informers holds the informers of one server, and starts each when it is first asked for.
type Informers struct {
	InformerOptions
	ctx              context.Context
	goroutines       async.Group
	schemaChange     schemaChange
	foreignResources atomic.Pointer[[]schema.GroupResource]

	mu     sync.RWMutex
	byKind map[Kind]*Informer
	// required are the kinds whose informers run even if nothing uses them.
	required []Kind
}

// NewInformers returns an empty set. The informers that it starts run until ctx ends.
func NewInformers(ctx context.Context, opts InformerOptions) *Informers {
	s := &Informers{InformerOptions: opts, ctx: ctx, byKind: map[Kind]*Informer{}}
	s.scheduleSweep()
	return s
}

// Wait returns when all informers have stopped.
func (s *Informers) Wait() { s.goroutines.Close() }

// Get returns the informer of a kind, or nil if none has been started.
func (s *Informers) Get(kind Kind) *Informer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKind[kind]
}

// GetOrStart returns the informer of a kind, and starts it if it is not running. It does not wait for
// the server, and fails only if the kind's Go type is not in the scheme.
//
// A caller that keeps the informer must subscribe to it or pin it, because an unused informer is stopped.
func (s *Informers) GetOrStart(kind Kind) (*Informer, error) {
	if i := s.getForUse(kind); i != nil {
		return i, nil
	}
	factory, err := kind.factory(s.Scheme)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.byKind[kind]; i != nil {
		return i, nil
	}
	i := s.newInformer(kind, factory)
	s.byKind[kind] = i
	ctx, stop := context.WithCancel(s.ctx)
	i.stop = stop
	i.wasUsed.Store(true)
	s.goroutines.Go(func() { i.reflector.Run(ctx) })
	return i, nil
}

func (s *Informers) newInformer(kind Kind, factory objectFactory) *Informer {
	i := &Informer{
		Store:       Store{SingleCluster: s.SingleCluster, Limit: s.TenantBytes},
		Kind:        kind,
		informers:   s,
		rule:        s.Rules[kind.GroupKind()],
		newObject:   factory,
		log:         s.Log.WithValues("kind", kind.GroupKind().String()),
		startedAt:   time.Now(),
		synced:      make(chan struct{}),
		health:      listwatch.ErrPending,
		attemptDone: make(chan struct{}),
	}
	i.reflector = &listwatch.Reflector[client.Object]{
		Client:    s.Client,
		Locate:    i.locate,
		New:       factory,
		Transform: kind.transform(),
		Sink:      informerSink{i},
		Retry:     async.NewSignal(),
	}
	if s.IncludesCluster != nil || len(i.rule.Namespaces) > 0 {
		i.reflector.Wants = i.wants
	}
	i.OverLimit = i.warnOverLimit
	// The series is created at 0, because Prometheus sees no increase in a series that starts at 1.
	undecodableTotal.WithLabelValues(s.Export, kind.GroupKind().String())
	return i
}

// All returns the running informers, sorted by kind.
func (s *Informers) All() []*Informer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byKind), func(a, b *Informer) int {
		return strings.Compare(a.Kind.String(), b.Kind.String())
	})
}

// SetForeignResources tells the informers which resources the export claims from other exports.
func (s *Informers) SetForeignResources(resources []schema.GroupResource) {
	s.foreignResources.Store(&resources)
}

// IsOfAnExport reports whether a resource is offered by this export, or claimed from another one.
func (s *Informers) IsOfAnExport(resource schema.GroupResource) bool {
	offered := s.schemaChange.exportSchemas.Load()
	return s.isForeign(resource) || (offered != nil && (*offered)[resource] != "")
}

func (s *Informers) isForeign(resource schema.GroupResource) bool {
	foreign := s.foreignResources.Load()
	return foreign != nil && slices.Contains(*foreign, resource)
}

// Retry ends the backoff of each informer whose Err is the given one.
func (s *Informers) Retry(health error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, i := range s.byKind {
		if errors.Is(i.Err(), health) {
			i.reflector.Retry.Notify()
		}
	}
}
