// Package external reads objects that Bindery did not make, and reconciles their readers when they change.
//
// The objects are read from their server, and only their metadata is watched. So a tenant's other Secrets are never
// held in memory.
package external

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

// MaxSelected limits the objects that one selector may match.
const MaxSelected = 100

// A Query selects objects in one namespace.
type Query struct {
	// Namespace is one of the tenant's namespaces. It is empty for the reader's own.
	Namespace string
	// Name is empty if Selector is set.
	Name     string
	Selector labels.Selector
}

// Matches reports whether the Query selects an object that is in its namespace.
func (q Query) Matches(obj metav1.Object) bool {
	if q.Selector != nil {
		return q.Selector.Matches(labels.Set(obj.GetLabels()))
	}
	return obj.GetName() == q.Name
}

// A Reference is one place in an offer that reads objects.
type Reference struct {
	// ID tells it from the reader's other references.
	ID string
	// Backend is empty for the tenant's workspace.
	Backend string
	Kind    schema.GroupVersionKind
}

// Read returns the objects that a query selects for the request's object. It stops after one more
// than MaxSelected.
func (r *Readers) Read(
	ctx context.Context, req runtime.Request[*unstructured.Unstructured], ref Reference, query Query,
) ([]*unstructured.Unstructured, error) {
	obj := untyped.NewObject(ref.Kind)
	server := req.APIReader
	where := location{backend: ref.Backend, kind: ref.Kind.GroupKind(), namespace: cmp.Or(query.Namespace, req.Object.GetNamespace())}
	if ref.Backend == "" {
		where.cluster = req.Tenant.Cluster
		if untyped.IsClusterScoped(req.Client, obj) {
			where.namespace = ""
		}
	} else {
		counterpart := req.Backends[ref.Backend].In(where.namespace)
		server = counterpart.Client
		where.namespace = counterpart.Namespace
		if req.PlacedIn != "" {
			where.backend = runtime.AnyBackend // One Watch covers all backends.
		}
	}
	// The query is noted first, so that no change can slip in between.
	r.add(targetOf(req), where, ref.ID, query)

	if query.Selector == nil {
		if err := server.Get(ctx, client.ObjectKey{Namespace: where.namespace, Name: query.Name}, obj); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []*unstructured.Unstructured{obj}, nil
	}

	list := untyped.NewList(ref.Kind)
	err := server.List(ctx, list,
		client.InNamespace(where.namespace), client.MatchingLabelsSelector{Selector: query.Selector}, client.Limit(MaxSelected+1))
	var found []*unstructured.Unstructured
	for i := range list.Items {
		found = append(found, &list.Items[i])
	}
	return found, err
}
