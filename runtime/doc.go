// Package runtime runs reconcilers across every kcp workspace that binds an APIExport.
//
// # Managers and controllers
//
// A [Manager] serves the APIExports of one provider workspace. A workspace that binds one of them is a
// [Tenant]. [Register] adds a [Controller] for one kind. Its reconciler is called with a [Request], which
// holds one object of one tenant, and a client that reaches only that tenant. The runtime adds the
// finalizer, keeps the Ready condition, and stores the status after each reconcile.
//
// A reconciler creates its children with [Request.Apply]. It returns a [WaitingError], [StalledError] or
// [RetryError] to tell the tenant why an object is not ready.
//
// # Other work
//
// [Manager.AddTenantHook] runs code when a tenant joins or leaves, [Manager.AddTask] runs work beside the
// controllers, and [RegisterWebhook] adds an admission webhook. [Manager.Multicluster] runs existing
// multicluster-runtime controllers on the same caches.
//
// # Cost
//
// All tenants on a shard share one watch for each kind, and take turns in each controller's queue. An idle
// tenant costs no goroutine, timer or connection, and the work for one event does not grow with the number
// of tenants.
package runtime
