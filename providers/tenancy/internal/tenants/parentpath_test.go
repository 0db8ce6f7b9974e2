package tenants

import (
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPathIsConfirmedWithNothingButAccessToWorkspaces(t *testing.T) {
	for name, tc := range map[string]struct {
		existsInParent bool
		// clusterAtPath has the Workspace that is found through the path. It is empty if there is none.
		clusterAtPath  string
		wantReason     string
		wantRemembered bool
	}{
		"before the Workspace exists, nothing is decided": {},
		"it is found through the path":                    {existsInParent: true, clusterAtPath: "parent", wantRemembered: true},
		"it is missing at the path":                       {existsInParent: true, wantReason: "PathNotConfirmed"},
		"another parent has one of that name":             {existsInParent: true, clusterAtPath: "other", wantReason: "PathNotConfirmed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.controller.confirmedPaths.Clear()
			if !tc.existsInParent {
				must(t, f.parent.Delete(t.Context(), f.workspace))
			}
			atPath := newFakeWorkspace(t)
			if tc.clusterAtPath != "" {
				meta := metav1.ObjectMeta{Name: "acme", Annotations: map[string]string{logicalcluster.AnnotationKey: tc.clusterAtPath}}
				must(t, atPath.Create(t.Context(), &tenancyv1alpha1.Workspace{ObjectMeta: meta}))
			}
			r := f.reconciliation()
			r.owner = fakeOwner{child: atPath}

			checkEqual(t, "reason", tc.wantReason, reasonOf(r.confirmParentPath(t.Context())))
			_, remembered := f.controller.confirmedPaths.Load(r.Tenant.Cluster)
			checkEqual(t, "remembered", tc.wantRemembered, remembered)
		})
	}
}
