package tenants

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// seatMemory is longer than the cache can lag before that is noticed, and readiness fails.
const seatMemory = 90 * time.Second

// seats keeps the limit of a parent exact, although its Tenants are admitted side by side and the cache lags.
type perParentLimit struct {
	mu sync.Mutex
	// taken has, by parent, the names of the workspaces that were admitted lately.
	taken map[string]sets.Set[string]
}

// take reports whether a parent, which the cache says has some records, may have one more.
func (s *perParentLimit) take(parent, name string, cached []v1alpha1.WorkspaceRecord, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := sets.New(name).Union(s.taken[parent])
	for i := range cached {
		all.Insert(cached[i].Spec.Name)
	}
	if all.Len() > limit {
		return false
	}
	if s.taken == nil {
		s.taken = map[string]sets.Set[string]{}
	}
	s.taken[parent] = sets.New(name).Union(s.taken[parent])
	time.AfterFunc(seatMemory, func() { s.leave(parent, name) })
	return true
}

// leave forgets a name, which the cache has by now, or whose record is gone.
func (s *perParentLimit) leave(parent, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[parent].Delete(name).Len() == 0 {
		delete(s.taken, parent)
	}
}
