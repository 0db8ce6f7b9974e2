// Package tenantclient gives one tenant the interfaces that controller-runtime code expects: a
// client.Client, a cache.Cache, a cluster.Cluster and an event recorder.
//
// Each is only a pointer to the tenant.Tenant, so creating one costs nothing. The connections and
// informers behind it belong to the endpoint and are shared with all other tenants there.
//
// This is where tenants are isolated from each other. Every call is confined to the tenant's logical
// cluster. It is refused if the tenant is disengaged or if it needs a claim that is not in force, and a
// write is also refused if this replica does not hold the tenant's Lease.
package tenantclient
