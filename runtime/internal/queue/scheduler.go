package queue

import "time"

// maxNormalInARow is how many normal items may go ahead of a waiting low-priority item, both within a
// tenant and between tenants. Low-priority work thus gets a tenth of the turns, however busy the queue is.
const maxNormalInARow = 9

// A scheduler decides which tenant gets the next free worker. Each tenant with ready items is in one of
// four lists: by whether it has items of normal priority, and by whether it is using a worker already.
type scheduler[T comparable] struct {
	normal priorityClass[T]
	low    priorityClass[T]

	workers int
	// workersPerTenant is the most workers that one tenant may use, or 0 for the default.
	workersPerTenant int
	busyWorkers      int
	// hangingWorkers are those of busyWorkers that work for tenants whose writes hang. parked holds such
	// tenants while they are at their limit.
	hangingWorkers int
	parked         tenantList[T]
	// normalInARow counts the turns for normal work while a tenant with only low-priority work waited.
	normalInARow int
	// previous is the tenant that had the last turn.
	previous *tenantQueue[T]
}

type priorityClass[T comparable] struct {
	withoutWorker tenantList[T]
	withWorker    tenantList[T]
}

// update moves a tenant to the list that fits its state. If it is in that list already, it keeps its place.
func (s *scheduler[T]) update(tenant *tenantQueue[T]) {
	list := s.listFor(tenant)
	if list == tenant.list {
		return
	}
	if tenant.list != nil {
		tenant.list.remove(tenant)
	}
	if list != nil {
		list.pushBack(tenant)
	}
}

// listFor returns the list in which a tenant belongs, or nil if it cannot have a turn now.
func (s *scheduler[T]) listFor(tenant *tenantQueue[T]) *tenantList[T] {
	hasReadyItems := tenant.normal.Len() > 0 || tenant.low.Len() > 0
	atWorkerLimit := s.workersPerTenant > 0 && tenant.busyWorkers >= s.workersPerTenant
	if !hasReadyItems || atWorkerLimit {
		return nil
	}

	class := &s.normal
	if tenant.normal.Len() == 0 {
		class = &s.low
	}
	if tenant.busyWorkers == 0 {
		return &class.withoutWorker
	}
	return &class.withWorker
}

// reservedWorkers is the number of workers that are kept for tenants which have none. By default it is
// a quarter of them, so that a tenant whose reconciles hang cannot block all others.
func (s *scheduler[T]) reservedWorkers() int {
	reserved := max(1, s.workers/4)
	if s.workersPerTenant > 0 {
		reserved = min(reserved, s.workers-s.workersPerTenant)
	}
	return reserved
}

// candidate returns the first tenant of a class that may have a worker now, or nil.
func (s *scheduler[T]) candidate(class *priorityClass[T]) *tenantQueue[T] {
	if tenant := s.firstAllowed(&class.withoutWorker); tenant != nil {
		return tenant
	}
	if freeWorkers := s.workers - s.busyWorkers; freeWorkers > s.reservedWorkers() {
		return s.firstAllowed(&class.withWorker)
	}
	return nil
}

// hasNext reports whether next would return an item.
func (s *scheduler[T]) hasNext() bool {
	return s.candidate(&s.normal) != nil || s.candidate(&s.low) != nil
}

// next gives a worker to the tenant whose turn it is, and returns that tenant's next item. It returns nil
// if no tenant may have a worker now.
func (s *scheduler[T]) next() *item[T] {
	tenant := s.pickTenant()
	if tenant == nil {
		return nil
	}
	it := tenant.pop()
	tenant.hasHadTurn = true
	tenant.busyWorkers++
	s.busyWorkers++
	if tenant.hangs() {
		s.hangingWorkers++
	}
	s.previous = tenant

	// The tenant goes to the back of its list.
	tenant.list.remove(tenant)
	s.update(tenant)
	return it
}

func (s *scheduler[T]) pickTenant() *tenantQueue[T] {
	normal := s.candidate(&s.normal)
	low := s.candidate(&s.low)
	if low == nil {
		return normal
	}
	if s.lowGoesFirst(low, normal) {
		s.normalInARow = 0
		return low
	}
	s.normalInARow++
	return normal
}

func (s *scheduler[T]) lowGoesFirst(low, normal *tenantQueue[T]) bool {
	if normal == nil || s.normalInARow >= maxNormalInARow {
		return true
	}
	// A tenant's first turn comes before another tenant's second turn, whatever their priorities.
	wouldBeSecondTurn := normal == s.previous || normal.busyWorkers > 0
	return !low.hasHadTurn && wouldBeSecondTurn
}

func (s *scheduler[T]) releaseWorker(tenant *tenantQueue[T], now time.Duration) {
	tenant.busyWorkers--
	s.busyWorkers--
	if tenant.hangs() {
		s.releaseHangingWorker(tenant, now)
	}
	s.update(tenant)
}
