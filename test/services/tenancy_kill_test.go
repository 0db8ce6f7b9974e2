package services

import (
	"testing"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// The process is killed before each of its writes to the parent and the workspace, and again after it, without the answer.
func TestProvisioningSurvivesAKillAtEachStep(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	l.plan.merge("spec: {namespaces: [{name: apps, quota: {count/configmaps: 5}}]}")
	parent := l.parent()

	k := newKillSwitch(t)
	kubeconfig := kcptest.Kubeconfig(t, k.before(l.owner))

	acme := parent.team("acme", "plan: standard, admins: {users: [ada]}")
	k.start(func() *program.Daemon { return l.replica("--tenancy-kubeconfig", kubeconfig) })
	killed := k.killUntil(func() error { return program.Contains(acme.get("{.status.phase} {.status.conditions}"), "Ready [") })
	// The workspace, two namespaces, a quota, two grants, a ServiceAccount, a binding, its claims and a token.
	if killed < 19 {
		t.Errorf("there were only %d kills", killed)
	}
	var workspaces tenancyv1alpha1.WorkspaceList
	if must(t, parent.client.List(t.Context(), &workspaces)); len(workspaces.Items) != 1 {
		t.Errorf("there are %d workspaces", len(workspaces.Items))
	}
	in := acme.inside()
	in.object("apis.kcp.io/v1alpha1", "APIBinding", "passwords").is("{.status.phase} {.spec.permissionClaims[*].state}", "Bound Accepted")
	in.object(rbacv1.SchemeGroupVersion.String(), "ClusterRoleBinding", "bindery:admins").is("{.subjects[*].name}", "ada")
	in.namespace = "apps"
	in.object("v1", "ResourceQuota", "bindery-plan").is("{.spec.hard}", `{"count/configmaps":"5"}`)
	k.replica.Stop(0)
}
