package controller

import (
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
)

// An owner is blocked while another object has the name of its child. That can last for ever, so it is not polled:
// the deletion of the other object enqueues the owner.

// blockedRecheck is a safety net for a deletion that no watch reports.
const blockedRecheck = 30 * time.Minute

// blockedOwners holds, for each blocked owner, the key of the object that is in its way.
type blockedOwners struct {
	mu       sync.Mutex
	blockers byRequest[client.ObjectKey]
}

func (b *blockedOwners) set(req request, blocker client.ObjectKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blockers.set(req, blocker)
}

func (b *blockedOwners) remove(req request) (wasBlocked bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, wasBlocked = b.blockers.get(req)
	b.blockers.remove(req)
	return wasBlocked
}

// blockedBy returns the owners in a tenant that wait for an object of the given key, of whatever kind.
func (b *blockedOwners) blockedBy(name multicluster.ClusterName, blocker client.ObjectKey) []client.ObjectKey {
	b.mu.Lock()
	defer b.mu.Unlock()
	var owners []client.ObjectKey
	for owner, key := range b.blockers.tenants[name] {
		if key == blocker {
			owners = append(owners, owner)
		}
	}
	return owners
}

func (b *blockedOwners) dropTenant(name multicluster.ClusterName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blockers.dropTenant(name)
}

// waitForBlocker returns the result for a blocked owner. If the controller does not watch the blocker, as when that
// lacks the ChildLabel, the owner is retried with backoff, at the expense of its tenant's retry budget.
func (r *reconciliation) waitForBlocker(blocker *children.Blocker) reconcile.Result {
	c := r.controller
	index := slices.IndexFunc(c.Owns, func(kind cache.Kind) bool { return kind.GroupKind() == blocker.Kind })
	if index < 0 || blocker.Backend != "" {
		return retryQuietly
	}
	// The cache is read after the owner has been noted, so that no deletion can slip between the two.
	c.blocked.set(r.req, blocker.Key)
	informer := r.tenant.Endpoint.Informers.Get(c.Owns[index])
	if informer == nil || informer.Get(cache.Key{Cluster: r.tenant.Cluster, ObjectKey: blocker.Key}) == nil {
		return retryQuietly
	}
	return reconcile.Result{RequeueAfter: blockedRecheck}
}
