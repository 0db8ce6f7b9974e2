package tenants

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// replaceWorkspace replaces the fixture's Workspace with a new one of the same name, as the parent's admin could.
func replaceWorkspace(f *fixture, cluster string, annotations map[string]string) {
	must(f.t, f.parent.Delete(f.t.Context(), f.workspace))
	f.workspace.ObjectMeta = metav1.ObjectMeta{Name: "acme", Annotations: annotations}
	f.workspace.Spec.Cluster = cluster
	must(f.t, f.parent.Create(f.t.Context(), f.workspace))
}

func TestTheFirstKubeconfigNeedsACompleteWorkspaceOfOurOwn(t *testing.T) {
	cases := map[string]struct {
		setUp      func(*fixture)
		wantReason string
	}{
		"all is well":         {setUp: func(*fixture) {}},
		"the Plan is missing": {setUp: func(f *fixture) { f.tenant.Spec.Plan = "other" }, wantReason: "PlanNotFound"},
		"the Plan is for other parents": {
			setUp:      func(f *fixture) { f.setPlan(v1alpha1.PlanSpec{Parents: []string{"root:other"}}) },
			wantReason: "PlanNotAllowed",
		},
		"a binding is not ready": {
			setUp:      func(f *fixture) { f.setPlan(v1alpha1.PlanSpec{Bindings: []v1alpha1.Binding{widgets}}) },
			wantReason: "Binding",
		},
		"the Workspace has yet to be created": {
			setUp:      func(f *fixture) { must(f.t, f.parent.Delete(f.t.Context(), f.workspace)) },
			wantReason: "Initializing",
		},
		"somebody else's Workspace has the name": {
			setUp:      func(f *fixture) { replaceWorkspace(f, "other", nil) },
			wantReason: "NameTaken",
		},
		"a Workspace with the nonce points at a cluster that it does not own": {
			setUp:      func(f *fixture) { replaceWorkspace(f, "child", f.workspace.Annotations) },
			wantReason: "WorkspaceTampered",
		},
		"the team has locked the owner out": {
			setUp:      func(f *fixture) { f.child.forbidden = true },
			wantReason: "AccessLost",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				tc.setUp(f)
				f.reconcile(tc.wantReason)
				checkEqual(t, "has a kubeconfig", tc.wantReason == "", f.kubeconfig() != "")
			})
		})
	}
}

func TestTheKubeconfigIsRenewedAtHalfItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.reconcile("")
		first := f.kubeconfig()
		checkEqual(t, "names the workspace", true, strings.Contains(first, "https://kcp.example.com/clusters/root:teams:acme"))

		time.Sleep(29 * time.Minute)
		f.reconcile("")
		checkEqual(t, "kubeconfig before the half", first, f.kubeconfig())

		// A workspace that has been complete gets its renewal even while something else is wrong.
		time.Sleep(2 * time.Minute)
		f.tenant.Spec.Plan = "missing"
		f.reconcile("PlanNotFound")
		checkEqual(t, "renewed", true, f.kubeconfig() != first)
	})
}

func TestRevocation(t *testing.T) {
	f := newFixture(t)
	f.reconcile("")

	for _, step := range []struct {
		why, revoke, wantReason string
		parentForbidden         bool
		wantNewAccount          bool
	}{
		{why: "a new value revokes", revoke: "lost", wantNewAccount: true},
		{why: "the same value does not", revoke: "lost"},
		{why: "clearing the field does not"},
		{
			why:             "the parent cannot block it",
			revoke:          "again",
			parentForbidden: true,
			wantReason:      "NotPermitted",
			wantNewAccount:  true,
		},
	} {
		before := f.subjects(kubeconfigRoleBinding)
		f.tenant.Spec.Revoke = step.revoke
		f.parent.forbidden = step.parentForbidden
		f.reconcile(step.wantReason)

		after := f.subjects(kubeconfigRoleBinding)
		checkEqual(t, step.why+": subjects", 1, len(after))
		checkEqual(t, step.why+": changed", step.wantNewAccount, !slices.Equal(before, after))
	}
}

func TestAFailedListDoesNotDelayARevocation(t *testing.T) {
	f := newFixture(t)
	f.reconcile("")
	before := f.subjects(kubeconfigRoleBinding)
	f.tenant.Spec.Revoke = "lost"
	f.child.listsForbidden = true
	f.reconcile("AccessLost")
	checkEqual(t, "the old ServiceAccount has its rights", false, slices.Equal(before, f.subjects(kubeconfigRoleBinding)))
}

func TestATenantThatOnlyVanishesKeepsItsWorkspace(t *testing.T) {
	for name, tc := range map[string]struct {
		finalizers []string
		want       v1alpha1.DeletionPolicy
	}{
		"its finalizer was removed, and it was deleted": {want: v1alpha1.DeletionPolicyDelete},
		"it is missing from a list":                     {finalizers: []string{"example.com/ours"}, want: v1alpha1.DeletionPolicyRetain},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.tenant.Finalizers = tc.finalizers
			f.tenant.Spec.DeletionPolicy = v1alpha1.DeletionPolicyDelete
			r := f.reconciliation()
			must(t, f.controller.tenantDeleted(t.Context(), r.request))
			must(t, r.loadRecord(t.Context(), "parent", f.tenant.Name))
			checkEqual(t, "policy", tc.want, r.record.Status.DeletionPolicy)
		})
	}
}

func TestSomebodyElsesSecretIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	must(t, f.parent.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "acme-kubeconfig"},
		Data:       map[string][]byte{kubeconfigKey: []byte("theirs")},
	}))
	f.reconcile("SecretTaken")
	checkEqual(t, "content", "theirs", f.kubeconfig())
}

func TestAdminsFollowTheTenant(t *testing.T) {
	f := newFixture(t)
	f.tenant.Spec.Admins = v1alpha1.Admins{Users: []string{"ada"}, Groups: []string{"staff"}}
	f.reconcile("")
	checkEqual(t, "admins", []string{"ada", "staff"}, f.subjects(adminsRoleBinding))

	f.tenant.Spec.Admins = v1alpha1.Admins{}
	f.reconcile("")
	checkEqual(t, "admins after their removal", []string(nil), f.subjects(adminsRoleBinding))
}

func TestQuotasFollowThePlanAndSpareTheTeamsOwn(t *testing.T) {
	f := newFixture(t)
	limit := func(count string) corev1.ResourceList {
		return corev1.ResourceList{"count/secrets": resource.MustParse(count)}
	}
	checkQuotas := func(want ...string) {
		t.Helper()
		var list corev1.ResourceQuotaList
		must(t, f.child.List(t.Context(), &list))
		var got []string
		for _, quota := range list.Items {
			hard := quota.Spec.Hard["count/secrets"]
			got = append(got, client.ObjectKeyFromObject(&quota).String()+"="+hard.String())
		}
		checkEqual(t, "quotas", want, got)
	}
	teams := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "own", Name: namespaceQuotaName}}
	must(t, f.child.Create(t.Context(), teams))

	f.setPlan(v1alpha1.PlanSpec{Namespaces: []v1alpha1.Namespace{{Name: "apps", Quota: limit("1")}}, Quota: limit("2")})
	f.reconcile("")
	checkQuotas("admin/bindery-plan-workspace=2", "apps/bindery-plan=1", "own/bindery-plan=0")

	f.setPlan(v1alpha1.PlanSpec{Quota: limit("3")})
	f.reconcile("")
	checkQuotas("admin/bindery-plan-workspace=3", "own/bindery-plan=0")
}

func TestFinalize(t *testing.T) {
	cases := map[string]struct {
		policy v1alpha1.DeletionPolicy
		setUp  func(*fixture)
		// wantReasons are the results of consecutive calls.
		wantReasons   []string
		wantState     v1alpha1.RecordState
		wantWorkspace bool
		wantRevoked   bool
	}{
		"Retain revokes and keeps the workspace": {
			policy:        v1alpha1.DeletionPolicyRetain,
			wantReasons:   []string{""},
			wantState:     v1alpha1.RecordRetained,
			wantWorkspace: true,
			wantRevoked:   true,
		},
		"Delete waits until the workspace is gone": {
			policy:      v1alpha1.DeletionPolicyDelete,
			wantReasons: []string{"DeletingWorkspace", ""},
			wantRevoked: true,
		},
		"Delete spares another Workspace of that name": {
			policy:        v1alpha1.DeletionPolicyDelete,
			setUp:         func(f *fixture) { replaceWorkspace(f, "other", f.workspace.Annotations) },
			wantReasons:   []string{""},
			wantWorkspace: true,
			wantRevoked:   true,
		},
		"another Tenant's record is left alone": {
			policy:        v1alpha1.DeletionPolicyDelete,
			setUp:         func(f *fixture) { f.tenant.UID = "another" },
			wantReasons:   []string{""},
			wantState:     v1alpha1.RecordAttached,
			wantWorkspace: true,
		},
		"a revocation that is denied blocks": {
			policy:        v1alpha1.DeletionPolicyRetain,
			setUp:         func(f *fixture) { f.child.forbidden = true },
			wantReasons:   []string{"AccessLost"},
			wantState:     v1alpha1.RecordEnding,
			wantWorkspace: true,
		},
		"a parent that is being deleted is not blocked": {
			policy:        v1alpha1.DeletionPolicyDelete,
			setUp:         func(f *fixture) { f.parent.forbidden, f.child.forbidden = true, true },
			wantReasons:   []string{""},
			wantState:     v1alpha1.RecordEnding,
			wantWorkspace: true,
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.reconcile("")
			f.tenant.Spec.DeletionPolicy = tc.policy
			if tc.setUp != nil {
				tc.setUp(f)
			}

			for _, want := range tc.wantReasons {
				checkEqual(t, "reason", want, reasonOf(f.reconciliation().finalize(t.Context())))
			}
			var workspaces tenancyv1alpha1.WorkspaceList
			must(t, f.parent.Client.List(t.Context(), &workspaces))
			checkEqual(t, "the workspace exists", tc.wantWorkspace, len(workspaces.Items) > 0)
			checkEqual(t, "state of the record", tc.wantState, f.recordState())
			checkEqual(t, "revoked", tc.wantRevoked, f.subjects(kubeconfigRoleBinding) == nil)
		})
	}
}

func TestAStaleTenantDoesNotEndItsSuccessorsRecord(t *testing.T) {
	f := newFixture(t)
	f.tenant.UID = "deleted"
	f.reconcile("Replaced")
	checkEqual(t, "state of the record", v1alpha1.RecordAttached, f.recordState())
}

func TestARetainedWorkspaceNeedsApproval(t *testing.T) {
	f := newFixture(t)
	f.reconcile("")
	r := f.reconciliation()
	must(t, r.finalize(t.Context()))
	f.tenant.UID = "successor"

	r.record.Spec.ApprovedFor = "somebody-else"
	checkEqual(t, "reason", "AwaitingApproval", reasonOf(r.adoptRetained(t.Context())))
	r.record.Spec.ApprovedFor = "successor"
	must(t, r.adoptRetained(t.Context()))
	checkEqual(t, "state of the record", v1alpha1.RecordAttached, f.recordState())
	checkEqual(t, "approval", "", r.record.Spec.ApprovedFor)
}
