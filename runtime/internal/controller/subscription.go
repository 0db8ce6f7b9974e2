package controller

import (
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A member is a tenant of one controller, and the router's handler for its objects.
type tenantSubscription struct {
	controller *controller
	tenant     *tenant.Tenant
	objects    *cache.Informer
	// joining is set while a tenant that has only just bound is handed its first
	// objects. They are news to it, and do not wait behind others' initial lists.
	joining atomic.Bool

	reconciles, failures windowCounter
}

func (c *controller) admit(t *tenant.Tenant, initial bool) error {
	objects, err := t.Endpoint.Informers.GetOrStart(c.Kind)
	if err != nil {
		return err
	}
	m := &tenantSubscription{controller: c, tenant: t, objects: objects}
	c.mu.Lock()
	c.subscriptions[t.Name] = m
	c.mu.Unlock()
	m.joining.Store(!initial)
	defer m.joining.Store(false)
	objects.Subscribe(t.Cluster, m)
	for _, kind := range c.Owns {
		childInformer, err := t.Endpoint.Informers.GetOrStart(kind)
		if err != nil {
			return err
		}
		childInformer.Subscribe(t.Cluster, owner{m})
	}
	m.wakeBackendOwners()
	return nil
}

func (m *tenantSubscription) leave() {
	m.objects.Unsubscribe(m.tenant.Cluster, m)
	for _, kind := range m.controller.Owns {
		if childInformer := m.tenant.Endpoint.Informers.Get(kind); childInformer != nil {
			childInformer.Unsubscribe(m.tenant.Cluster, owner{m})
		}
	}
}

func (m *tenantSubscription) request(key client.ObjectKey) request {
	return request{ClusterName: m.tenant.Name, Request: reconcile.Request{NamespacedName: key}}
}

// wake queues an object, unless another replica has the tenant.
func (m *tenantSubscription) enqueue(key client.ObjectKey, priority int) {
	if m.tenant.Fence.IsOpen() {
		m.controller.queue.AddWithPriority(m.request(key), priority)
	}
}

func (m *tenantSubscription) enqueueAll(priority int) { m.wakeIn("", priority, false) }

// wakeIn shows the predicates each object as a start would, or as a generic event if it is a resync.
func (m *tenantSubscription) wakeIn(namespace string, priority int, resync bool) {
	if !m.tenant.Fence.IsOpen() {
		return
	}
	for _, obj := range m.objects.List(m.tenant.Cluster) {
		event := cache.Event{New: obj, Initial: true}
		if resync {
			event.Old = obj
		}
		if (namespace == "" || obj.GetNamespace() == namespace) && (obj.GetDeletionTimestamp() != nil || m.controller.passes(m.controller.Predicates, event)) {
			m.enqueue(client.ObjectKeyFromObject(obj), priority)
		}
	}
	for _, key := range m.objects.UndecodableKeys(m.tenant.Cluster) {
		m.enqueue(key, priority)
	}
}

func (m *tenantSubscription) priority(event cache.Event) int {
	if event.Initial && !m.joining.Load() {
		return handler.LowPriority
	}
	return 0
}

// Handle implements cache.Handler. A deletion is queued too, so that the key's backoff is forgotten.
func (m *tenantSubscription) Handle(event cache.Event) {
	c, obj := m.controller, event.Object()
	r := m.request(client.ObjectKeyFromObject(obj))
	if c.written.arrived(r, event) || !m.tenant.Fence.IsOpen() {
		return
	}
	// No predicate may keep a finalizer from running.
	passes := c.passes(c.Predicates, event)
	if passes && event.New == nil && c.Deleted != nil {
		c.tombstones.add(r, obj)
	}
	if passes || event.New == nil || obj.GetDeletionTimestamp() != nil {
		c.queue.AddWithPriority(r, m.priority(event))
	}
}

// An owner is the handler for a member's children.
type owner struct{ *tenantSubscription }

func (o owner) Handle(event cache.Event) {
	for _, obj := range [...]client.Object{event.Old, event.New} {
		if obj == nil {
			continue
		}
		ref := metav1.GetControllerOfNoCopy(obj)
		if ref == nil || schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != o.controller.Kind.GroupKind() {
			continue
		}
		key := client.ObjectKey{Name: ref.Name}
		if o.objects.Namespaced() {
			key.Namespace = obj.GetNamespace()
		}
		o.enqueue(key, o.priority(event))
	}
}
