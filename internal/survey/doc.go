// Package survey takes a snapshot of a provider workspace: its APIExports, their endpoints, the tenants
// behind each endpoint, and the tenants' objects. It is what package publish and the commands "status",
// "doctor", "migrate" and "release" use in place of a running manager.
//
// It uses live reads, and needs no more RBAC than serving does. It lists across all workspaces of a shard,
// so the number of requests does not grow with the number of tenants. The exception is ResolvePaths.
//
// Package kcpapi decides what the objects mean, so a survey and the runtime agree.
package survey
