package runtime

import "sigs.k8s.io/controller-runtime/pkg/client"

// A Request is one object of one tenant. One that is built by hand around a
// fake client works in a unit test.
type Request[T client.Object] struct {
	// Object is a copy. If its status changes, the runtime stores that once, afterwards.
	Object T
	Tenant Tenant
	// Client reaches this tenant only, and reads from the cache.
	Client client.Client
	// APIReader reaches this tenant only, and asks the server.
	APIReader client.Reader
}
