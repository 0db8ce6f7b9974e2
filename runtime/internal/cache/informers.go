package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

var undecodable = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_undecodable_objects_total",
	Help: "Times that an object was received which does not fit its Go type.",
}, []string{"export", "kind"})

// Options say which server a Set follows.
type InformerOptions struct {
	Client *rest.RESTClient
	// Prefix is put before /api and /apis.
	Prefix string
	Export string
	// Only is set for a server with one cluster, and names that.
	SingleCluster logicalcluster.Name
	Rules         map[schema.GroupKind]Rule
	Scheme        *runtime.Scheme
	Log           logr.Logger
	// Retries counts the attempts that fail.
	Retries prometheus.Counter
	// Changed is raised when an informer's Err may have changed.
	Changed async.Signal
}

// A Set starts an informer for each kind that is asked of it.
type Informers struct {
	InformerOptions
	ctx     context.Context
	running async.Group
	move    move

	borrowed atomic.Pointer[[]schema.GroupResource]

	mu        sync.RWMutex
	informers map[Kind]*Informer
}

// NewSet returns a Set whose informers run until ctx ends.
func NewInformers(ctx context.Context, opts InformerOptions) *Informers {
	return &Informers{InformerOptions: opts, ctx: ctx, informers: map[Kind]*Informer{}}
}

// Wait returns when all informers have stopped.
func (s *Informers) Wait() { s.running.Close() }

// Running returns the informer of a kind if there is one.
func (s *Informers) Get(kind Kind) *Informer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.informers[kind]
}

// For returns the informer of a kind, and starts it if need be. It never waits
// for the server, and fails only for a type that is not in the scheme.
func (s *Informers) GetOrStart(kind Kind) (*Informer, error) {
	if i := s.Get(kind); i != nil {
		return i, nil
	}
	factory, err := kind.factory(s.Scheme)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.informers[kind]; i != nil {
		return i, nil
	}
	i := &Informer{
		Kind: kind, set: s, factory: factory, log: s.Log.WithValues("kind", kind.GroupKind().String()),
		retry: async.NewSignal(), synced: make(chan struct{}), attempted: make(chan struct{}), err: listwatch.ErrPending,
	}
	s.informers[kind] = i
	undecodable.WithLabelValues(s.Export, kind.GroupKind().String()) // Prometheus sees no increase in a series that starts at 1.
	i.SingleCluster, i.limit = s.SingleCluster, s.Rules[kind.GroupKind()]
	i.loop = &listwatch.Reflector[client.Object]{Client: s.Client, Locate: i.locate, New: factory, Transform: kind.trimmer(), Sink: i, Retry: i.retry}
	s.running.Go(func() { i.loop.Run(s.ctx) })
	return i, nil
}

// All returns the running informers in a stable order.
func (s *Informers) All() []*Informer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.informers), func(a, b *Informer) int {
		return strings.Compare(a.Kind.String(), b.Kind.String())
	})
}

// Borrow names the claimed resources that other exports offer. Whether a shard serves one is up to the tenants.
func (s *Informers) SetForeignResources(resources []schema.GroupResource) {
	s.borrowed.Store(&resources)
}

// Retry makes the informers that wait in the given state try again now.
func (s *Informers) Retry(state error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, i := range s.informers {
		if errors.Is(i.Err(), state) {
			i.retry.Notify()
		}
	}
}
