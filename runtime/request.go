package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Request is one object of one tenant. One that is built by hand around a
// fake client works in a unit test, with all its methods.
type Request[T client.Object] struct {
	// Object is a copy. If its status changes, the runtime stores that once, afterwards.
	Object T
	Tenant Tenant
	// Client reaches this tenant only, and reads from the cache.
	Client client.Client
	// APIReader reaches this tenant only, and asks the server.
	APIReader client.Reader
	// ProviderClient is that of Manager.ProviderClient.
	ProviderClient client.Client
	// Backends has one entry for each in the controller's OwnsIn.
	Backends map[string]Backend
	// Recorder takes the events of Eventf. It may be nil in a test.
	Recorder record.EventRecorder

	family *children.ApplySet
}

// A Backend is an object's namespace in a backend cluster.
type Backend struct {
	// Client is confined to Namespace, and has no cache.
	Client    client.Client
	Namespace string

	place *children.Destination
}

// KeepAnnotation is "bindery.dev/keep". It keeps a child from being pruned, whatever its value. It still goes with its owner.
const KeepAnnotation = children.KeepAnnotation

// Apply makes a child in the tenant's workspace match the given one, and then
// fills that with what is stored, status included. Build the child anew for each call.
//
// It creates the child, changes it, and removes fields that this controller has
// asked for before and does not now. It keeps the fields of others, and writes
// nothing if nothing differs. An object that it did not create for this owner
// gives a WaitingError. If the reconciler has read the child, Apply changes only that
// version of it: a value that was generated for a missing child replaces no other.
func (r Request[T]) Apply(ctx context.Context, obj client.Object) error {
	cached, live := r.Client, r.APIReader
	if witness, ok := cached.(*children.TrackingClient); ok {
		cached = witness.Client
	}
	if witness, ok := live.(*children.TrackingClient); ok {
		live = witness.Reader
	} else if live == nil {
		live = cached
	}
	return r.apply(ctx, children.InWorkspace(r.Object, cached, live), obj)
}

// ApplyIn is Apply for a child in a backend. Its kind must be in the controller's
// OwnsIn, and it goes to the Backend's Namespace, which is created if need be.
func (r Request[T]) ApplyIn(ctx context.Context, name string, obj client.Object) error {
	b, ok := r.Backends[name]
	switch {
	case !ok:
		return fmt.Errorf("the controller has no children in a backend %q; list their kinds in OwnsIn", name)
	case b.place != nil:
		return r.apply(ctx, *b.place, obj)
	}
	return r.apply(ctx, children.InBackendNamespace(name, b.Client, children.Owner{Namespace: r.Object.GetNamespace(), Name: r.Object.GetName()}, b.Namespace), obj)
}

func (r Request[T]) apply(ctx context.Context, place children.Destination, obj client.Object) error {
	family := r.family
	if family == nil {
		family = &children.ApplySet{Controller: "bindery"}
	}
	err := family.Apply(ctx, place, obj)
	if waiting, ok := errors.AsType[*status.Error](err); ok {
		return WaitingError{Reason: waiting.Reason, Message: waiting.Message, After: waiting.After}
	}
	return err
}

// Eventf records an event on the object, in the tenant's workspace. Without a
// claim on events in force, it goes to the log. eventType is "Normal" or "Warning".
func (r Request[T]) Eventf(eventType, reason, format string, args ...any) {
	if r.Recorder != nil {
		r.Recorder.Eventf(r.Object, eventType, reason, format, args...)
	}
}

// newRequest is for an object that is not being reconciled, such as one in a webhook.
func newRequest[T client.Object](m *Manager, source string, t *tenant.Tenant, obj T) Request[T] {
	r := Request[T]{
		Object: obj, Tenant: publicTenant(t), Client: tenantclient.New(t), APIReader: tenantclient.APIReader(t),
		ProviderClient: m.ProviderClient(), Recorder: tenantclient.Recorder(t, source),
	}
	if t.Export() == "" {
		r.Tenant.Cluster = logicalcluster.From(obj)
	}
	return r
}

func requestFor[T client.Object](m *Manager, name string, call controller.Call) Request[T] {
	obj, _ := call.Object.(T)
	r := newRequest(m, name, call.Tenant, obj)
	witnesses := &[2]children.TrackingClient{{Client: r.Client, Reader: r.Client, ApplySet: call.ApplySet}, {Client: r.Client, Reader: r.APIReader, ApplySet: call.ApplySet}}
	r.Client, r.APIReader, r.family = &witnesses[0], &witnesses[1], call.ApplySet
	for _, use := range call.Backends {
		if r.Backends == nil {
			r.Backends = map[string]Backend{}
		}
		namespace := call.Owner.BackendNamespace()
		confined := use.NamespacedClient(namespace)
		r.Backends[use.Name] = Backend{
			Client:    &children.TrackingClient{Client: confined, Reader: confined, ApplySet: call.ApplySet, Place: use.Name, Namespace: namespace},
			Namespace: namespace, place: new(use.Destination(call.Owner, call.Tenant.Path.String())),
		}
	}
	return r
}
