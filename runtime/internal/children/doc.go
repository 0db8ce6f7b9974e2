// Package children creates, updates and prunes the objects that a reconciler makes for its own object, in
// the tenant's workspace or in a backend cluster.
//
// ApplySet.Apply does on the client what server-side apply would do, because a kcp virtual workspace accepts
// an apply request and then treats it as an update. A Destination says where children go and how they are
// marked with their owner. Nothing that lacks the owner's mark is ever changed or deleted.
//
// Package controller gives each reconcile an ApplySet. Reconcilers use it through Request.Apply.
package children
