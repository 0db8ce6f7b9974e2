package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// graves holds the last state of objects that have left the cache, until the Deleted callback has had them.
type tombstones struct {
	mu      sync.Mutex
	tenants map[multicluster.ClusterName]map[client.ObjectKey][]client.Object
}

func (g *tombstones) add(r request, last client.Object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tenants == nil {
		g.tenants = map[multicluster.ClusterName]map[client.ObjectKey][]client.Object{}
	}
	if g.tenants[r.ClusterName] == nil {
		g.tenants[r.ClusterName] = map[client.ObjectKey][]client.Object{}
	}
	// An object that is hidden twice is still one object.
	others := slices.DeleteFunc(g.tenants[r.ClusterName][r.NamespacedName], func(obj client.Object) bool { return obj.GetUID() == last.GetUID() })
	g.tenants[r.ClusterName][r.NamespacedName] = append(others, last)
}

func (g *tombstones) at(r request) []client.Object {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tenants[r.ClusterName][r.NamespacedName])
}

func (g *tombstones) remove(r request, last client.Object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	keys := g.tenants[r.ClusterName]
	if rest := slices.DeleteFunc(keys[r.NamespacedName], func(obj client.Object) bool { return obj == last }); len(rest) > 0 {
		keys[r.NamespacedName] = rest
	} else if delete(keys, r.NamespacedName); len(keys) == 0 {
		delete(g.tenants, r.ClusterName)
	}
}

func (g *tombstones) dropTenant(name multicluster.ClusterName) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.tenants, name)
}

func (m *tenantSubscription) wakeGraves() {
	g := &m.controller.tombstones
	g.mu.Lock()
	keys := slices.Collect(maps.Keys(g.tenants[m.tenant.Name]))
	g.mu.Unlock()
	for _, key := range keys {
		m.enqueue(key, 0)
	}
}

// bury calls Deleted for each former object of the name that is really gone.
func (p *reconciliation) notifyDeleted(ctx context.Context) error {
	c := p.controller
	for _, last := range c.tombstones.at(p.key) {
		live, err := p.live(ctx)
		if err == nil && (live == nil || live.GetUID() != last.GetUID()) {
			// No change of an object that is gone could end a stall.
			if _, err = c.Deleted(ctx, p.callOn(copyOf(last))); err != nil && status.Classify(err).Class == status.Stalled {
				err = errors.New(err.Error())
			}
		}
		if err != nil {
			return fmt.Errorf("after the deletion: %w", err)
		}
		c.tombstones.remove(p.key, last)
	}
	return nil
}

// live returns the object's metadata from the server, and nil only on positive evidence that it does not exist.
func (p *reconciliation) live(ctx context.Context) (metav1.Object, error) {
	// A claim that is rejected hides its objects from the server's answers too.
	if resource := p.objects.Resource(); p.tenant.Grants().Requests(resource) {
		if granted, err := tenant.ClaimInForceLive(ctx, p.tenant, resource); err != nil {
			return nil, err
		} else if !granted {
			return nil, tenant.ClaimError{Resource: resource}
		}
	}
	// A get would answer 404 for a kind that is out of sight as well.
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(p.controller.Kind.GroupVersion().WithKind(p.controller.Kind.Kind + "List"))
	err := tenantclient.APIReader(p.tenant).List(ctx, list, client.InNamespace(p.key.Namespace), client.MatchingFields{"metadata.name": p.key.Name})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}
