package controller

import (
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A tenantSubscription is one controller's subscription to one tenant's objects. It is the cache.Handler
// that turns their events into keys in the queue.
type tenantSubscription struct {
	controller *controller
	tenant     *tenant.Tenant
	// informer holds the objects of the controller's kind, for all tenants of the endpoint.
	informer *cache.Informer
	// justBound is true while a tenant that has just bound receives its initial events. They get normal
	// priority, so that the new tenant does not wait behind other tenants' initial lists.
	justBound atomic.Bool
	limit     *tenantLimitState
	// reconciler is nil unless the controller has a NewReconciler.
	reconciler *tenantReconciler

	reconciles windowCounter
	failures   windowCounter
}

// subscribe starts serving a tenant. initial is false if the tenant has just bound.
func (c *controller) subscribe(t *tenant.Tenant, initial bool) error {
	informer, err := t.Endpoint.Informers.GetOrStart(c.Kind)
	if err != nil {
		return err
	}
	s := &tenantSubscription{controller: c, tenant: t, informer: informer}
	if c.Limit != nil {
		s.limit = &tenantLimitState{hadObjects: len(informer.Keys(t.Cluster)) > 0}
	}
	if c.NewReconciler != nil {
		s.reconciler = &tenantReconciler{}
	}
	c.mu.Lock()
	c.subscriptions[t.Name] = s
	c.informers[informer]++
	c.mu.Unlock()

	s.justBound.Store(!initial)
	defer s.justBound.Store(false)
	informer.Subscribe(t.Cluster, s)
	for _, kind := range c.Owns {
		childInformer, err := t.Endpoint.Informers.GetOrStart(kind)
		if err != nil {
			return err
		}
		childInformer.Subscribe(t.Cluster, childHandler{subscription: s})
	}
	s.enqueueBackendOwners()
	return nil
}

func (s *tenantSubscription) unsubscribe() {
	s.informer.Unsubscribe(s.tenant.Cluster, s)
	for _, kind := range s.controller.Owns {
		if childInformer := s.tenant.Endpoint.Informers.Get(kind); childInformer != nil {
			childInformer.Unsubscribe(s.tenant.Cluster, childHandler{subscription: s})
		}
	}
}

// Handle implements cache.Handler for the controller's own kind.
func (s *tenantSubscription) Handle(event cache.Event) {
	c := s.controller
	obj := event.Object()
	req := s.requestFor(client.ObjectKeyFromObject(obj))
	if c.usesBackends() {
		c.seenDeletions.observe(req, event)
	}
	s.limit.observe(event)
	if suppressed := c.writes.observe(req, event); suppressed {
		return
	}

	isGone := event.New == nil
	isRestored := event.Origin == cache.FromRestore
	isStandby := !s.tenant.Fence.IsOpen()
	needsTombstone := c.Deleted != nil && isGone && !isRestored
	if isStandby && !needsTombstone {
		return
	}

	passes := c.passesPredicates(c.Predicates, event)
	if needsTombstone && passes {
		s.addTombstone(req, event, isStandby)
	}
	// Predicates cannot filter out three cases. An object that is being deleted must be finalized. One that is gone
	// must be dequeued once more so that its backoff is forgotten. And a restore may have undone any earlier write.
	if passes || isGone || isRestored || obj.GetDeletionTimestamp() != nil {
		s.enqueue(req.NamespacedName, s.priorityOf(event))
	} else if event.OldIsPartial {
		c.queue.AddAfter(req, partialRecheck)
	}
}

func (s *tenantSubscription) requestFor(key client.ObjectKey) request {
	return request{ClusterName: s.tenant.Name, Request: reconcile.Request{NamespacedName: key}}
}

func (s *tenantSubscription) priorityOf(event cache.Event) int {
	if event.Initial && !s.justBound.Load() {
		return handler.LowPriority
	}
	return normalPriority
}

// enqueue adds an object to the queue, unless another replica holds the tenant's Lease.
func (s *tenantSubscription) enqueue(key client.ObjectKey, priority int) {
	if s.tenant.Fence.IsOpen() {
		s.controller.queue.AddWithPriority(s.requestFor(key), priority)
	}
}

type enqueueOptions struct {
	// namespace, if set, is the only one whose objects are enqueued.
	namespace string
	priority  int
	// isResync makes the predicates see a generic event for each object. Otherwise they see a create event.
	isResync bool
}

// enqueueAll enqueues the tenant's objects that pass the predicates, are being deleted or are undecodable.
func (s *tenantSubscription) enqueueAll(opts enqueueOptions) {
	if !s.tenant.Fence.IsOpen() {
		return
	}
	for _, key := range s.keysToEnqueue(opts) {
		if opts.namespace == "" || key.Namespace == opts.namespace {
			s.enqueue(key, opts.priority)
		}
	}
	for _, key := range s.informer.UndecodableKeys(s.tenant.Cluster) {
		s.enqueue(key, opts.priority)
	}
}

func (s *tenantSubscription) keysToEnqueue(opts enqueueOptions) []client.ObjectKey {
	c := s.controller
	if len(c.Predicates) == 0 {
		return s.informer.Keys(s.tenant.Cluster) // This decodes no packed object.
	}
	var keys []client.ObjectKey
	for _, item := range s.informer.Select(cache.Query{Cluster: s.tenant.Cluster, Namespace: opts.namespace}) {
		event := cache.Event{New: item.Object, NewIsPartial: item.IsPartial, Initial: true}
		if opts.isResync {
			event.Old = item.Object
		}
		if item.Object.GetDeletionTimestamp() != nil || c.passesPredicates(c.Predicates, event) {
			keys = append(keys, client.ObjectKeyFromObject(item.Object))
		}
	}
	return keys
}

// A childHandler is the cache.Handler for a tenant's children. It enqueues each child's owner.
type childHandler struct{ subscription *tenantSubscription }

// Handle looks at both states, because the child may have moved from one owner to another.
func (h childHandler) Handle(event cache.Event) {
	priority := h.subscription.priorityOf(event)
	if event.Old != nil {
		h.enqueueOwner(event.Old, priority)
	}
	if event.New != nil {
		h.enqueueOwner(event.New, priority)
		return
	}
	s := h.subscription
	for _, owner := range s.controller.blocked.blockedBy(s.tenant.Name, client.ObjectKeyFromObject(event.Old)) {
		s.enqueue(owner, priority)
	}
}

func (h childHandler) enqueueOwner(child client.Object, priority int) {
	s := h.subscription
	owner, ok := children.WorkspaceOwnerOf(child)
	if !ok {
		return
	}
	ownerKind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	if ownerKind != s.controller.Kind.GroupKind() {
		return
	}
	key := client.ObjectKey{Name: owner.Name}
	if s.informer.Namespaced() {
		key.Namespace = owner.Namespace
	}
	s.enqueue(key, priority)
}
