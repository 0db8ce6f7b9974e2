package children

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// A trackingClient tells an ApplySet which version of each object a reconciler has read. Apply then refuses
// to overwrite any other version. That protects a generated value, such as a password, from a reconciler
// which read a stale cache, found no Secret, and generated a new one.
type trackingClient struct {
	client.Client
	reader client.Reader
	set    *ApplySet
	// backend and namespace are set for a client that is confined to a namespace in a backend.
	backend   string
	namespace string
}

// TrackReads returns a client that reads through reader, writes through c, and records each Get in s.
func (s *ApplySet) TrackReads(c client.Client, reader client.Reader) client.Client {
	return &trackingClient{Client: c, reader: reader, set: s}
}

// TrackBackendReads is TrackReads for a client that is confined to one namespace of a backend.
func (s *ApplySet) TrackBackendReads(c client.Client, backend, namespace string) client.Client {
	return &trackingClient{Client: c, reader: c, set: s, backend: backend, namespace: namespace}
}

func (c *trackingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.reader.Get(ctx, key, obj, opts...)
	switch {
	case err == nil:
		c.record(client.ObjectKeyFromObject(obj), obj, obj.GetResourceVersion())
	case apierrors.IsNotFound(err):
		// A confined client fills in the namespace, so the caller may have left it out.
		key.Namespace = cmp.Or(c.namespace, key.Namespace)
		c.record(key, obj, "")
	}
	return err
}

func (c *trackingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reader.List(ctx, list, opts...)
}

func (c *trackingClient) record(key client.ObjectKey, obj client.Object, resourceVersion string) {
	gvk, _ := apiutil.GVKForObject(obj, c.Scheme()) // The read would have failed for an unknown type.
	c.set.setReadVersion(childKey{backend: c.backend, kind: gvk.GroupKind(), ObjectKey: key}, resourceVersion)
}

// withoutTracking unwraps the clients of TrackReads. Apply's own reads must not count as the reconciler's.
func withoutTracking(c client.Client, reader client.Reader) (client.Client, client.Reader) {
	if tracking, ok := c.(*trackingClient); ok {
		c = tracking.Client
	}
	if tracking, ok := reader.(*trackingClient); ok {
		reader = tracking.reader
	}
	return c, reader
}
