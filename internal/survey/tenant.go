package survey

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Tenant is a workspace with a binding. All that it holds is tenant input.
type Tenant struct {
	Cluster logicalcluster.Name
	// Path is empty if it is not known.
	Path     logicalcluster.Path
	Binding  *apisv1alpha1.APIBinding
	Endpoint *Endpoint
	export   *apisv1alpha1.APIExport
}

func (t *Tenant) String() string { return terminal.Line(cmp.Or(t.Path.String(), t.Cluster.String())) }

// A State is that of a binding.
type State string

// A binding is Stuck if kcp says that it cannot give it the export's schemas.
const (
	Binding  State = "Binding"
	Bound    State = "Bound"
	Updating State = "Updating"
	Stuck    State = "Stuck"
	Deleting State = "Deleting"
)

// State says whether the tenant has the export's current schemas, and if not, why.
func (t *Tenant) State() State {
	b := t.Binding
	switch {
	case b.DeletionTimestamp != nil:
		return Deleting
	case t.StuckReason() != "":
		return Stuck
	case b.Status.Phase != apisv1alpha1.APIBindingPhaseBound && len(b.Status.BoundResources) == 0:
		return Binding
	}
	for _, name := range t.export.Spec.LatestResourceSchemas {
		if !slices.ContainsFunc(b.Status.BoundResources, func(r apisv1alpha1.BoundAPIResource) bool { return r.Schema.Name == name }) {
			return Updating
		}
	}
	return Bound
}

// StuckReason is what kcp says of a binding that is stuck.
func (t *Tenant) StuckReason() string {
	for _, c := range t.Binding.Status.Conditions {
		if c.Status == corev1.ConditionFalse && (c.Reason == apisv1alpha1.NamingConflictsReason || c.Reason == apisv1alpha1.APIResourceSchemaInvalidReason) {
			return terminal.Line(fmt.Sprintf("%s: %.200s", c.Reason, c.Message))
		}
	}
	return ""
}

// Unaccepted returns the resources that the export claims, and the tenant has not accepted under the same identity and with all the verbs.
func (t *Tenant) Unaccepted() (resources []string) {
	// In the older version, verbs travel in an annotation. One that a tenant has damaged accepts nothing.
	var export apisv1alpha2.APIExport
	var binding apisv1alpha2.APIBinding
	_ = apisv1alpha2.Convert_v1alpha1_APIExport_To_v1alpha2_APIExport(t.export.DeepCopy(), &export, nil)
	_ = apisv1alpha2.Convert_v1alpha1_APIBinding_To_v1alpha2_APIBinding(t.Binding.DeepCopy(), &binding, nil)
	for _, asked := range export.Spec.PermissionClaims {
		if !slices.ContainsFunc(binding.Spec.PermissionClaims, func(answer apisv1alpha2.AcceptablePermissionClaim) bool {
			verbs := sets.New(answer.Verbs...)
			return answer.State == apisv1alpha2.ClaimAccepted && answer.EqualGRI(asked) && (verbs.Has("*") || verbs.HasAll(asked.Verbs...))
		}) {
			resources = append(resources, schema.GroupResource{Group: asked.Group, Resource: asked.Resource}.String())
		}
	}
	return resources
}

// ListsAllClaims reports whether the binding lists all of the export's claims, so that the tenant can accept them.
func (t *Tenant) ListsAllClaims() bool {
	return !slices.ContainsFunc(t.export.Spec.PermissionClaims, func(claim apisv1alpha1.PermissionClaim) bool {
		return !slices.ContainsFunc(t.Binding.Status.ExportPermissionClaims, claim.EqualGRI)
	})
}

// ResolvePaths fills in the paths that bindings lack, from the sources that a manager has. What it cannot find stays empty.
func (e *Export) ResolvePaths(ctx context.Context) {
	unknown := func() []*Tenant {
		return slices.DeleteFunc(e.Tenants(), func(t *Tenant) bool { return !t.Path.Empty() })
	}
	clusters := corev1alpha1.SchemeGroupVersion.WithResource("logicalclusters")
	if len(unknown()) == 0 {
		return
	}
	_ = e.Objects(ctx, clusters, func(obj Object) { obj.Tenant.Path = cmp.Or(obj.Tenant.Path, kcpapi.PathOf(&obj)) }) // It fails without the claim.

	host, _, _ := kcpapi.SplitServerURL(e.provider.Config.Host) // Open has checked it.
	server, err := restAt(e.provider.Config, host)
	if err != nil {
		return
	}
	var group errgroup.Group
	group.SetLimit(16)
	for _, t := range unknown() {
		group.Go(func() error {
			var cluster metav1.PartialObjectMetadata
			err := ReadJSON(ctx, server.Get().AbsPath(Locate(t.Cluster.Path(), clusters, ""), corev1alpha1.LogicalClusterName), &cluster)
			t.Path = kcpapi.PathOf(&cluster)
			return err
		})
	}
	_ = group.Wait()
}
