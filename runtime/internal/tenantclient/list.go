package tenantclient

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// truncatedMarker is the continue token of a list that Limit has cut short. controller-runtime's cache
// uses the same one.
const truncatedMarker = "continue-not-supported"

// allClusters makes a query search every cluster of an informer.
const allClusters logicalcluster.Name = ""

// A query is a list request with the semantics of a cache: its fields are those of IndexField, not the server's.
type query struct {
	*client.ListOptions
	kind   cache.Kind
	fields []fieldMatch
}

// A fieldMatch requires that the function of an index returns a value.
type fieldMatch struct {
	field   string
	value   string
	extract client.IndexerFunc
}

func newQuery(kind cache.Kind, indexes *cache.FieldIndexes, opts []client.ListOption) (query, error) {
	q := query{ListOptions: new(client.ListOptions).ApplyOptions(opts), kind: kind}
	if q.Continue != "" {
		return q, errors.New("the cache cannot continue a list; use APIReader to read in pages")
	}
	if q.FieldSelector == nil {
		return q, nil
	}
	kind.Labels = "" // An index serves all informers of its kind.
	for _, required := range q.FieldSelector.Requirements() {
		if required.Operator == selection.NotEquals {
			return q, fmt.Errorf("the cache can only match fields with =, and %q has !=", q.FieldSelector)
		}
		extract, err := indexes.Get(kind, required.Field)
		if err != nil {
			return q, err
		}
		q.fields = append(q.fields, fieldMatch{field: required.Field, value: required.Value, extract: extract})
	}
	return q, nil
}

// findCached returns the cached objects that match the query, in one cluster or in allClusters. It also returns the
// clusters in which a partial object may match. The objects of those must come from findLive.
func (q query) findCached(informer *cache.Informer, cluster logicalcluster.Name) ([]client.Object, sets.Set[logicalcluster.Name]) {
	selected := cache.Query{Cluster: cluster, Labels: q.LabelSelector}
	if informer.Namespaced() {
		selected.Namespace = q.Namespace
	}
	otherFields := q.fields
	if len(q.fields) > 0 {
		first := q.fields[0]
		selected.Field = first.field
		selected.Value = first.value
		selected.Extract = first.extract
		otherFields = q.fields[1:]
	}

	var objects []client.Object
	incomplete := sets.New[logicalcluster.Name]()
	for _, item := range informer.Select(selected) {
		if item.IsPartial {
			incomplete.Insert(informer.KeyOf(item.Object).Cluster)
		} else if matchesAll(otherFields, item.Object) {
			objects = append(objects, item.Object)
		}
	}
	return objects, incomplete
}

func matchesAll(fields []fieldMatch, obj client.Object) bool {
	for _, required := range fields {
		if !slices.Contains(required.extract(obj), required.value) {
			return false
		}
	}
	return true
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
