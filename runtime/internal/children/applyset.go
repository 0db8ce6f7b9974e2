// Package children makes the children of an object match what a reconciler asks for.
//
// It does on the client what server-side apply would, because a virtual workspace
// accepts an apply and then treats it as an update.
package children

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// A Family is what one reconcile has read and applied.
type ApplySet struct {
	// Controller names the field manager and the record.
	Controller string
	// Idle, if set, remembers patches that the server found to change nothing.
	NoOpPatches *lru.Cache

	mu sync.Mutex
	// seen has the version that the reconciler last read of an object, which is empty if it found none.
	seen    map[ref]string
	applied map[ref]bool
}

type ref struct {
	place string
	kind  schema.GroupKind
	key   client.ObjectKey
}

// Applied reports whether an object was given to Apply, with whatever outcome.
func (f *ApplySet) Applied(place string, kind schema.GroupKind, obj client.Object) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.applied[ref{place, kind, client.ObjectKeyFromObject(obj)}]
}

func (f *ApplySet) begin(r ref) (seen string, read bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.applied == nil {
		f.applied = map[ref]bool{}
	}
	f.applied[r] = true
	seen, read = f.seen[r]
	return seen, read
}

func (f *ApplySet) see(r ref, version string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[ref]string{}
	}
	f.seen[r] = version
}

// A Witness is a client that tells its Family what a reconciler has read.
type TrackingClient struct {
	client.Client
	// Reader takes the reads.
	Reader   client.Reader
	ApplySet *ApplySet
	Place    string
	// Namespace is set if Reader fills that in.
	Namespace string
}

// Get implements client.Reader.
func (w *TrackingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := w.Reader.Get(ctx, key, obj, opts...)
	if w.Namespace != "" {
		key.Namespace = w.Namespace
	}
	if err == nil {
		w.ApplySet.see(ref{w.Place, kindOf(obj, w.Scheme()), client.ObjectKeyFromObject(obj)}, obj.GetResourceVersion())
	} else if apierrors.IsNotFound(err) {
		w.ApplySet.see(ref{w.Place, kindOf(obj, w.Scheme()), key}, "")
	}
	return err
}

// List implements client.Reader.
func (w *TrackingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return w.Reader.List(ctx, list, opts...)
}

func kindOf(obj client.Object, scheme *runtime.Scheme) schema.GroupKind {
	gvk, _ := apiutil.GVKForObject(obj, scheme) // The server has answered for it.
	return gvk.GroupKind()
}
