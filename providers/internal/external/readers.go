package external

import (
	"context"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// targetOf identifies an object in a watch.
func targetOf(req runtime.Request[*unstructured.Unstructured]) runtime.Target {
	return runtime.Target{Cluster: req.Tenant.Cluster, Namespace: req.Object.GetNamespace(), Name: req.Object.GetName()}
}

// A location is where objects of one kind are: a namespace of a workspace, or of a backend.
type location struct {
	backend   string
	cluster   logicalcluster.Name
	kind      schema.GroupKind
	namespace string
}

// A reader is one reference of one object.
type reader struct {
	object    runtime.Target
	reference string
}

// Readers remembers what each object has last read, so that a change reconciles only those objects.
type Readers struct {
	mu      sync.Mutex
	queries map[location]map[reader]Query
	// locations has the keys of queries, by object and reference.
	locations map[runtime.Target]map[string]location
}

func (r *Readers) add(object runtime.Target, where location, reference string, query Query) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queries == nil {
		r.queries = map[location]map[reader]Query{}
		r.locations = map[runtime.Target]map[string]location{}
	}
	r.removeQuery(reader{object: object, reference: reference})
	if r.queries[where] == nil {
		r.queries[where] = map[reader]Query{}
	}
	if r.locations[object] == nil {
		r.locations[object] = map[string]location{}
	}
	r.queries[where][reader{object: object, reference: reference}] = query
	r.locations[object][reference] = where
}

// Forget removes the queries of an object that is gone. It is meant as a controller's Deleted.
func (r *Readers) Forget(_ context.Context, req runtime.Request[*unstructured.Unstructured]) error {
	object := targetOf(req)
	r.mu.Lock()
	defer r.mu.Unlock()
	for reference := range r.locations[object] {
		r.removeQuery(reader{object: object, reference: reference})
	}
	delete(r.locations, object)
	return nil
}

func (r *Readers) removeQuery(of reader) {
	where := r.locations[of.object][of.reference]
	delete(r.queries[where], of)
	if len(r.queries[where]) == 0 {
		delete(r.queries, where)
	}
}

// readersOf returns the objects that have a query which selects an object.
func (r *Readers) readersOf(where location, obj metav1.Object) []runtime.Target {
	r.mu.Lock()
	defer r.mu.Unlock()
	var objects []runtime.Target
	for of, query := range r.queries[where] {
		if query.Matches(obj) {
			objects = append(objects, of.object)
		}
	}
	return objects
}

// Watch returns the Watch for the external objects of one kind, in a backend, or in workspaces if backend is empty.
func (r *Readers) Watch(backend string, kind schema.GroupVersionKind) runtime.Watch {
	metadata := &metav1.PartialObjectMetadata{}
	metadata.SetGroupVersionKind(kind)
	return runtime.Watch{
		Object:  metadata,
		Backend: backend,
		Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
			where := location{backend: backend, cluster: req.Tenant.Cluster, kind: kind.GroupKind(), namespace: req.Object.GetNamespace()}
			return r.readersOf(where, req.Object), nil
		},
	}
}
