package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// deletionMemory is how long a replica remembers a deletion that it cannot act on. A standby does not know which
// deletions the leader has handled, so after a failover it handles all that it remembers.
const deletionMemory = 5 * time.Minute

// A tombstone is the last state of an object that has left the cache.
type tombstone struct {
	lastState client.Object
	// standbySince is when a standby added the tombstone. It is zero on the replica that serves the tenant.
	standbySince time.Time
}

// tombstones holds each tombstone until the Deleted function has been called for it. One name can have
// several, if the object was recreated and deleted again.
type tombstones struct {
	mu      sync.Mutex
	objects byRequest[[]tombstone]
}

func (t *tombstones) add(req request, lastState client.Object, onStandby bool) {
	added := tombstone{lastState: lastState}
	if onStandby {
		added.standbySince = time.Now()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// The same object can leave the cache twice, if a rejected claim has hidden it for a while.
	t.removeIf(req, func(other tombstone) bool { return other.lastState.GetUID() == lastState.GetUID() })
	existing, _ := t.objects.get(req)
	t.objects.set(req, append(existing, added))
}

// take returns the last states for a request, which this replica now serves. They no longer expire.
func (t *tombstones) take(req request) []client.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	existing, _ := t.objects.get(req)
	var lastStates []client.Object
	for i := range existing {
		existing[i].standbySince = time.Time{}
		lastStates = append(lastStates, existing[i].lastState)
	}
	return lastStates
}

func (t *tombstones) remove(req request, lastState client.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeIf(req, func(other tombstone) bool { return other.lastState == lastState })
}

// expire removes the tombstones that a standby has kept for longer than deletionMemory.
func (t *tombstones) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for req := range t.objects.all() {
		t.removeIf(req, func(other tombstone) bool {
			return !other.standbySince.IsZero() && time.Since(other.standbySince) > deletionMemory
		})
	}
}

// removeIf expects the lock to be held.
func (t *tombstones) removeIf(req request, matches func(tombstone) bool) {
	existing, _ := t.objects.get(req)
	remaining := slices.DeleteFunc(existing, matches)
	if len(remaining) == 0 {
		t.objects.remove(req)
		return
	}
	t.objects.set(req, remaining)
}

func (t *tombstones) keysOf(name multicluster.ClusterName) []client.ObjectKey {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects.keysOf(name)
}

func (t *tombstones) dropTenant(name multicluster.ClusterName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.objects.dropTenant(name)
}

// addTombstone arranges the call of the Deleted function. A partial object gets none, because that function would act
// on an empty spec. The last state is partial only if the watch has missed the deletion.
func (s *tenantSubscription) addTombstone(req request, deletion cache.Event, onStandby bool) {
	if deletion.OldIsPartial {
		log := tenant.RequestLogger(s.controller.log, s.tenant, req)
		telemetry.Warn(log, "Deleted is not called for an object, because the cache limit has left only its metadata")
		return
	}
	s.controller.tombstones.add(req, deletion.Old, onStandby)
}

func (s *tenantSubscription) enqueueTombstones() {
	for _, key := range s.controller.tombstones.keysOf(s.tenant.Name) {
		s.enqueue(key, normalPriority)
	}
}

// notifyDeleted calls the Deleted function for each tombstone of the request whose object is really gone.
func (r *reconciliation) notifyDeleted(ctx context.Context) error {
	for _, lastState := range r.controller.tombstones.take(r.req) {
		if err := r.notifyIfGone(ctx, lastState); err != nil {
			return fmt.Errorf("after the deletion: %w", err)
		}
		r.controller.tombstones.remove(r.req, lastState)
	}
	return nil
}

func (r *reconciliation) notifyIfGone(ctx context.Context, lastState client.Object) error {
	uid, exists, err := r.liveUID(ctx)
	if errors.Is(err, tenant.ErrClaimNarrowed) {
		return nil // A change of the object's labels looks like its deletion, and no later read can tell the two apart.
	}
	if err != nil {
		return err
	}
	if wasOnlyHidden := exists && uid == lastState.GetUID(); wasOnlyHidden {
		return nil
	}
	_, err = r.controller.Deleted(ctx, r.newCall(deepCopy(lastState)))
	// A stalled object is retried when it changes, which a deleted one never does. So the class is dropped.
	if err != nil && status.Classify(err).Class == status.Stalled {
		return errors.New(err.Error())
	}
	return err
}

// liveUID asks the server whether the request's object exists, and returns its UID if so. It returns false
// only on positive evidence, and an error whenever the object may merely be hidden.
func (r *reconciliation) liveUID(ctx context.Context) (uid types.UID, exists bool, err error) {
	// A rejected or narrowed claim hides objects from live reads too.
	if err := tenant.CheckClaimLive(ctx, r.tenant, r.informer.Resource()); err != nil {
		return "", false, err
	}
	live, err := r.listLive(ctx)
	if err != nil {
		return "", false, err
	}
	if len(live) == 0 {
		// The claim may have changed during the list.
		return "", false, tenant.CheckClaimLive(ctx, r.tenant, r.informer.Resource())
	}
	return live[0].GetUID(), true, nil
}

// listLive returns the request's object, or none. It lists, because a get cannot tell a missing object from a kind
// that is not served: both are 404.
func (r *reconciliation) listLive(ctx context.Context) ([]unstructured.Unstructured, error) {
	kind := r.controller.Kind
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := tenantclient.APIReader(r.tenant).List(ctx, list,
		client.InNamespace(r.req.Namespace),
		client.MatchingFields{"metadata.name": r.req.Name})
	return list.Items, err
}
