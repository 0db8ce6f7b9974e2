package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// prune deletes the children that this controller has applied before, and not in this reconcile.
func (p *reconciliation) prune(ctx context.Context) error {
	c := p.controller
	sweep := func(place string, to client.Client, childInformer *cache.Informer, owned func() []client.Object) error {
		// The first list wakes the owners of all children that it finds. A later one does not.
		if !childInformer.Listed() && childInformer.IsUnboundForeignKind() {
			return nil
		}
		if err := childInformer.WaitUntilReadable(ctx); err != nil {
			return err
		}
		for _, obj := range owned() {
			if notes := obj.GetAnnotations(); notes[children.RecordKey(c.Name)] != "" && notes[children.KeepAnnotation] == "" &&
				!p.family.Applied(place, childInformer.Kind.GroupKind(), obj) && (place == "" || metav1.GetControllerOfNoCopy(obj) == nil) {
				if err := children.Delete(ctx, to, copyOf(obj)); err != nil {
					return fmt.Errorf("pruning %s %q: %w", childInformer.Kind.Kind, obj.GetName(), err)
				}
			}
		}
		return nil
	}
	for _, kind := range c.Owns {
		childInformer, err := p.tenant.Endpoint.Informers.GetOrStart(kind)
		if err == nil {
			err = sweep("", tenantclient.New(p.tenant), childInformer, func() []client.Object {
				return childInformer.ByIndex(p.tenant.Cluster, "bindery.dev/controller", string(p.stored.GetUID()), controllerUID)
			})
		}
		if err != nil {
			return err
		}
	}
	for _, use := range c.Backends {
		for _, childInformer := range use.Children {
			if err := sweep(use.Name, use.LiveClient(), childInformer, func() []client.Object { return children.OfOwner(childInformer, p.owner()) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func controllerUID(obj client.Object) []string {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return []string{string(ref.UID)}
	}
	return nil
}

// InBackends returns a tenant as backends know it.
func BackendTenantOf(installation string, at endpoint.Address, cluster logicalcluster.Name) children.BackendTenant {
	return children.BackendTenant{Installation: cmp.Or(installation, at.ExportCluster.String()), Export: at.Export, Cluster: cluster}
}

func (m *tenantSubscription) inBackends() children.BackendTenant {
	return BackendTenantOf(m.controller.Installation, m.tenant.Endpoint.Address, m.tenant.Cluster)
}

func (p *reconciliation) owner() children.Owner {
	return children.Owner{BackendTenant: p.inBackends(), Kind: p.controller.Kind.GroupKind().String(), Namespace: p.key.Namespace, Name: p.key.Name}
}

// removeFromBackends asks for another pass until live lists show no child.
func (p *reconciliation) removeFromBackends(ctx context.Context) (result reconcile.Result, _ error) {
	// Another controller may still need its own. The last finalizer takes them all.
	var record string
	if p.stored != nil && len(p.stored.GetFinalizers()) > 1 {
		record = children.RecordKey(p.controller.Name)
	}
	for _, use := range p.controller.Backends {
		found, err := use.DeleteChildren(ctx, p.owner(), record)
		if err != nil {
			return result, err
		}
		if found > 0 {
			result.RequeueAfter = 10 * time.Second // The deletions wake it sooner.
		}
	}
	return result, nil
}

// removeOrphans cleans up after an object whose tenant has taken the finalizer off.
func (p *reconciliation) removeOrphans(ctx context.Context) (reconcile.Result, error) {
	orphans := slices.ContainsFunc(p.controller.Backends, func(use children.Backend) bool {
		return slices.ContainsFunc(use.Children, func(i *cache.Informer) bool { return len(children.OfOwner(i, p.owner())) > 0 })
	})
	if !orphans {
		return reconcile.Result{}, nil
	}
	// At the start, a backend's list may come before the tenant's.
	if err := p.objects.WaitUntilReadable(ctx); err != nil || p.objects.Get(p.routerKey()) != nil {
		return reconcile.Result{}, err
	}
	if live, err := p.live(ctx); err != nil || live != nil {
		return reconcile.Result{}, err
	}
	return p.removeFromBackends(ctx)
}

// A backendHandler wakes the owners of the children in a backend.
type backendHandler struct{ *controller }

func (c *controller) watchBackends() (stop func()) {
	each := func(do func(*cache.Informer)) {
		for _, use := range c.Backends {
			for _, childInformer := range use.Children {
				do(childInformer)
			}
		}
	}
	each(func(i *cache.Informer) { i.Subscribe(i.SingleCluster, backendHandler{c}) })
	return func() { each(func(i *cache.Informer) { i.Unsubscribe(i.SingleCluster, backendHandler{c}) }) }
}

func (h backendHandler) Handle(event cache.Event) {
	for _, obj := range [...]client.Object{event.Old, event.New} {
		if obj == nil {
			continue
		}
		if owner, ok := children.OwnerOf(obj); ok {
			if m := h.member(tenant.NameOf(owner.Export, owner.Cluster)); m != nil {
				m.wakeOwner(owner, m.priority(event))
			}
		}
	}
}

func (m *tenantSubscription) wakeOwner(owner children.Owner, priority int) {
	if owner.BackendTenant == m.inBackends() && owner.Kind == m.controller.Kind.GroupKind().String() {
		m.enqueue(client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, priority)
	}
}

// wakeBackendOwners reaches the owners that have gone while nobody looked.
func (m *tenantSubscription) wakeBackendOwners() {
	for _, use := range m.controller.Backends {
		for _, childInformer := range use.Children {
			for _, obj := range children.OfTenant(childInformer, m.inBackends()) {
				owner, _ := children.OwnerOf(obj)
				m.wakeOwner(owner, handler.LowPriority)
			}
		}
	}
}
