package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// tombstones holds the last state of each object that has left the cache, until the Deleted function has
// been called for it. One name can have several, if the object was recreated and deleted again.
type tombstones struct {
	mu      sync.Mutex
	objects byRequest[[]client.Object]
}

func (t *tombstones) add(req request, lastState client.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	existing, _ := t.objects.get(req)
	// The same object can leave the cache twice, if a rejected claim has hidden it for a while.
	others := slices.DeleteFunc(existing, func(obj client.Object) bool { return obj.GetUID() == lastState.GetUID() })
	t.objects.set(req, append(others, lastState))
}

func (t *tombstones) get(req request) []client.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	existing, _ := t.objects.get(req)
	return slices.Clone(existing)
}

func (t *tombstones) remove(req request, lastState client.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	existing, _ := t.objects.get(req)
	remaining := slices.DeleteFunc(existing, func(obj client.Object) bool { return obj == lastState })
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

func (s *tenantSubscription) enqueueTombstones() {
	for _, key := range s.controller.tombstones.keysOf(s.tenant.Name) {
		s.enqueue(key, normalPriority)
	}
}

// notifyDeleted calls the Deleted function for each tombstone of the request whose object is really gone.
func (r *reconciliation) notifyDeleted(ctx context.Context) error {
	for _, lastState := range r.controller.tombstones.get(r.req) {
		if err := r.notifyIfGone(ctx, lastState); err != nil {
			return fmt.Errorf("after the deletion: %w", err)
		}
		r.controller.tombstones.remove(r.req, lastState)
	}
	return nil
}

func (r *reconciliation) notifyIfGone(ctx context.Context, lastState client.Object) error {
	uid, exists, err := r.liveUID(ctx)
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
	// A rejected claim hides its objects from live reads too.
	if err := tenant.CheckClaimLive(ctx, r.tenant, r.informer.Resource()); err != nil {
		return "", false, err
	}
	// This is a list because a get cannot tell a missing object from a kind that is not served: both are 404.
	kind := r.controller.Kind
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err = tenantclient.APIReader(r.tenant).List(ctx, list,
		client.InNamespace(r.req.Namespace),
		client.MatchingFields{"metadata.name": r.req.Name})
	if err != nil || len(list.Items) == 0 {
		return "", false, err
	}
	return list.Items[0].GetUID(), true, nil
}
