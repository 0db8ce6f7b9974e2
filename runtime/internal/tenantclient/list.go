package tenantclient

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// truncatedMarker is the continue token of a list that Limit has cut short. controller-runtime's cache
// uses the same one.
const truncatedMarker = "continue-not-supported"

// allClusters makes a query search every cluster of an informer.
const allClusters logicalcluster.Name = ""

// A query is a list request that is answered from the cache.
type query struct{ *client.ListOptions }

func newQuery(opts []client.ListOption) (query, error) {
	q := query{ListOptions: new(client.ListOptions).ApplyOptions(opts)}
	if q.Continue != "" {
		return q, errors.New("the cache cannot continue a list; use APIReader to read in pages")
	}
	return q, nil
}

// find returns the cached objects that match the query, in one cluster or in allClusters.
func (q query) find(informer *cache.Informer, indexes *cache.FieldIndexes, cluster logicalcluster.Name) ([]client.Object, error) {
	objects, err := q.findByFields(informer, indexes, cluster)
	if err != nil {
		return nil, err
	}
	if q.Namespace != "" && informer.Namespaced() {
		objects = keepIf(objects, func(obj client.Object) bool { return obj.GetNamespace() == q.Namespace })
	}
	if q.LabelSelector != nil {
		objects = keepIf(objects, func(obj client.Object) bool { return q.LabelSelector.Matches(labels.Set(obj.GetLabels())) })
	}
	return objects, nil
}

// findByFields looks the selector's first field up in its index, and filters the result by the other fields.
func (q query) findByFields(informer *cache.Informer, indexes *cache.FieldIndexes, cluster logicalcluster.Name) ([]client.Object, error) {
	if q.FieldSelector == nil || q.FieldSelector.Empty() {
		if cluster == allClusters {
			return informer.ListAll(), nil
		}
		return informer.List(cluster), nil
	}

	var objects []client.Object
	for i, required := range q.FieldSelector.Requirements() {
		if required.Operator == selection.NotEquals {
			return nil, fmt.Errorf("the cache can only match fields with =, and %q has !=", q.FieldSelector)
		}
		extract, err := indexes.Get(informer.Kind, required.Field)
		if err != nil {
			return nil, err
		}
		switch {
		case i > 0:
			objects = keepIf(objects, func(obj client.Object) bool { return slices.Contains(extract(obj), required.Value) })
		case cluster == allClusters:
			objects = informer.ByIndexInAllClusters(required.Field, required.Value, extract)
		default:
			objects = informer.ByIndex(cluster, required.Field, required.Value, extract)
		}
	}
	return objects, nil
}

func keepIf(objects []client.Object, keep func(client.Object) bool) []client.Object {
	return slices.DeleteFunc(objects, func(obj client.Object) bool { return !keep(obj) })
}

// fillList sorts objects, cuts them to the query's limit, and puts copies into list. It returns the
// originals of the list's items, in the same order.
func (q query) fillList(list client.ObjectList, objects []client.Object) ([]client.Object, error) {
	slices.SortFunc(objects, compareByKey)
	list.SetContinue("")
	if q.Limit > 0 && int64(len(objects)) > q.Limit {
		objects = objects[:q.Limit]
		list.SetContinue(truncatedMarker)
	}

	skipCopy := ptr.Deref(q.UnsafeDisableDeepCopy, false)
	items := make([]runtime.Object, len(objects))
	for i, obj := range objects {
		if skipCopy {
			items[i] = obj
		} else {
			items[i] = obj.DeepCopyObject()
		}
	}
	return objects, meta.SetList(list, items)
}

func compareByKey(a, b client.Object) int {
	x, y := cache.KeyOf(a), cache.KeyOf(b)
	return cmp.Or(
		cmp.Compare(x.Cluster, y.Cluster),
		cmp.Compare(x.Namespace, y.Namespace),
		cmp.Compare(x.Name, y.Name),
	)
}
