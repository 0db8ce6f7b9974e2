package tenants

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/core"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// planIndex indexes Tenants by the name of their Plan.
	planIndex = "tenancy.bindery.dev/plan"
	// parentIndex indexes WorkspaceRecords by the cluster ID of their parent.
	parentIndex = "tenancy.bindery.dev/parent"
)

// Settings are the values of the operator's flags.
type Settings struct {
	// Server and CAFile, if set, replace the owner's server and CA in the kubeconfigs that teams get.
	Server string
	CAFile string
	// SecretNamespace is the namespace, in each parent, of the Secrets with those kubeconfigs.
	SecretNamespace string
	TokenLifetime   time.Duration
	// RepairPeriod is the longest time between two checks of a workspace for drift.
	RepairPeriod time.Duration
	// MaxPerParent limits the WorkspaceRecords of one parent.
	MaxPerParent int
}

// A Controller reconciles Tenants and WorkspaceRecords. Each replica runs one, for the parents that it serves.
type Controller struct {
	Settings
	Owners *owner.Source

	// providerClient reads the provider workspace from the cache, and providerReader reads it live.
	providerClient client.Client
	providerReader client.Reader
	// sweeper finds the records of Tenants that disappeared without their finalizer running.
	sweeper provider.Sweeper
	limit   perParentLimit
	// confirmedPaths maps the cluster ID of a parent to the path that has been shown to lead to it.
	confirmedPaths sync.Map
	// cachedProviderPath is nil until providerPath has succeeded.
	cachedProviderPath atomic.Pointer[logicalcluster.Path]
}

// Register adds the two controllers, their indexes and the sweeper to a manager.
func (c *Controller) Register(m *runtime.Manager) error {
	c.providerClient = m.ProviderClient()
	c.providerReader = m.ProviderReader()
	c.sweeper = provider.Sweeper{
		Name:     "tenancy",
		Export:   v1alpha1.Export,
		List:     &v1alpha1.TenantList{},
		Recorded: c.attachedRecords,
	}

	_, tenantsErr := runtime.Register(m, runtime.Controller[*v1alpha1.Tenant]{
		Name:       "tenancy-tenants",
		Export:     v1alpha1.Export,
		Owns:       []client.Object{&corev1.Secret{}},
		ChildLabel: kubeconfigLabel,
		Watches: []runtime.Watch{
			{
				Object:            &v1alpha1.Plan{},
				ProviderWorkspace: true,
				Map: func(ctx context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
					return tenantsOfPlan(ctx, m, req.Object.GetName()), nil
				},
			},
			{
				Object:            &v1alpha1.WorkspaceRecord{},
				ProviderWorkspace: true,
				Predicates:        []predicate.Predicate{approvalOrStateChanged},
				Map:               tenantOfRecord,
			},
		},
		Reconcile: c.reconcileTenant,
		Finalize:  c.finalizeTenant,
		Deleted:   c.tenantDeleted,
	})
	_, recordsErr := runtime.Register(m, runtime.Controller[*v1alpha1.WorkspaceRecord]{
		Name:              "tenancy-records",
		ProviderWorkspace: true,
		SkipReady:         true,
		Reconcile:         c.reconcileRecord,
	})

	return errors.Join(
		tenantsErr,
		recordsErr,
		c.sweeper.Register(m),
		m.IndexField(&v1alpha1.Tenant{}, planIndex, planOfTenant),
		m.IndexField(&v1alpha1.WorkspaceRecord{}, parentIndex, parentOfRecord),
	)
}

func planOfTenant(obj client.Object) []string {
	tenant, ok := obj.(*v1alpha1.Tenant)
	if !ok {
		return nil
	}
	return []string{tenant.Spec.Plan}
}

func parentOfRecord(obj client.Object) []string {
	return []string{obj.GetLabels()[v1alpha1.ParentLabel]}
}

// tenantsOfPlan returns the Tenants, in all parents, that use a Plan.
func tenantsOfPlan(ctx context.Context, m *runtime.Manager, plan string) []runtime.Target {
	var tenants v1alpha1.TenantList
	parents, err := m.List(ctx, v1alpha1.Export, &tenants, client.MatchingFields{planIndex: plan})
	if err != nil {
		// The list fails while a shard is unreachable, as at every start. An empty Target enqueues all Tenants.
		return []runtime.Target{{}}
	}

	var targets []runtime.Target
	for i, parent := range parents {
		targets = append(targets, runtime.Target{Cluster: parent.Cluster, Name: tenants.Items[i].Name})
	}
	return targets
}

// tenantOfRecord reverses recordName.
func tenantOfRecord(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	parent, name, _ := strings.Cut(req.Object.GetName(), ".")
	return []runtime.Target{{Cluster: logicalcluster.Name(parent), Name: name}}, nil
}

// approvalOrStateChanged passes the events of a record that a Tenant may be waiting for.
// It drops the other changes, which the Tenant's own reconcile has made.
var approvalOrStateChanged = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*v1alpha1.WorkspaceRecord)
		after, _ := e.ObjectNew.(*v1alpha1.WorkspaceRecord)
		return before.Spec.ApprovedFor != after.Spec.ApprovedFor || before.Status.State != after.Status.State
	},
}

// nextRepair returns a delay from three quarters of RepairPeriod up to all of it. The jitter spreads the requests
// for many Tenants over time.
func (c *Controller) nextRepair() time.Duration {
	return wait.Jitter(c.RepairPeriod*3/4, 1.0/3)
}

// providerPath returns the path of the provider workspace. It reads that from the APIExport,
// because the kubeconfig may name the workspace only by its cluster ID.
func (c *Controller) providerPath(ctx context.Context) (logicalcluster.Path, error) {
	if path := c.cachedProviderPath.Load(); path != nil {
		return *path, nil
	}

	export := &apisv1alpha1.APIExport{}
	if err := c.providerReader.Get(ctx, client.ObjectKey{Name: v1alpha1.Export}, export); err != nil {
		return logicalcluster.None, err
	}
	path := logicalcluster.NewPath(export.Annotations[core.LogicalClusterPathAnnotationKey])
	if path.Empty() {
		return path, errors.New("the APIExport has no annotation with the path of its workspace")
	}
	c.cachedProviderPath.Store(&path)
	return path, nil
}
