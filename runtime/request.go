package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Request holds one object of one tenant, and the clients to reconcile it with. For a unit test, build one
// by hand around a fake client: all its methods work on that too.
type Request[T client.Object] struct {
	// Object is a copy of the cached object. If the reconciler changes its status, the runtime stores that
	// with one patch after the reconcile.
	Object T
	Tenant Tenant
	// Client reaches only this tenant's workspace. It reads from the cache.
	Client client.Client
	// APIReader reaches only this tenant's workspace. It reads from the server.
	APIReader client.Reader
	// ProviderClient reaches the provider workspace. It is the same as Manager.ProviderClient.
	ProviderClient client.Client
	// Backends has an entry for each backend in the controller's OwnsIn, or for the one in PlacedIn.
	Backends map[string]Backend
	// PlacedIn is the backend that the controller's Placement has chosen. In Finalize, it is empty if there is none.
	PlacedIn string
	// Recorder records the Events of Eventf. It may be nil in a test.
	Recorder record.EventRecorder
	// Caller is the user whose request a webhook has been called for. It is nil outside of webhooks.
	Caller *authenticationv1.UserInfo

	// webhookCall is nil outside of webhooks.
	webhookCall *server.Call
	// applySet is nil in a Request that was built by hand.
	applySet *children.ApplySet
}

// KeepAnnotation is "bindery.dev/keep". A child with this annotation is not pruned, whatever its value.
// It is still deleted with its owner.
const KeepAnnotation = children.KeepAnnotation

// Apply makes a child in the tenant's workspace match obj, and then overwrites obj with the stored child,
// including its status. Build a new obj for each call.
//
// Apply creates the child if it is missing, and sets its controller reference. It updates the fields that obj
// has, and removes those that this controller applied before and obj no longer has. It keeps the fields that
// others have set, and sends no request if nothing differs.
//
// If an object of that name exists and is not a child of the request's Object, Apply leaves it alone and
// returns a WaitingError. If the reconciler has read the child, Apply updates only the version that was read,
// and otherwise returns a conflict. So a password that was generated because its Secret seemed to be missing
// never replaces an existing one.
func (r Request[T]) Apply(ctx context.Context, obj client.Object) error {
	return r.apply(ctx, r.applySetOrNew().InWorkspace(r.Object, r.Client, r.APIReader), obj)
}

// ApplyIn is like Apply, for a child in the backend of the given name. The child's kind must be in the
// controller's OwnsIn. The child goes into the Backend's Namespace, which is created if it is missing.
func (r Request[T]) ApplyIn(ctx context.Context, name string, obj client.Object) error {
	backend, ok := r.Backends[name]
	if !ok {
		return fmt.Errorf("the controller has no children in a backend %q; list their kinds in OwnsIn", name)
	}
	if backend.source != nil {
		return r.apply(ctx, backend.source.Destination(obj.GetNamespace()), obj)
	}
	owner := children.Owner{Namespace: r.Object.GetNamespace(), Name: r.Object.GetName()}
	return r.apply(ctx, children.InBackendNamespace(name, backend.Client, owner, backend.Namespace), obj)
}

// SkipBackend says that the object has never had children in a backend. Call it in Finalize, so that the deletion
// does not wait for that backend while it is down.
func (r Request[T]) SkipBackend(name string) {
	if r.applySet != nil {
		r.applySet.SkipBackend(name)
	}
}

func (r Request[T]) apply(ctx context.Context, to children.Destination, obj client.Object) error {
	return toPublicError(r.applySetOrNew().Apply(ctx, to, obj))
}

func (r Request[T]) applySetOrNew() *children.ApplySet {
	if r.applySet == nil {
		return &children.ApplySet{Controller: "bindery"}
	}
	return r.applySet
}

// IsChildOf reports whether an object in a tenant's workspace is a child of owner. Unlike metav1.IsControlledBy, it
// also knows the children outside their owner's namespace, which cannot have an owner reference.
func IsChildOf(obj, owner client.Object) bool {
	return children.IsChildOf(obj, owner)
}

// toPublicError converts an error of package children, since callers can only match the public error type.
func toPublicError(err error) error {
	if waiting, ok := errors.AsType[*status.Error](err); ok {
		return WaitingError{Reason: waiting.Reason, Message: waiting.Message, After: waiting.After}
	}
	return err
}

// Eventf records an Event about the object in the tenant's workspace. eventType is "Normal" or "Warning".
// Unless the export claims events and the tenant has accepted that, the Event is only logged.
func (r Request[T]) Eventf(eventType, reason, format string, args ...any) {
	if r.Recorder != nil {
		r.Recorder.Eventf(r.Object, eventType, reason, format, args...)
	}
}

// Warnf has a webhook's answer carry a warning, which kubectl prints. Outside of webhooks, it does nothing.
func (r Request[T]) Warnf(format string, args ...any) {
	if r.webhookCall != nil {
		r.webhookCall.Warn(fmt.Sprintf(format, args...))
	}
}

// newRequest returns a Request for a webhook or a watch's Map. component is the source of its Events.
func newRequest[T client.Object](m *Manager, component string, t *tenant.Tenant, obj T) Request[T] {
	req := Request[T]{
		Object:         obj,
		Tenant:         toPublicTenant(t),
		Client:         tenantclient.New(t),
		APIReader:      tenantclient.APIReader(t),
		ProviderClient: m.ProviderClient(),
		Recorder:       tenantclient.Recorder(t, component),
	}
	// The manager knows the provider workspace only by its path, but its objects carry the cluster ID.
	if inProviderWorkspace := t.Export == ""; inProviderWorkspace {
		req.Tenant.Cluster = logicalcluster.From(obj)
	}
	return req
}

// newReconcileRequest returns a Request whose clients tell the reconcile's ApplySet what they have read.
func newReconcileRequest[T client.Object](m *Manager, controllerName string, call controller.Call) Request[T] {
	obj, _ := call.Object.(T)
	req := newRequest(m, controllerName, call.Tenant, obj)
	req.applySet = call.ApplySet
	req.PlacedIn = call.PlacedIn
	if call.ApplySet.ChildLabel != "" {
		req.Client = tenantclient.NewForOwner(call.Tenant, call.Owns)
	}
	req.APIReader = call.ApplySet.TrackReads(req.Client, req.APIReader)
	req.Client = call.ApplySet.TrackReads(req.Client, req.Client)
	if len(call.Backends) == 0 {
		return req
	}

	req.Backends = map[string]Backend{}
	for _, backend := range call.Backends {
		placement := children.Placement{
			Backend:         backend,
			Owner:           call.Owner,
			OwnerUID:        obj.GetUID(),
			OwnerIsDeleting: obj.GetDeletionTimestamp() != nil,
			WorkspacePath:   call.Tenant.Path.String(),
			CheckOwner:      call.CheckOwner,
			AnyNamespace:    call.ApplySet.AnyNamespace,
		}
		req.Backends[backend.Name] = newBackend(placement, call.ApplySet, call.Owner.Namespace)
	}
	return req
}
