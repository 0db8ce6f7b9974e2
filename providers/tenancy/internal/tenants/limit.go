package tenants

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// reservationTTL is how long a new record is counted without being in the cache.
// A cache that lags longer than this has been noticed, and fails the readiness check.
const reservationTTL = 90 * time.Second

// A perParentLimit enforces the limit of workspaces in one parent exactly. Counting the cached records is not enough,
// because a parent's Tenants are reconciled concurrently, and the cache lacks the records that were just created.
// The zero value is ready to use.
type perParentLimit struct {
	mu sync.Mutex
	// reserved has, by parent and name, the workspaces that were let through recently, each with the time of its expiry.
	reserved map[string]map[string]time.Time
}

// reserve reports whether a parent may have a workspace with the given name, and if so counts that from now on.
// cached are the parent's records in the cache.
func (l *perParentLimit) reserve(parent, name string, cached []v1alpha1.WorkspaceRecord, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	all := sets.KeySet(l.reserved[parent]).Insert(name)
	for i := range cached {
		all.Insert(cached[i].Spec.Name)
	}
	if all.Len() > limit {
		return false
	}

	if l.reserved == nil {
		l.reserved = map[string]map[string]time.Time{}
	}
	if l.reserved[parent] == nil {
		l.reserved[parent] = map[string]time.Time{}
	}
	l.reserved[parent][name] = time.Now().Add(reservationTTL)
	time.AfterFunc(reservationTTL, func() { l.expire(parent, name) })
	return true
}

// expire ends a reservation whose record the cache should have by now. It spares a later one of the same name.
func (l *perParentLimit) expire(parent, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !time.Now().Before(l.reserved[parent][name]) {
		l.releaseLocked(parent, name)
	}
}

// release ends a reservation, because its record has been deleted.
func (l *perParentLimit) release(parent, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(parent, name)
}

func (l *perParentLimit) releaseLocked(parent, name string) {
	delete(l.reserved[parent], name)
	if len(l.reserved[parent]) == 0 {
		delete(l.reserved, parent)
	}
}
