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
	// reserved has, by parent, the names of the workspaces that were let through recently.
	reserved map[string]sets.Set[string]
}

// reserve reports whether a parent may have a workspace with the given name, and if so counts that from now on.
// cached are the parent's records in the cache.
func (l *perParentLimit) reserve(parent, name string, cached []v1alpha1.WorkspaceRecord, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	reserved := sets.New(name).Union(l.reserved[parent])
	all := reserved.Clone()
	for i := range cached {
		all.Insert(cached[i].Spec.Name)
	}
	if all.Len() > limit {
		return false
	}

	if l.reserved == nil {
		l.reserved = map[string]sets.Set[string]{}
	}
	l.reserved[parent] = reserved
	time.AfterFunc(reservationTTL, func() { l.release(parent, name) })
	return true
}

// release ends a reservation, because the cache has the record by now, or because the record has been deleted.
func (l *perParentLimit) release(parent, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved[parent].Delete(name)
	if l.reserved[parent].Len() == 0 {
		delete(l.reserved, parent)
	}
}
