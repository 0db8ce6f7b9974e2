package queue

import "time"

// A tenant can make the provider's writes hang, with an admission webhook of its own. One such tenant cannot take the
// reserved workers, but several could take one each. So the tenants whose writes hang share one limit.

// hangingPenalty is how long after its last hanging write a tenant stays under that limit.
const hangingPenalty = time.Minute

// NoteHanging records that a write hangs in the work on a key. It reports whether that work should be cancelled
// and retried later. That is so if no worker is free, and tenants whose writes hang hold more than their share.
func (q *Queue[T]) NoteHanging(key T) (shouldYield bool) {
	tenantName := q.tenantOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	tenant := q.tenants[tenantName]
	if tenant == nil || tenant.busyWorkers == 0 {
		return false
	}

	s := &q.scheduler
	if !tenant.hangs() {
		s.hangingWorkers += tenant.busyWorkers
	}
	tenant.hangsUntil = q.now() + hangingPenalty
	return s.busyWorkers >= s.workers && s.hangingWorkers > s.hangingLimit()
}

func (t *tenantQueue[T]) hangs() bool { return t.hangsUntil != 0 }

// hangingLimit is the most workers that the tenants whose writes hang may use together.
func (s *scheduler[T]) hangingLimit() int { return max(1, s.workers-s.reservedWorkers()) }

// firstAllowed returns the first tenant of a list that may have a worker. It parks those before it, which must
// wait for a worker within the hanging limit.
func (s *scheduler[T]) firstAllowed(list *tenantList[T]) *tenantQueue[T] {
	for list.head != nil && list.head.hangs() && s.hangingWorkers >= s.hangingLimit() {
		tenant := list.head
		list.remove(tenant)
		s.parked.pushBack(tenant)
	}
	return list.head
}

// releaseHangingWorker accounts for a worker that a tenant whose writes hang has given back.
func (s *scheduler[T]) releaseHangingWorker(tenant *tenantQueue[T], now time.Duration) {
	s.hangingWorkers--
	if now > tenant.hangsUntil {
		s.hangingWorkers -= tenant.busyWorkers
		tenant.hangsUntil = 0
	}
	for s.parked.head != nil && s.hangingWorkers < s.hangingLimit() {
		next := s.parked.head
		s.parked.remove(next)
		s.update(next)
	}
}
