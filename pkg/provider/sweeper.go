package provider

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// sweepPeriod is for a record that one replica wrote just as another took its tenant over.
const sweepPeriod = 5 * time.Minute

// A Sweeper is for a provider that keeps records of tenants' objects in the provider workspace. A tenant can take a
// finalizer off and delete its object while no replica runs. The Sweeper finds the records that are left over, when
// a tenant is first served, every 5 minutes, and once it has left. It needs RecordRules.
type Sweeper struct {
	// Name is that of its hook and its task, so keep it.
	Name, Export string
	// List is an empty list of the tenants' kind.
	List client.ObjectList
	// Recorded returns a tenant's open records.
	Recorded func(context.Context, Sweep) (Records, error)

	manager *runtime.Manager
	// joined has the tenants whose leaving will be noticed, whatever happens to this process.
	joined sync.Map
}

// A Sweep is one look at a tenant's records.
type Sweep struct {
	Tenant runtime.Tenant
	// Last says that the tenant has left and no sweep follows, so the records must come from the server and not from a cache.
	Last bool
}

// Records has what ends each open record, by the UID of its object. That must be safe to repeat.
type Records map[types.UID]func(context.Context) error

// Register adds the Sweeper to a manager.
func (s *Sweeper) Register(m *runtime.Manager) error {
	s.manager = m
	return errors.Join(
		m.AddTenantHook(runtime.TenantHook{Name: s.Name, Export: s.Export, Joined: s.join, Left: s.leave}),
		m.AddTask(runtime.Task{Name: s.Name + "-sweep", Export: s.Export, Every: sweepPeriod, RunTenant: s.sweep}))
}

// Await returns once a tenant's leaving would be noticed. Call it before making a record.
func (s *Sweeper) Await(ctx context.Context, tenant runtime.Tenant) error {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
		_, joined := s.joined.Load(tenant.Cluster)
		return joined, nil
	})
	if err != nil {
		return runtime.WaitingError{Reason: "Submitted", Message: "The provider is taking this workspace on.", After: time.Second}
	}
	return nil
}

func (s *Sweeper) join(ctx context.Context, req runtime.TenantRequest) error {
	s.joined.Store(req.Tenant.Cluster, true)
	return s.sweep(ctx, req)
}

func (s *Sweeper) sweep(ctx context.Context, req runtime.TenantRequest) error {
	// The records are read first, so that each list is newer than their objects.
	left, err := s.Recorded(ctx, Sweep{Tenant: req.Tenant})
	if err != nil || len(left) == 0 {
		return err
	}
	cached, _ := s.List.DeepCopyObject().(client.ObjectList)
	if err := dropExisting(ctx, req.Client, cached, left); err != nil || len(left) == 0 {
		return err
	}
	kind, err := req.Client.GroupVersionKindFor(s.List)
	if err != nil {
		return err
	}
	// Only a list is evidence: a single read also says "not found" if the kind is not served.
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(kind)
	if err := dropExisting(ctx, req.APIReader, live, left); err != nil {
		return err
	}
	return endAll(ctx, left)
}

// dropExisting takes the objects that exist out of left.
func dropExisting(ctx context.Context, from client.Reader, list client.ObjectList, left Records) error {
	if err := from.List(ctx, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item kruntime.Object) error {
		obj, err := meta.Accessor(item)
		if err == nil {
			delete(left, obj.GetUID())
		}
		return err
	})
}

func (s *Sweeper) leave(ctx context.Context, tenant runtime.Tenant) error {
	left, err := s.Recorded(ctx, Sweep{Tenant: tenant, Last: true})
	if err != nil {
		return err
	}
	if _, back := s.manager.TenantByCluster(tenant.Export, tenant.Cluster); back {
		return nil // Its next sweep tells old objects from new ones.
	}
	s.joined.Delete(tenant.Cluster)
	return endAll(ctx, left)
}

func endAll(ctx context.Context, records Records) (err error) {
	for _, end := range records {
		err = errors.Join(err, end(ctx))
	}
	return err
}
