// Package controller runs one reconciler across all tenants of an export. It is what runtime.Register starts.
//
// The controller subscribes to the tenant table. For each tenant it subscribes to that tenant's objects in
// the cache, and puts their keys into a fair queue. controller-runtime's workers take keys from the queue.
// For each key, a reconciliation handles the finalizer, calls the user's function, prunes children
// (package children), and stores the status (package status).
package controller
