package provider

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// sweepPeriod is the interval of the periodic sweep. It catches a record that one replica wrote just as
	// the tenant failed over to another.
	sweepPeriod = 5 * time.Minute

	awaitInterval = 10 * time.Millisecond
	awaitTimeout  = 2 * time.Second
)

// A Sweeper garbage-collects the records that a provider keeps about tenants' objects, such as an
// allocation in the provider workspace. A finalizer is not enough for that, because a tenant can remove the
// finalizer and delete its object while no replica is running.
//
// The Sweeper cleans up each record whose object no longer exists. It sweeps a tenant when the tenant is
// first served, every 5 minutes after that, and once more when the tenant has left. It needs [RecordRules].
type Sweeper struct {
	// Name names the Sweeper's tenant hook and its task. It is stored, so do not change it between releases.
	Name string
	// Export is the name of the export whose tenants are swept.
	Export string
	// List is an empty list of the kind that the records are about.
	List client.ObjectList
	// Recorded returns the records of one tenant that have not been cleaned up yet.
	Recorded func(context.Context, Sweep) (Records, error)

	manager *runtime.Manager
	// joined holds the logical cluster of each tenant whose Joined hook has run. The runtime has stored
	// those tenants, so their Left hook will run even if this process crashes.
	joined sync.Map
}

// A Sweep is the request that is passed to Sweeper.Recorded.
type Sweep struct {
	// Tenant is the tenant whose records are wanted.
	Tenant runtime.Tenant
	// Last is true if the tenant has left. No other sweep follows, so read the records from the server and
	// not from a cache, which could miss one.
	Last bool
}

// Records maps the UID of a tenant's object to a function that cleans up its record. The function must be idempotent.
type Records map[types.UID]func(context.Context) error

// Register adds the Sweeper's tenant hook and periodic task to a manager.
func (s *Sweeper) Register(m *runtime.Manager) error {
	s.manager = m
	errHook := m.AddTenantHook(runtime.TenantHook{
		Name:   s.Name,
		Export: s.Export,
		Joined: s.onJoined,
		Left:   s.onLeft,
	})
	errTask := m.AddTask(runtime.Task{
		Name:      s.Name + "-sweep",
		Export:    s.Export,
		Every:     sweepPeriod,
		RunTenant: s.sweep,
	})
	return errors.Join(errHook, errTask)
}

// Await waits until the Sweeper is certain to notice when the tenant leaves. Call it in a reconciler
// before creating a record. After 2 seconds it returns a runtime.WaitingError, which the reconciler should return.
func (s *Sweeper) Await(ctx context.Context, tenant runtime.Tenant) error {
	hasJoined := func(context.Context) (bool, error) {
		_, joined := s.joined.Load(tenant.Cluster)
		return joined, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, awaitInterval, awaitTimeout, true, hasJoined); err != nil {
		return runtime.WaitingError{
			Reason:  "Submitted",
			Message: "The provider is still registering this workspace.",
			After:   time.Second,
		}
	}
	return nil
}

func (s *Sweeper) onJoined(ctx context.Context, req runtime.TenantRequest) error {
	s.joined.Store(req.Tenant.Cluster, true)
	return s.sweep(ctx, req)
}

// sweep cleans up the records whose objects are in neither the cache nor a live list.
func (s *Sweeper) sweep(ctx context.Context, req runtime.TenantRequest) error {
	// The records are read before the objects, so that the record of a new object cannot look orphaned.
	orphans, err := s.Recorded(ctx, Sweep{Tenant: req.Tenant})
	if err != nil || len(orphans) == 0 {
		return err
	}

	// Usually the cache has every object, and no request is needed.
	cached, _ := s.List.DeepCopyObject().(client.ObjectList)
	if err := dropExisting(ctx, req.Client, cached, orphans); err != nil {
		return err
	}
	if len(orphans) == 0 {
		return nil
	}

	// Only a live list proves that an object is gone. A get also answers 404 if the kind is not served.
	listKind, err := req.Client.GroupVersionKindFor(s.List)
	if err != nil {
		return err
	}
	live := &unstructured.UnstructuredList{}
	live.SetGroupVersionKind(listKind)
	if err := dropExisting(ctx, req.APIReader, live, orphans); err != nil {
		return err
	}
	if len(orphans) == 0 {
		return nil
	}
	if showsAll, err := showsAllObjects(ctx, req, listKind); err != nil || !showsAll {
		return err
	}
	return cleanUp(ctx, orphans)
}

// showsAllObjects reports whether a list shows all of a tenant's objects of a kind. It does not if the kind is
// claimed, and the tenant has narrowed that claim with a label selector.
func showsAllObjects(ctx context.Context, req runtime.TenantRequest, listKind schema.GroupVersionKind) (bool, error) {
	kind := schema.GroupKind{Group: listKind.Group, Kind: strings.TrimSuffix(listKind.Kind, "List")}
	mapping, err := req.Client.RESTMapper().RESTMapping(kind, listKind.Version)
	if err != nil {
		return false, err
	}
	var bindings apisv1alpha1.APIBindingList
	if err := req.APIReader.List(ctx, &bindings); err != nil {
		return false, err
	}
	for _, binding := range bindings.Items {
		export := binding.Spec.Reference.Export
		isOfExport := export != nil && export.Name == req.Tenant.Export
		if isOfExport && !kcpapi.BindingOf(&binding).ShowsAll(mapping.Resource.GroupResource()) {
			return false, nil
		}
	}
	return true, nil
}

// dropExisting lists objects, and deletes their UIDs from records.
func dropExisting(ctx context.Context, reader client.Reader, list client.ObjectList, records Records) error {
	if err := reader.List(ctx, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item kruntime.Object) error {
		obj, err := meta.Accessor(item)
		if err != nil {
			return err
		}
		delete(records, obj.GetUID())
		return nil
	})
}

func (s *Sweeper) onLeft(ctx context.Context, tenant runtime.Tenant) error {
	records, err := s.Recorded(ctx, Sweep{Tenant: tenant, Last: true})
	if err != nil {
		return err
	}
	if _, boundAgain := s.manager.TenantByCluster(tenant.Export, tenant.Cluster); boundAgain {
		return nil // Some records may be for new objects. The next sweep cleans up the others.
	}
	s.joined.Delete(tenant.Cluster)
	return cleanUp(ctx, records)
}

// cleanUp cleans up every record, even if some fail.
func cleanUp(ctx context.Context, records Records) error {
	var errs []error
	for _, cleanUpRecord := range records {
		errs = append(errs, cleanUpRecord(ctx))
	}
	return errors.Join(errs...)
}
