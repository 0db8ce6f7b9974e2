package fakekcp

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

type objectKey struct {
	cluster   logicalcluster.Name
	resource  string
	namespace string
	name      string
}

// A change is one entry in the Server's history. Its index plus one is its resource version.
type change struct {
	key objectKey
	// old is nil for a new object.
	old    *unstructured.Unstructured
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

// Put creates or replaces an object, as another client of kcp would. It ignores obj's resource version.
func (s *Server) Put(cluster logicalcluster.Name, obj client.Object) {
	s.t.Helper()
	key, gvk := s.keyOf(cluster, obj)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		s.t.Fatal(err)
	}
	stored := &unstructured.Unstructured{Object: content}
	stored.SetGroupVersionKind(gvk)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(key, stored)
}

// Get fills obj, which has a name, with what is stored. It returns false if there is no such object.
func (s *Server) Get(cluster logicalcluster.Name, obj client.Object) (exists bool) {
	s.t.Helper()
	key, _ := s.keyOf(cluster, obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.objects[key]
	if stored == nil {
		return false
	}
	reflect.ValueOf(obj).Elem().SetZero()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.DeepCopy().Object, obj); err != nil {
		s.t.Fatal(err)
	}
	return true
}

// Delete deletes an object, or only marks it if it has finalizers.
func (s *Server) Delete(cluster logicalcluster.Name, obj client.Object) {
	s.t.Helper()
	key, _ := s.keyOf(cluster, obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[key] == nil {
		s.t.Fatalf("cannot delete %v, which does not exist", key)
	}
	s.beginDeletion(key)
}

// Backup returns a function that takes the Server back to its present state.
// It ends no watch, like a restore behind a load balancer.
func (s *Server) Backup() (restore func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects, history := maps.Clone(s.objects), slices.Clone(s.history)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.objects, s.history = objects, history
	}
}

// Names returns the sorted names of a cluster's objects of a resource, such as "secrets".
func (s *Server) Names(cluster logicalcluster.Name, resource string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for key := range s.objects {
		if key.cluster == cluster && key.resource == resource {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Server) keyOf(cluster logicalcluster.Name, obj client.Object) (objectKey, schema.GroupVersionKind) {
	s.t.Helper()
	gvk, err := apiutil.GVKForObject(obj, Scheme)
	if err != nil {
		s.t.Fatal(err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	return objectKey{cluster: cluster, resource: resource.Resource, namespace: obj.GetNamespace(), name: obj.GetName()}, gvk
}

// store fills in what a server owns, and stores obj unless it is unchanged. It returns the stored object.
// Like all unexported methods in this file, it expects the lock to be held.
func (s *Server) store(key objectKey, obj *unstructured.Unstructured) *unstructured.Unstructured {
	if key.cluster != SingleCluster {
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{logicalcluster.AnnotationKey: key.cluster.String()}))
	}
	old := s.objects[key]
	if old == nil {
		obj.SetUID(types.UID(fmt.Sprint("uid-", len(s.history))))
		obj.SetGeneration(max(1, obj.GetGeneration()))
		if created := obj.GetCreationTimestamp(); created.IsZero() {
			obj.SetCreationTimestamp(metav1.Now())
		}
		return s.record(watch.Added, key, obj)
	}

	obj.SetUID(old.GetUID())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetGeneration(old.GetGeneration())
	if reflect.DeepEqual(old, obj) {
		return old
	}
	if !reflect.DeepEqual(old.Object["spec"], obj.Object["spec"]) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 {
		s.record(watch.Deleted, key, obj)
		return old // A real server also answers with the state before the write.
	}
	return s.record(watch.Modified, key, obj)
}

func (s *Server) beginDeletion(key objectKey) {
	obj := s.objects[key].DeepCopy()
	if len(obj.GetFinalizers()) == 0 {
		s.record(watch.Deleted, key, obj)
		return
	}
	obj.SetDeletionTimestamp(new(metav1.Now()))
	s.record(watch.Modified, key, obj)
}

func (s *Server) record(eventType watch.EventType, key objectKey, obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj.SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	s.history = append(s.history, change{key: key, old: s.objects[key], Type: eventType, Object: obj})
	if eventType == watch.Deleted {
		delete(s.objects, key)
	} else {
		s.objects[key] = obj
	}
	s.notifyWatches()
	return obj
}
