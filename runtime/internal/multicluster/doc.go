// Package multicluster runs controllers that were written for multicluster-runtime on Bindery's tenants
// and caches. It is what runtime.Manager.Multicluster is built on.
//
// The Coordinator subscribes to the tenant table, and engages each tenant with each controller, as a
// cluster from package tenantclient. It does the same for the clusters of other providers that a user adds.
package multicluster
