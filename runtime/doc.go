// Package runtime runs reconcilers across every kcp workspace that binds an APIExport.
//
// A [Manager] serves the exports of one provider workspace. [Register] gives it
// a reconciler for one kind, which is called with each object of each tenant,
// and with a client that reaches that tenant alone. [Manager.Multicluster] runs
// existing multicluster-runtime controllers on the same caches.
//
// A tenant is a row in a table: while idle it costs no goroutine, timer or
// connection, and no work for one event grows with the number of tenants.
package runtime
