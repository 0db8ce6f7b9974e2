package cache

import (
	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Event is a change to one object. Old is nil if the object is new, and New is nil if it was deleted.
// Both objects are shared with the cache and must not be modified.
type Event struct {
	Old, New client.Object
	// OldIsPartial and NewIsPartial are true of an object that has only its metadata. See Store.Limit.
	// The object that a watch has just reported is always whole.
	OldIsPartial, NewIsPartial bool
	// Initial is true if nothing has just happened to the object: it existed before the handler did, or
	// the event is a resync.
	Initial bool
	Origin  Origin
}

// An Origin says how the cache has learned of an Event.
type Origin int

const (
	// FromWatch means that the server has reported the change itself.
	FromWatch Origin = iota
	// FromFirstList is for the objects that existed when the informer started.
	FromFirstList
	// FromRelist means that a new list differs from the cache. Nobody has seen how that came about.
	FromRelist
	// FromRestore is like FromRelist, for the first list after the server was restored from a backup.
	// Every object then gets an Event, even if it is unchanged.
	FromRestore
)

// IsSeenDeletion reports whether the object is gone, and the server has shown that somebody deleted it.
// An object that is merely missing from a list may have been lost with a restore.
func (e Event) IsSeenDeletion() bool {
	if e.New != nil || e.Origin == FromRestore {
		return false
	}
	return e.Origin == FromWatch || e.Old.GetDeletionTimestamp() != nil
}

// Object returns the latest state of the object that the event has.
func (e Event) Object() client.Object {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

// A Handler receives the events of one cluster. It is called while the Store is locked, which keeps the
// events in order. It must therefore not block or call the Store. It must also be comparable with ==.
type Handler interface{ Handle(Event) }

// A Key identifies an object of one kind across logical clusters.
type Key struct {
	Cluster logicalcluster.Name
	client.ObjectKey
}

// KeyOf returns the key of an object that was read from kcp, which annotates it with its cluster.
func KeyOf(obj metav1.Object) Key {
	return keyIn(clusterOf(obj), obj)
}

func keyIn(cluster logicalcluster.Name, obj metav1.Object) Key {
	return Key{Cluster: cluster, ObjectKey: client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
}

func clusterOf(obj metav1.Object) logicalcluster.Name {
	// GetAnnotations of an unstructured object would copy all annotations.
	if u, ok := obj.(*unstructured.Unstructured); ok {
		name, _, _ := unstructured.NestedString(u.Object, "metadata", "annotations", logicalcluster.AnnotationKey)
		return logicalcluster.Name(name)
	}
	return logicalcluster.From(obj)
}
