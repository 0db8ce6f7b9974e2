package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// referenceIndexes numbers the indexes of references. A controller that is registered again may have another function.
var referenceIndexes atomic.Int64

// mapToReferrers returns a MapFunc that finds the objects for which references returns the changed object's name.
func (c *controller) mapToReferrers(references client.IndexerFunc) MapFunc {
	field := fmt.Sprint("bindery.dev/references/", referenceIndexes.Add(1))
	extract := func(obj client.Object) (names []string) {
		err := async.CatchPanic(func() error {
			names = references(obj)
			return nil
		})
		if err != nil {
			c.log.Error(err, "The function of WatchReferences has failed", "object", fmt.Sprint(cache.KeyOf(obj)))
		}
		return names
	}

	return func(_ context.Context, t *tenant.Tenant, changed client.Object) ([]Target, error) {
		byName := cache.Query{Field: field, Extract: extract, Value: changed.GetName()}
		isInTenant := t.Endpoint.IsVirtualWorkspace() && c.Export != ""
		if isInTenant {
			byName.Cluster = t.Cluster
		}
		byNamespaceAndName := byName
		byNamespaceAndName.Value = changed.GetNamespace() + "/" + changed.GetName()

		var targets []Target
		for _, informer := range c.allInformers() {
			query := byName
			if isInTenant && informer.Namespaced() {
				query.Namespace = changed.GetNamespace()
			}
			for _, item := range append(informer.Select(query), informer.Select(byNamespaceAndName)...) {
				key := cache.KeyOf(item.Object)
				targets = append(targets, Target{Cluster: key.Cluster, Namespace: key.Namespace, Name: key.Name})
			}
		}
		return targets, nil
	}
}

// allInformers returns the informer of the controller's kind at each endpoint that has tenants.
func (c *controller) allInformers() []*cache.Informer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.informers))
}
