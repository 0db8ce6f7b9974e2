package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

var (
	// ErrNotServed is the health of an informer whose kind is not in the server's discovery.
	ErrNotServed = errors.New("it is not served")
	// ErrIdleShard is the health of an informer whose kind is in discovery but answers 404. kcp does that
	// on a shard where no workspace binds the kind.
	ErrIdleShard = errors.New("the shard does not serve it yet")
)

// An Informer keeps a Store filled with the objects of one kind, from all clusters of one server.
type Informer struct {
	Store
	Kind Kind

	informers *Informers
	reflector *listwatch.Reflector[client.Object]
	rule      Rule
	newObject objectFactory
	log       logr.Logger
	failures  telemetry.FailureLog
	startedAt time.Time

	// resource is the kind's entry in discovery. It is nil until that has been found.
	resource  atomic.Pointer[metav1.APIResource]
	hasListed atomic.Bool
	synced    chan struct{}
	// restored is set from the moment that the reflector notices a restore until its list has been stored.
	restored atomic.Bool
	// hasReceived is set once a list has reached the Store, even in part. Only the reflector uses it.
	hasReceived bool

	// stop ends the reflector. wasUsed is set by each GetOrStart, and cleared by each sweep.
	stop     context.CancelFunc
	wasUsed  atomic.Bool
	isPinned atomic.Bool

	mu     sync.Mutex
	health error
	// attemptDone is closed, and replaced by a new channel, each time that a list or a watch succeeds or fails.
	attemptDone chan struct{}
}

// Synced is closed once the informer has listed its kind, or has found that the server does not serve it.
func (i *Informer) Synced() <-chan struct{} { return i.synced }

// HasListed reports whether a list has ever succeeded.
func (i *Informer) HasListed() bool { return i.hasListed.Load() }

// Err returns nil while the watch is open, and otherwise the reason why it is not.
func (i *Informer) Err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.health
}

// NewObject returns an empty object of the informer's kind.
func (i *Informer) NewObject() client.Object {
	obj, _ := i.newObject()
	obj.GetObjectKind().SetGroupVersionKind(i.Kind.GroupVersionKind)
	return obj
}

// Namespaced reports whether discovery has shown the kind to be namespaced.
func (i *Informer) Namespaced() bool {
	resource := i.resource.Load()
	return resource != nil && resource.Namespaced
}

// Resource returns the kind's resource. Until discovery has answered, the kind's name stands in for the plural.
func (i *Informer) Resource() schema.GroupResource {
	if resource := i.resource.Load(); resource != nil {
		return schema.GroupResource{Group: i.Kind.Group, Resource: resource.Name}
	}
	return schema.GroupResource{Group: i.Kind.Group, Resource: i.Kind.Kind}
}

// wants reports whether the objects in a namespace of a cluster are cached.
func (i *Informer) wants(cluster logicalcluster.Name, namespace string) bool {
	return i.rule.Covers(namespace) && (i.Kind.AllTenants || i.informers.Caches(cluster))
}

func (i *Informer) warnOverLimit(cluster logicalcluster.Name) {
	telemetry.Warn(i.log, "A tenant's objects exceed the cache limit; further ones are read from the server",
		"cluster", cluster.String(), "limit", i.Limit)
}

// IsUnboundForeignKind reports whether the kind is claimed from another export that no workspace on this
// shard binds. The shard then has no such objects, and its 404 is not a failure.
func (i *Informer) IsUnboundForeignKind() bool { return i.isUnboundForeignKind(i.Err()) }

func (i *Informer) isUnboundForeignKind(health error) bool {
	return errors.Is(health, ErrIdleShard) && i.informers.isForeign(i.Resource())
}

// WaitUntilReadable returns nil once the Store can answer a read. It waits for one attempt to list, and for more only
// while the server prepares a new kind. So reading a kind which can never be listed returns an error and does not hang.
func (i *Informer) WaitUntilReadable(ctx context.Context) error {
	for {
		err := i.awaitAttempt(ctx)
		if !isFillingCache(err) || !i.isNew() || ctx.Err() != nil {
			return err
		}
	}
}

func (i *Informer) awaitAttempt(ctx context.Context) error {
	if i.HasListed() {
		return nil
	}
	i.mu.Lock()
	health, attemptDone := i.health, i.attemptDone
	i.mu.Unlock()

	// A read is made for a tenant, so the shard is no longer idle, and another attempt is worth making now.
	wasIdle := errors.Is(health, ErrIdleShard)
	if wasIdle {
		i.reflector.Retry.Notify()
	}
	attemptExpected := wasIdle || errors.Is(health, listwatch.ErrPending) || (isFillingCache(health) && i.isNew())
	if attemptExpected && !i.HasListed() {
		select {
		case <-attemptDone:
			health = i.Err()
		case <-ctx.Done():
			return fmt.Errorf("cannot read %s from the cache: %w: %w", i.Kind, health, ctx.Err())
		case <-i.informers.ctx.Done():
			health = i.informers.ctx.Err()
		}
	}

	if i.HasListed() || i.readsAsEmpty(health) {
		return nil
	}
	return fmt.Errorf("cannot read %s from the cache: %w", i.Kind, health)
}

// readsAsEmpty reports whether a kind that cannot be listed is known to have no objects.
func (i *Informer) readsAsEmpty(health error) bool {
	// A multicluster-runtime controller watches its kinds in all exports, including those that lack them.
	// Reading a kind that is not served and not watched is a mistake, which the caller should hear about.
	watchedButNotServed := errors.Is(health, ErrNotServed) && i.HasHandlers()
	return watchedButNotServed || i.isUnboundForeignKind(health)
}
