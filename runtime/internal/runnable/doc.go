// Package runnable runs the work that a manager does besides reconciling.
//
// A Runner runs tasks: checks before the start, work on the leader or on every replica, periodic work, and
// work at shutdown. RunHook runs a tenant hook, which is told when a tenant has joined, and when live lists
// prove that it has left. Both get their tenants from package tenant, and their fences from package election.
package runnable
