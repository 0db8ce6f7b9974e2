package tenantclient

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// listLive is List without the informers.
func (c tenantCache) listLive(ctx context.Context, list client.ObjectList, opts []client.ListOption) error {
	kind, err := c.kindOf(list)
	if err != nil {
		return err
	}
	q, err := newQuery(kind, c.tenant.Endpoint.Indexes, opts)
	if err != nil {
		return err
	}
	objects, err := q.findLive(ctx, c.tenant)
	if err != nil {
		return err
	}
	_, err = q.fillList(list, objects)
	return err
}

// findLive answers a query for one tenant from the server, with the objects that a complete cache would give.
func (q query) findLive(ctx context.Context, t *tenant.Tenant) ([]client.Object, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	mapping, err := t.Endpoint.RESTMapping(ctx, q.kind.GroupVersionKind)
	if err != nil {
		return nil, explainMissingKind(ctx, t, q.kind, err)
	}
	// kcp hides the objects of a claim that is not in force, and that must not read as their absence.
	if err := t.Grants().CheckVerb("list", mapping.Resource.GroupResource()); err != nil {
		return nil, err
	}
	// A selector that matches nothing has no text, so the server would take it for one that matches everything.
	if q.LabelSelector != nil && labels.MatchesNothing(q.LabelSelector) {
		return nil, nil
	}

	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = q.Namespace
	}
	// A name such as ".." would lead out of the tenant's workspace. No object is in such a namespace.
	if len(content.IsPathSegmentName(namespace)) > 0 {
		return nil, nil
	}
	path := kcpapi.ResourcePath(t.Cluster.Path(), mapping.Resource, namespace)
	var objects []client.Object
	err = t.Endpoint.Informers.ListLive(ctx, q.kind, path, q.labelSelector(t.Endpoint.CacheRule(q.kind)), func(obj client.Object) {
		if matchesAll(q.fields, obj) {
			objects = append(objects, obj)
		}
	})
	return objects, err
}

// labelSelector joins the query's own selector with that of the informer which it stands in for.
func (q query) labelSelector(rule cache.Rule) string {
	selector := rule.SelectorFor(q.kind)
	if q.LabelSelector != nil {
		selector += "," + q.LabelSelector.String()
	}
	return strings.Trim(selector, ",")
}
