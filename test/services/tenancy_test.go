package services

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestTenantThroughItsLife(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	l.plan.merge(`spec: {workspaceType: {name: universal}, quota: {count/secrets: 50}, namespaces: [{name: apps, labels: {tier: gold}, quota: {count/configmaps: 5}}]}`)
	l.serve()
	parent := l.tenant(tenancyapi.Export)
	acme := parent.team("acme", "plan: standard, admins: {users: [ada]}").says("NotPermitted", "bindery rbac --parent").phase("Pending")
	doctor := func() program.Outcome {
		return program.RunAs(t, l.Config, "doctor", "--providers=tenancy", "--tenancy-kubeconfig", kcptest.Kubeconfig(t, l.owner))
	}
	must(t, doctor().Is(1, "workspaces cannot be made in "+parent.Path.String()))
	l.grant(parent)
	path := parent.Path.Join("acme").String()
	acme.phase("Ready").is("{.status.path} {.status.conditions[*].status}", path+" True True True")
	must(t, doctor().Is(0))

	sibling := parent.team("other", "plan: standard, deletionPolicy: Delete").phase("Ready")
	first, in, ada := acme.kubeconfig(), acme.inside(), parent.User(t, "ada")
	must(t, errors.Join(use(t, first, path), use(t, ada, path)))
	for _, elsewhere := range []string{sibling.get("{.status.path}"), parent.Path.String(), l.Path.String()} {
		awaitRefusal(t, first, elsewhere)
	}
	in.apply("---\n{apiVersion: passwords.example.com/v1alpha1, kind: Password, metadata: {name: data}, spec: {}}")

	// Ready Tenants cost no writes. Two repairs show that time has passed.
	binding, apps := in.object("apis.kcp.io/v1alpha1", "APIBinding", "passwords"), in.object("v1", "Namespace", "apps")
	const version = "{.metadata.resourceVersion}"
	writes, versions := l.writes.Load(), binding.get(version)+in.object(rbacv1.SchemeGroupVersion.String(), "ClusterRoleBinding", "bindery:admins").get(version)
	for range 2 {
		apps.merge("metadata: {labels: {tier: tin}}")
		apps.await("{.metadata.labels.tier}", "gold")
	}
	if more := l.writes.Load() - writes; more != 0 {
		t.Errorf("%d writes to the provider workspace and the parent", more)
	}

	if now := binding.get(version) + in.object(rbacv1.SchemeGroupVersion.String(), "ClusterRoleBinding", "bindery:admins").get(version); now != versions {
		t.Error("what had not drifted was written")
	}

	in.namespace = "apps"
	quota := in.object("v1", "ResourceQuota", "bindery-plan")
	quota.remove()
	quota.await("{.spec.hard}", `{"count/configmaps":"5"}`)
	binding.merge("spec: {permissionClaims: null}")
	binding.await("{.spec.permissionClaims[*].state}", "Accepted")
	in.namespace = "admin"
	whole := in.object("v1", "ResourceQuota", "bindery-plan-workspace").await("{.status.hard}", `{"count/secrets":"50"}`)
	acme.merge("spec: {admins: {users: [], groups: [staff]}}")
	awaitRefusal(t, ada, path)

	l.plan.merge("spec: {bindings: [], quota: null, namespaces: [{name: apps, quota: {count/configmaps: 7}}]}")
	quota.await("{.spec.hard}", `{"count/configmaps":"7"}`)
	whole.await(name, gone)
	for _, tenant := range []object{acme, sibling} {
		tenant.await(`{.status.phase} {.status.conditions[?(@.type=="FollowsPlan")].reason}`, "Ready BindingsKept")
	}
	binding.is(name, "passwords")
	l.plan.merge("spec: {removeDroppedBindings: true, bindings: [{path: 'root:mistyped', export: passwords}]}")
	acme.says("ExportUnavailable", "root:mistyped")
	binding.is("{.metadata.name}{.metadata.deletionTimestamp}", "passwords")
	l.plan.merge("spec: {bindings: []}")
	binding.await(name, gone)

	// A token is replaced when its time has come, when its Secret is changed, and on request. Only the last ends the old ones.
	secret := parent.object("v1", "Secret", "acme-kubeconfig")
	for _, cause := range []func(){
		func() { l.record(acme).merge(`{status: {credentials: {renewAt: "2020-01-01T00:00:00Z"}}}`) },
		func() { secret.merge("data: {kubeconfig: eA==}") },
	} {
		before := secret.get("{.data.kubeconfig}")
		cause()
		kcptest.Eventually(t, func() error {
			if now := secret.get("{.data.kubeconfig}"); now == before || now == "eA==" {
				return errors.New("the kubeconfig has not been replaced")
			}
			return nil
		})
	}
	must(t, use(t, first, path))
	in.namespace = "bindery-system"
	own := in.apply("---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: kubeconfig-ci}}")
	acme.merge("spec: {revoke: leaked}")
	acme.await("{.status.revoked}", "leaked").says("Reconciled", "")
	awaitRefusal(t, first, path)
	second := acme.kubeconfig()
	must(t, use(t, second, path))
	own.client = acme.inside().client
	own.is(name, "kubeconfig-ci")

	cluster := acme.get("{.status.cluster}")
	acme.remove()
	acme.await(name, gone).workspace().is("{.spec.cluster}", cluster)
	awaitRefusal(t, second, path)
	secret.await(name, gone)
	acme = parent.team("acme", "plan: standard").says("AwaitingApproval", "kubectl patch workspacerecord").phase("Pending")
	l.record(acme).merge("spec: {approvedFor: %s}", acme.get("{.metadata.uid}"))
	acme.phase("Ready").is("{.status.cluster}", cluster)
	third := acme.kubeconfig()
	must(t, use(t, third, path))
	awaitRefusal(t, second, path)

	unbound := parent.object("apis.kcp.io/v1alpha1", "APIBinding", tenancyapi.Export)
	unbound.remove()
	unbound.await(name, gone)
	sibling.workspace().is(name, gone)
	acme.workspace().is("{.spec.cluster}", cluster)
	awaitRefusal(t, third, path)
	if strings.Contains(l.logs.String(), first.BearerToken) {
		t.Error("a token is in the log")
	}
}

func TestEachMistakeInATenantIsNamedAndRecovers(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	teamsServer := "https://" + program.FreeAddress(t)
	l.serve("--tenancy-max-per-parent=3", "--tenancy-server="+teamsServer+"/")
	parent := l.parent()
	parent.team("a.b", "plan: standard").says("InvalidName", `"a.b"`).phase("Failed")

	early := parent.team("early", "plan: gold").says("PlanNotFound", `"gold"`).phase("Failed")
	gold := l.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Plan, metadata: {name: gold}, spec: {parents: ['root:elsewhere:**'], bindings: [{path: '%s', export: widgets}]}}", tenancyAPI, l.Path))
	early.says("PlanNotAllowed", parent.Path.String()).workspace().is(name, gone)
	gold.merge("spec: {parents: ['%s']}", parent.Path)
	early.says("ExportUnavailable", l.Path.String()+":widgets").is("{.status.phase} {.status.kubeconfigSecretRef}", "Failed ")
	l.Publish(t, publish.Export{Name: "widgets", Claims: []publish.Claim{{Resource: "configmaps"}}})
	l.object(rbacv1.SchemeGroupVersion.String(), "ClusterRole", "user-"+l.user).
		merge("rules: [{nonResourceURLs: [/], verbs: [access]}, {apiGroups: [apis.kcp.io], resources: [apiexports], verbs: [bind]}]")
	if host := early.phase("Ready").kubeconfig().Host; host != teamsServer+"/clusters/"+parent.Path.String()+":early" {
		t.Errorf("the kubeconfig names %s", host)
	}
	gold.remove()
	early.says("PlanNotFound", "").is(`{.status.phase} {.status.conditions[?(@.type=="Provisioned")].status}`, "Failed True")

	// What Bindery has not made is neither adopted nor deleted, whatever a status says.
	foreign := parent.Child(t, "taken")
	taken := parent.team("taken", "plan: standard, deletionPolicy: Delete").says("NameTaken", `"taken"`)
	taken.merge("status: {phase: Ready, cluster: %s, path: '%s'}", foreign.Cluster, foreign.Path)
	taken.remove()
	taken.await(name, gone).workspace().is("{.spec.cluster}{.metadata.deletionTimestamp}", foreign.Cluster.String())
	taken = parent.team("taken", "plan: standard").says("NameTaken", "")
	taken.workspace().remove()
	made := taken.phase("Ready").get("{.status.cluster}")

	// A workspace that is deleted under its Tenant is made again.
	// Without its finalizers it leaves its content behind, where the token must stop working.
	old := taken.kubeconfig()
	old.Host = parent.Config.Host
	must(t, use(t, old, made))
	taken.workspace().is("{.spec.type.path}:{.spec.type.name}", "root:universal")
	kcptest.Eventually(t, func() error {
		w := taken.workspace()
		w.merge("metadata: {finalizers: null}")
		return parent.client.Delete(t.Context(), w.Unstructured, client.Preconditions{ResourceVersion: new(w.GetResourceVersion())})
	})
	awaitRefusal(t, old, made)
	kcptest.Eventually(t, func() error {
		if got := taken.get("{.status.phase} {.status.cluster}"); !strings.HasPrefix(got, "Ready ") || strings.HasSuffix(got, made) {
			return errors.New(got)
		}
		return nil
	})

	parent.secret("third-kubeconfig", nil)
	third := parent.team("third", "plan: standard").says("SecretTaken", "default/third-kubeconfig")
	parent.object("v1", "Secret", "third-kubeconfig").remove()
	third.phase("Ready")
	fourth := parent.team("fourth", "plan: standard").says("LimitReached", "3 workspaces")
	third.remove()
	l.record(third).await("{.status.state}", "Retained")
	fourth.says("LimitReached", "")
	third.workspace().remove()
	fourth.phase("Ready")
}

func TestTenantIsReadyWithAClaimOnAKindThatNobodyBinds(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	l.Publish(t, publish.Export{Name: "passwords", CRDs: passwords.Provider().Exports[0].CRDs, Claims: []publish.Claim{
		{Resource: "secrets"}, {Group: "unbound.example.com", Resource: "vaults", IdentityHash: strings.Repeat("0", 64)},
	}})
	l.serve()
	l.parent().team("a", "plan: standard").phase("Ready").inside().object("apis.kcp.io/v1alpha1", "APIBinding", "passwords").
		is("{.status.appliedPermissionClaims[*].resource}", "secrets")
}

func TestTenantsAreCleanedUpWithoutTheirFinalizers(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	stop := l.serve()
	parent, doomed := l.parent(), l.grant(placeOf(t, l.Child(t, "doomed")))
	doomed.Bind(t, &kcptest.Export{Name: tenancyapi.Export, Provider: l.Workspace})
	all := []object{
		parent.team("kept", "plan: standard"), parent.team("deleted", "plan: standard, deletionPolicy: Delete"),
		doomed.team("kept", "plan: standard"), doomed.team("deleted", "plan: standard, deletionPolicy: Delete"),
	}
	for _, tenant := range all {
		tenant.phase("Ready")
	}
	// The deletion of a parent takes the grant away, and must not wait for it.
	gave := l.object("tenancy.kcp.io/v1alpha1", "Workspace", "doomed")
	gave.remove()
	gave.await(name, gone)

	kept, deleted := all[0], all[1]
	cfg, path := kept.kubeconfig(), kept.get("{.status.path}")
	stop()
	for _, tenant := range all[:2] {
		tenant.merge("metadata: {finalizers: null}")
		tenant.remove()
	}
	l.serve()
	awaitRefusal(t, cfg, path)
	// A restore looks the same, so even the policy Delete deletes nothing.
	for _, tenant := range []object{kept, deleted} {
		l.record(tenant).await("{.status.state}", "Retained")
		tenant.workspace().is("{.status.phase}{.metadata.deletionTimestamp}", "Ready")
	}
}

func TestDefaultTenants(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	// The main credentials are an administrator's here, and the parent is the provider workspace, which has not bound the export.
	l.credentials = l.Config
	m, stop := l.start(nil, "--default-tenants= a, b ,,a")
	a, b := l.object(tenancyAPI, "Tenant", "a"), l.object(tenancyAPI, "Tenant", "b")
	kcptest.Eventually(t, func() error { return l.client.List(t.Context(), &tenancyapi.TenantList{}) })
	uid := a.phase("Ready").get("{.metadata.uid}")
	b.phase("Ready").merge("spec: {plan: other}")
	kcptest.Eventually(t, m.Ready)
	stop()
	l.start(nil, "--default-tenants=a,b,c", "--default-tenants-parent", l.Path.String(), "--default-tenants-plan=standard")
	l.object(tenancyAPI, "Tenant", "c").phase("Ready")
	a.is("{.metadata.uid}", uid)
	b.is("{.spec.plan}", "other")
	must(t, program.Run(t, "serve", "--default-tenants=a,B").Is(2, `"B" is not a valid name for a workspace`))
}
