package instance

import (
	"context"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// The objects of an externalRef are read from their server, and only their metadata is watched. So a tenant's
// other Secrets are never held in memory.

// Read implements graph.Applier.
func (a *applier) Read(resource *graph.Resource, query graph.Query) ([]*unstructured.Unstructured, error) {
	backend := a.backendOf(resource)
	if err := a.checkBackendServes(resource); err != nil {
		return nil, err
	}
	c, namespace := a.clientFor(backend, query.Namespace)
	reader := client.Reader(c)
	where := location{backend: backend, kind: resource.Kind.GroupKind(), namespace: namespace}
	if backend == noBackend {
		reader = a.APIReader
		where.cluster = a.Tenant.Cluster
		if isClusterScoped(c, newObject(resource.Kind)) {
			where.namespace = ""
		}
	}
	// The query is noted first, so that no change can slip in between.
	a.service.readers.add(targetOf(a.request), where, resource.ID, query)

	if query.Selector == nil {
		obj := newObject(resource.Kind)
		if err := reader.Get(a.ctx, client.ObjectKey{Namespace: where.namespace, Name: query.Name}, obj); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []*unstructured.Unstructured{obj}, nil
	}

	list := newList(resource.Kind)
	err := reader.List(a.ctx, list,
		client.InNamespace(where.namespace), client.MatchingLabelsSelector{Selector: query.Selector}, client.Limit(graph.MaxSelected+1))
	var found []*unstructured.Unstructured
	for i := range list.Items {
		found = append(found, &list.Items[i])
	}
	return found, err
}

// targetOf identifies an instance in a watch.
func targetOf(req request) runtime.Target {
	return runtime.Target{Cluster: req.Tenant.Cluster, Namespace: req.Object.GetNamespace(), Name: req.Object.GetName()}
}

// A location is where objects of one kind are: a namespace of a workspace, or of a backend.
type location struct {
	backend   string
	cluster   logicalcluster.Name
	kind      schema.GroupKind
	namespace string
}

// A reader is one resource of one instance.
type reader struct {
	instance runtime.Target
	resource string
}

// readers remembers which objects each instance has last read, so that a change reconciles only those instances.
type readers struct {
	mu      sync.Mutex
	queries map[location]map[reader]graph.Query
	// locations has the keys of queries, by instance and resource.
	locations map[runtime.Target]map[string]location
}

func (r *readers) add(instance runtime.Target, where location, resource string, query graph.Query) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queries == nil {
		r.queries = map[location]map[reader]graph.Query{}
		r.locations = map[runtime.Target]map[string]location{}
	}
	r.removeQuery(reader{instance: instance, resource: resource})
	if r.queries[where] == nil {
		r.queries[where] = map[reader]graph.Query{}
	}
	if r.locations[instance] == nil {
		r.locations[instance] = map[string]location{}
	}
	r.queries[where][reader{instance: instance, resource: resource}] = query
	r.locations[instance][resource] = where
}

// forget removes the queries of an instance that is gone.
func (r *readers) forget(instance runtime.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for resource := range r.locations[instance] {
		r.removeQuery(reader{instance: instance, resource: resource})
	}
	delete(r.locations, instance)
}

func (r *readers) removeQuery(of reader) {
	where := r.locations[of.instance][of.resource]
	delete(r.queries[where], of)
	if len(r.queries[where]) == 0 {
		delete(r.queries, where)
	}
}

// instancesReading returns the instances that have a query which selects an object.
func (r *readers) instancesReading(where location, obj metav1.Object) []runtime.Target {
	r.mu.Lock()
	defer r.mu.Unlock()
	var instances []runtime.Target
	for of, query := range r.queries[where] {
		if query.Matches(obj) {
			instances = append(instances, of.instance)
		}
	}
	return instances
}

// watch returns the Watch for the external objects of one kind, in a backend or in noBackend.
func (r *readers) watch(backend string, kind schema.GroupVersionKind) runtime.Watch {
	metadata := &metav1.PartialObjectMetadata{}
	metadata.SetGroupVersionKind(kind)
	return runtime.Watch{
		Object:  metadata,
		Backend: backend,
		Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
			where := location{backend: backend, cluster: req.Tenant.Cluster, kind: kind.GroupKind(), namespace: req.Object.GetNamespace()}
			return r.instancesReading(where, req.Object), nil
		},
	}
}
