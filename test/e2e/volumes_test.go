package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/docs/examples/volumes"
	volumesv1alpha1 "github.com/bindery-kcp/bindery/docs/examples/volumes/v1alpha1"
)

// A slowCloud finishes each create only when the test says so, and its search finds nothing until it is indexed.
type slowCloud struct {
	creating chan struct{}
	finish   chan struct{}

	mu        sync.Mutex
	created   int
	isIndexed bool
	disks     map[string]volumes.Disk
}

func (c *slowCloud) Create(ctx context.Context, disk volumes.Disk) (string, error) {
	select {
	case c.creating <- struct{}{}:
		<-c.finish
	case <-ctx.Done():
		return "", ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.created++
	disk.ID = fmt.Sprint("disk-", c.created)
	c.disks[disk.ID] = disk
	return disk.ID, nil
}

func (c *slowCloud) Get(_ context.Context, id string) (*volumes.Disk, error) {
	return c.first(func(disk volumes.Disk) bool { return disk.ID == id }), nil
}

func (c *slowCloud) Find(_ context.Context, owner string) (*volumes.Disk, error) {
	return c.first(func(disk volumes.Disk) bool { return c.isIndexed && disk.Owner == owner }), nil
}

func (c *slowCloud) first(matches func(volumes.Disk) bool) *volumes.Disk {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, disk := range c.disks {
		if matches(disk) {
			return &disk
		}
	}
	return nil
}

func (c *slowCloud) Delete(_ context.Context, id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.disks, id)
	return nil
}

func (c *slowCloud) has(ids ...string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return same(slices.Sorted(maps.Keys(c.disks)), ids)
}

func TestAnExternalIDIsStoredSafely(t *testing.T) {
	cloud := &slowCloud{creating: make(chan struct{}), finish: make(chan struct{}), disks: map[string]volumes.Disk{}}
	service := newProvider(t).Serve(t, volumes.Provider(cloud))
	u := userOf(t, service.Tenant(t))
	create := func(name string, meanwhile func(*volumesv1alpha1.Volume)) *volumesv1alpha1.Volume {
		volume := &volumesv1alpha1.Volume{ObjectMeta: inDefault(name), Spec: volumesv1alpha1.VolumeSpec{SizeGiB: 1}}
		u.create(volume)
		<-cloud.creating
		meanwhile(volume)
		cloud.finish <- struct{}{}
		return volume
	}
	label := func(v *volumesv1alpha1.Volume) { u.merge(v, `{"metadata":{"labels":{"team":"a"}}}`) }
	awaitID := func(v *volumesv1alpha1.Volume, id string) {
		t.Helper()
		u.await(v, func() error { return same(v.Status.DiskID, id) })
	}

	t.Log("neither a label nor a deletion during the create loses the ID")
	first := create("first", label)
	awaitID(first, "disk-1")
	u.awaitGone(create("deleted", func(v *volumesv1alpha1.Volume) { u.remove(v) }))
	must(t, cloud.has("disk-1"))

	t.Log("a forged ID deletes nobody else's disk")
	thief := create("thief", label)
	awaitID(thief, "disk-3")
	cloud.mu.Lock()
	cloud.isIndexed = true
	cloud.mu.Unlock()
	must(t, u.Status().Patch(t.Context(), thief, client.RawPatch(types.MergePatchType, []byte(`{"status":{"diskID":"disk-1"}}`))))
	u.remove(thief)
	u.awaitGone(thief)
	must(t, cloud.has("disk-1"))
}
