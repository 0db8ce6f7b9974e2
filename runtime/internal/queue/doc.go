// Package queue is a controller work queue with fair queuing: tenants take turns, so that one tenant's
// backlog does not delay another tenant's work.
//
// It keeps the guarantees of controller-runtime's priority queue. A key waits at most once, with the
// highest priority and the earliest time at which it was added, and is never processed twice at once.
//
// Each tenant that has work has a tenantQueue, and the scheduler picks the tenant whose turn it is. No
// operation takes longer as the number of tenants grows. Controllers, tenant hooks and the event writer
// all use this queue.
package queue
