// Package cache keeps one wildcard list-watch per kind and server, and feeds a router with it.
package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

var (
	// ErrNotServed is the state of a kind that the server's discovery does not list.
	ErrNotServed = errors.New("it is not served")
	// ErrIdle is the state of a kind that is listed but answers 404, as kcp does on a shard with no binding.
	ErrIdleShard = errors.New("the shard does not serve it yet")
)

// An Informer holds the objects of one kind, from every cluster of one server.
type Informer struct {
	Store
	Kind Kind

	set     *Informers
	loop    *listwatch.Reflector[client.Object]
	limit   Rule
	factory func() (client.Object, any)
	log     logr.Logger
	retry   async.Signal
	trouble telemetry.FailureLog

	resource atomic.Pointer[metav1.APIResource]
	listed   atomic.Bool
	synced   chan struct{}

	mu        sync.Mutex
	err       error
	attempted chan struct{} // closed and replaced with every outcome
}

// Synced is closed once the informer has the kind's objects, or knows that there are none.
func (i *Informer) Synced() <-chan struct{} { return i.synced }

// New returns an empty object of the kind.
func (i *Informer) New() client.Object {
	obj, _ := i.factory()
	obj.GetObjectKind().SetGroupVersionKind(i.Kind.GroupVersionKind)
	return obj
}

// Namespaced reports whether the kind is known to be namespaced.
func (i *Informer) Namespaced() bool {
	resource := i.resource.Load()
	return resource != nil && resource.Namespaced
}

// Resource has the plural of the kind, or the kind itself while that is unknown.
func (i *Informer) Resource() schema.GroupResource {
	if resource := i.resource.Load(); resource != nil {
		return schema.GroupResource{Group: i.Kind.Group, Resource: resource.Name}
	}
	return schema.GroupResource{Group: i.Kind.Group, Resource: i.Kind.Kind}
}

// Err returns why the informer is not following the server now.
func (i *Informer) Err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}

// Dormant is true of a borrowed kind that the shard does not serve, as when nobody there binds it.
func (i *Informer) IsUnboundForeignKind() bool { return i.dormantIn(i.Err()) }

func (i *Informer) dormantIn(state error) bool {
	borrowed := i.set.borrowed.Load()
	return errors.Is(state, ErrIdleShard) && borrowed != nil && slices.Contains(*borrowed, i.Resource())
}

// Await returns nil once the store can answer a read. It waits for at most one
// attempt, so that a kind which can never be listed gives an error, not a hang.
func (i *Informer) WaitUntilReadable(ctx context.Context) error {
	if i.listed.Load() {
		return nil
	}
	i.mu.Lock()
	err, attempted := i.err, i.attempted
	i.mu.Unlock()
	// Whoever reads has a tenant, so the shard is no longer idle.
	if errors.Is(err, ErrIdleShard) {
		i.retry.Notify()
	}
	if !i.listed.Load() && (errors.Is(err, ErrIdleShard) || errors.Is(err, listwatch.ErrPending)) {
		select {
		case <-attempted:
			err = i.Err()
		case <-ctx.Done():
			return fmt.Errorf("cannot read %s from the cache: %w: %w", i.Kind, err, ctx.Err())
		case <-i.set.ctx.Done():
			err = i.set.ctx.Err()
		}
	}
	// A controller may watch a kind on exports that lack it. Any other read of one is a mistake.
	if i.listed.Load() || i.dormantIn(err) || errors.Is(err, ErrNotServed) && i.HasHandlers() {
		return nil
	}
	return fmt.Errorf("cannot read %s from the cache: %w", i.Kind, err)
}

// Listed reports whether a list has ever succeeded.
func (i *Informer) Listed() bool { return i.listed.Load() }

// Replace implements listwatch.Sink.
func (i *Informer) Replace(items []listwatch.Item[client.Object]) {
	objects := make([]client.Object, 0, len(items))
	misfits := map[Key]error{}
	for _, item := range items {
		switch {
		case !i.covers(item):
		case item.Undecodable != nil:
			misfits[i.misfit(item.Undecodable)] = item.Undecodable.Err
		default:
			objects = append(objects, item.Object)
		}
	}
	i.noteCorrections(objects)
	i.mu.Lock()
	if !i.listed.Load() {
		// Handlers start reconciles at once, whose reads must wait and not meet an earlier failure.
		i.err = listwatch.ErrPending
	}
	i.mu.Unlock()
	i.Store.Replace(objects, misfits, !closed(i.synced))
	i.listed.Store(true)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.settle(true)
}

// Change implements listwatch.Sink.
func (i *Informer) Update(item listwatch.Item[client.Object], deleted bool) {
	switch {
	case !i.covers(item):
	case deleted && item.Undecodable != nil:
		i.Delete(i.KeyOf(item.Undecodable), nil)
	case deleted:
		i.Delete(i.KeyOf(item.Object), item.Object)
	case item.Undecodable != nil:
		i.MarkUndecodable(i.misfit(item.Undecodable), item.Undecodable.Err)
	default:
		i.Put(item.Object)
	}
}

func (i *Informer) covers(item listwatch.Item[client.Object]) bool {
	if item.Undecodable != nil {
		return i.limit.Covers(item.Undecodable.Namespace)
	}
	return i.limit.Covers(item.Object.GetNamespace())
}

func (i *Informer) misfit(m *listwatch.Undecodable) Key {
	key := i.KeyOf(m)
	undecodable.WithLabelValues(i.set.Export, i.Kind.GroupKind().String()).Inc()
	telemetry.Warn(i.log, "An object does not fit its Go type and is not served until it is mended",
		"cluster", key.Cluster.String(), "namespace", key.Namespace, "name", key.Name, "err", m.Err.Error())
	return key
}

// Report implements listwatch.Sink.
func (i *Informer) ReportHealth(err error) {
	if apierrors.IsNotFound(err) {
		err = ErrIdleShard
	}
	absent := errors.Is(err, ErrIdleShard) || errors.Is(err, ErrNotServed)
	err = apierror.Explain(i.withCure(err))
	if err != nil && !absent {
		i.set.Retries.Inc()
	}
	if !absent || i.SingleCluster != "" {
		i.trouble.Record(i.log, "Watching", err)
	}
	i.mu.Lock()
	i.err = err
	i.settle(absent)
	i.mu.Unlock()
	i.set.Changed.Notify()
}

func (i *Informer) withCure(err error) error {
	switch single := i.SingleCluster != ""; {
	case apierrors.IsForbidden(err) && single:
		return fmt.Errorf("%w; grant list and watch on it", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant list and watch on apiexports/content, and in the claim if it has verbs", err)
	case errors.Is(err, ErrNotServed) && single:
		return fmt.Errorf("%w; install its CRD", err)
	case errors.Is(err, ErrNotServed):
		return fmt.Errorf("%w, since the export neither serves nor claims it; publish its CRD, or add a claim", err)
	}
	return err
}

func (i *Informer) settle(synced bool) {
	if synced && !closed(i.synced) {
		close(i.synced)
	}
	close(i.attempted)
	i.attempted = make(chan struct{})
}

// locate asks discovery, and not the REST mapper, which takes no context and never forgets a kind.
func (i *Informer) locate(ctx context.Context) (listwatch.Collection, error) {
	base := path.Join(i.set.Prefix, "apis", i.Kind.Group, i.Kind.Version)
	if i.Kind.Group == "" {
		base = path.Join(i.set.Prefix, "api", i.Kind.Version)
	}
	resources, err := discover(ctx, i.set.Client, base)
	if client.IgnoreNotFound(err) != nil {
		return listwatch.Collection{}, err
	}
	for _, resource := range resources {
		if resource.Kind == i.Kind.Kind && !strings.Contains(resource.Name, "/") {
			i.resource.Store(&resource)
			if i.Kind.Namespace != "" {
				base = path.Join(base, "namespaces", i.Kind.Namespace)
			}
			return listwatch.Collection{Path: path.Join(base, resource.Name), LabelSelector: cmp.Or(i.Kind.Labels, i.limit.Labels)}, nil
		}
	}
	return listwatch.Collection{}, ErrNotServed
}

func discover(ctx context.Context, c *rest.RESTClient, groupVersion string) ([]metav1.APIResource, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	result := c.Get().AbsPath(groupVersion).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	var list metav1.APIResourceList
	err := json.Unmarshal(data, &list)
	return list.APIResources, err
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
