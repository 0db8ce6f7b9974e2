// Package election decides whether this replica may work on a tenant.
//
// An Elector runs client-go's leader election for one or more Leases: a global one, and one for each
// shard or bucket of tenants if the work is split. Each Lease has a Fence. Every reconcile, hook and
// write first gets a Permit from its tenant's Fence, so losing a Lease stops exactly that Lease's work
// while the process and its caches keep running.
//
// Package tenant gives each tenant its Fence.
package election
