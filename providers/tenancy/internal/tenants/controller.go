// Package tenants turns Tenants into workspaces, and keeps those as their Plans say.
//
// A parent's admin can write the Tenant, its status and its Workspace, and a team's admin everything inside. So
// what is deleted, and where a token is issued, is decided from a WorkspaceRecord in the provider workspace.
package tenants

import (
	"context"
	"errors"
	"strings"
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

const planIndex, parentIndex = "tenancy.bindery.dev/plan", "tenancy.bindery.dev/parent"

// Settings are the operator's.
type Settings struct {
	// Server and CAFile take the place of the owner's in kubeconfigs.
	Server, CAFile  string
	SecretNamespace string
	TokenLifetime   time.Duration
	RepairPeriod    time.Duration
	MaxPerParent    int
}

// A Service runs on every replica, for the parents that it serves.
type Controller struct {
	Settings
	Owners *owner.Source

	// cached and live are the provider workspace.
	cached         client.Client
	live           client.Reader
	sweeper        provider.Sweeper
	perParentLimit perParentLimit
	home           atomic.Pointer[logicalcluster.Path]
}

// Register adds the controllers.
func (s *Controller) Register(m *runtime.Manager) error {
	s.cached, s.live = m.ProviderClient(), m.ProviderReader()
	s.sweeper = provider.Sweeper{Name: "tenancy", Export: v1alpha1.Export, List: &v1alpha1.TenantList{}, Recorded: s.recorded}
	_, errTenants := runtime.Register(m, runtime.Controller[*v1alpha1.Tenant]{
		Name: "tenancy-tenants", Export: v1alpha1.Export, Owns: []client.Object{&corev1.Secret{}},
		Watches: []runtime.Watch{
			{Object: &v1alpha1.Plan{}, ProviderWorkspace: true, Map: func(ctx context.Context, req runtime.Request[client.Object]) (targets []runtime.Target, _ error) {
				var tenants v1alpha1.TenantList
				parents, err := m.List(ctx, v1alpha1.Export, &tenants, client.MatchingFields{planIndex: req.Object.GetName()})
				if err != nil {
					return []runtime.Target{{}}, nil // While a shard is out of reach, as at each start, all are woken.
				}
				for i, parent := range parents {
					targets = append(targets, runtime.Target{Cluster: parent.Cluster, Name: tenants.Items[i].Name})
				}
				return targets, nil
			}},
			{Object: &v1alpha1.WorkspaceRecord{}, ProviderWorkspace: true, Predicates: []predicate.Predicate{approvalOrStateChanged}, Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
				parent, name, _ := strings.Cut(req.Object.GetName(), ".")
				return []runtime.Target{{Cluster: logicalcluster.Name(parent), Name: name}}, nil
			}},
		},
		Reconcile: s.reconcile, Finalize: s.finalize, Deleted: s.deleted,
	})
	_, errRecords := runtime.Register(m, runtime.Controller[*v1alpha1.WorkspaceRecord]{
		Name: "tenancy-records", ProviderWorkspace: true, SkipReady: true, Reconcile: s.reconcileRecord,
	})
	return errors.Join(errTenants, errRecords, s.sweeper.Register(m),
		m.IndexField(&v1alpha1.Tenant{}, planIndex, func(obj client.Object) []string {
			if t, ok := obj.(*v1alpha1.Tenant); ok {
				return []string{t.Spec.Plan}
			}
			return nil
		}),
		m.IndexField(&v1alpha1.WorkspaceRecord{}, parentIndex, func(obj client.Object) []string { return []string{obj.GetLabels()[v1alpha1.ParentLabel]} }))
}

// handedOver passes the changes of a record that its Tenant's own reconcile has not made.
var approvalOrStateChanged = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(e event.UpdateEvent) bool {
		before, _ := e.ObjectOld.(*v1alpha1.WorkspaceRecord)
		after, _ := e.ObjectNew.(*v1alpha1.WorkspaceRecord)
		return before.Spec.ApprovedFor != after.Spec.ApprovedFor || before.Status.State != after.Status.State
	},
}

// nextRepair spreads the reads of many Tenants over the period.
func (s *Controller) nextRepair() time.Duration { return wait.Jitter(s.RepairPeriod*3/4, 1.0/3) }

// Home returns the path of the provider workspace, which the flags may give only as a cluster ID.
func (s *Controller) Home(ctx context.Context) (logicalcluster.Path, error) {
	if path := s.home.Load(); path != nil {
		return *path, nil
	}
	export := &apisv1alpha1.APIExport{}
	if err := s.live.Get(ctx, client.ObjectKey{Name: v1alpha1.Export}, export); err != nil {
		return logicalcluster.None, err
	}
	path := logicalcluster.NewPath(export.Annotations[core.LogicalClusterPathAnnotationKey])
	if path.Empty() {
		return path, errors.New("the APIExport does not say the path of its workspace")
	}
	s.home.Store(&path)
	return path, nil
}
