package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/spelling"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A exportChecker is one export.
type exportChecker struct {
	*doctor
	export *survey.Export
}

func (p exportChecker) check(what string) string {
	return fmt.Sprintf("export %s: %s", p.export.Name, what)
}

// republish is the command that puts back what publishing makes.
func (p exportChecker) republish() string {
	if slices.Contains(p.Known, p.export.Name) {
		return "restart the replica that leads, which publishes again; or " + p.run("publish -f CRDS --export %s", p.export.Name)
	}
	return p.run("publish -f CRDS --export %s", p.export.Name)
}

func (d *doctor) checkExport(ctx context.Context, name string) {
	export, err := d.Export(ctx, name, d.Known...)
	if err != nil {
		fix := d.run("publish -f CRDS --export %s", terminal.ShellWord(name))
		if names, _ := d.Names(ctx, d.Known); len(names) > 0 {
			nearest, _ := spelling.Nearest(name, names)
			fix = d.run("doctor --export %s", nearest) + ", or else " + fix
		}
		d.fail("export "+terminal.Line(name), err, "%s", fix)
		return
	}
	p := exportChecker{d, export}
	p.checkSchemas(ctx)
	p.checkIdentity(ctx)
	p.checkClaimIdentities(ctx)
	p.checkBinders(ctx)
	if p.checkEndpoints() {
		p.checkScope(ctx)
		p.checkTenants(ctx)
	}
}

func (p exportChecker) checkSchemas(ctx context.Context) {
	var missing []string
	for _, name := range p.export.Spec.LatestResourceSchemas {
		err := p.Get(ctx, client.ObjectKey{Name: name}, &apisv1alpha1.APIResourceSchema{})
		if p.readFailed(p.check("schemas"), client.IgnoreNotFound(err)) {
			return
		} else if err != nil {
			missing = append(missing, name)
		}
	}
	p.judge(p.check("schemas"), ifAny(missing, "the APIResourceSchema %s is missing"), "%s", p.republish())
}

func (p exportChecker) checkIdentity(ctx context.Context) {
	check, key := p.check("identity"), survey.IdentitySecret(p.export.APIExport)
	hash, err := p.IdentityHashOfSecret(ctx, key)
	var cause error
	switch {
	case apierrors.IsNotFound(err):
		cause = fmt.Errorf("the identity Secret %s is missing, and without it all tenants' data is out of reach after kcp's next restart", key)
	case err == nil && hash != p.export.Status.IdentityHash:
		cause = fmt.Errorf("the identity Secret %s is not the one that the export was made with", key)
	case err != nil && conditions.IsFalse(p.export.APIExport, apisv1alpha1.APIExportIdentityValid):
		cause = fmt.Errorf("kcp cannot use the identity Secret %s: %s", key, conditions.GetMessage(p.export.APIExport, apisv1alpha1.APIExportIdentityValid))
	case p.readFailed(check, err):
		return
	default:
		cause = ifAny(p.tenantsWith(func(t *survey.Tenant) bool {
			return slices.ContainsFunc(t.Binding.Status.BoundResources, func(r apisv1alpha1.BoundAPIResource) bool { return r.Schema.IdentityHash != hash })
		}), "the export was made anew, and these tenants are bound under a stale identity hash: %s")
	}
	p.judge(check, cause, "restore it from its backup: %s", p.kubectl("apply -f BACKUP_OF_THE_SECRET"))
}

func (p exportChecker) checkClaimIdentities(ctx context.Context) {
	check := p.check("identities of claims")
	var stale []string
	var flags strings.Builder
	for _, claim := range p.export.Spec.PermissionClaims {
		if claim.IdentityHash == "" {
			continue
		}
		resource := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}
		hash, _ := p.Identity(ctx, resource, binding.Ref{}) // If it cannot be looked up, the endpoints tell.
		if hash != "" && hash != claim.IdentityHash || hash == "" && p.export.IsNotServed(ctx, resource) {
			stale = append(stale, resource.String())
			fmt.Fprintf(&flags, " --claim %s=VERBS", resource)
		}
	}
	p.judge(check, ifAny(stale, "the claim on %s has a stale identity hash"), "publish it again with the flags that it had, and without the hash: %s", p.run("publish -f CRDS --export %s%s", p.export.Name, &flags))
}

// checkBinders only warns if there are tenants: administrators have bound those, which may be how it is meant.
func (p exportChecker) checkBinders(ctx context.Context) {
	check := p.check("who may bind")
	var roles rbacv1.ClusterRoleList
	var grants rbacv1.ClusterRoleBindingList
	if p.readFailed(check, cmp.Or(p.List(ctx, &roles), p.List(ctx, &grants))) {
		return
	}
	allowed := slices.ContainsFunc(roles.Items, func(role rbacv1.ClusterRole) bool {
		covers, _ := validation.Covers(role.Rules, rbac.Bind(p.export.Name))
		// The provider's own role has the verb in order to publish.
		serves, _ := validation.Covers(role.Rules, rbac.Exports(p.export.Name)[2:])
		return covers && !serves && slices.ContainsFunc(grants.Items, func(g rbacv1.ClusterRoleBinding) bool { return g.RoleRef.Name == role.Name && len(g.Subjects) > 0 })
	})
	if allowed {
		p.judge(check, nil, "")
		return
	}
	p.note(map[bool]Verdict{true: Failed, false: Warning}[len(p.export.Tenants()) == 0], check, errors.New("nobody is allowed to bind it, except administrators"),
		"%s && %s", p.kubectl("create clusterrole bind-%s --verb bind --resource apiexports.apis.kcp.io --resource-name %[1]s", p.export.Name),
		p.kubectl("create clusterrolebinding bind-%s --clusterrole bind-%[1]s --group GROUP", p.export.Name))
}

func (p exportChecker) checkEndpoints() bool {
	if err := p.export.SliceErr; apierrors.IsForbidden(err) {
		return !p.readFailed(p.check("endpoint slice"), err)
	} else if !p.judge(p.check("endpoint slice"), err, "%s", p.republish()) {
		return false
	}
	for _, e := range p.export.Endpoints {
		fix := "check that the shard runs, and that its address can be reached from here: kubectl --server https://KCP/clusters/root get shards -o wide"
		if untrusted(e.Err) {
			fix = "trust the shard's authority too: " + p.Kubectl + " config set-cluster CLUSTER --certificate-authority BUNDLE_OF_BOTH"
		} else if apierrors.IsForbidden(e.Err) || apierrors.IsUnauthorized(e.Err) {
			fix = fmt.Sprintf("use credentials that every shard accepts, with the rules of %s rbac%s", p.Command, p.Deployment)
		}
		p.judge(p.check("endpoint "+terminal.Line(e.URL)), e.Err, "%s", fix)
	}
	return true
}

// checkScope finds tenants that no replica serves because each is limited to another shard.
func (p exportChecker) checkScope(ctx context.Context) {
	check := p.check("shard or partition")
	if partition := p.Mode.Partition; partition != "" {
		var cause error
		if !p.export.Partitions.Has(partition) {
			cause = fmt.Errorf("no endpoint slice of it has the partition %q", partition)
		}
		p.judge(check, cause, "correct --partition, or create such a slice; %s", p.kubectl("get apiexportendpointslices,partitions"))
	}
	if p.Mode.Shard == "" || !p.Elects {
		return
	}
	for _, e := range p.export.Endpoints {
		mode := p.Mode
		mode.Shard = e.URL
		unheld, err := p.unheld(ctx, mode.Tenants())
		if host := kcpapi.HostOf(e.URL); len(e.Tenants) > 0 && !p.readFailed(check, err) {
			p.judge(check, ifAny(unheld, "no replica is beside the shard "+strings.ReplaceAll(host, "%", "%%")+": none holds the Lease %s"), "start one with --shard https://%s", host)
		}
	}
}

func (p exportChecker) tenantsWith(is func(*survey.Tenant) bool) []*survey.Tenant {
	return slices.DeleteFunc(p.export.Tenants(), func(t *survey.Tenant) bool { return !is(t) })
}

func (p exportChecker) checkTenants(ctx context.Context) {
	p.export.ResolvePaths(ctx)
	// first is the tenant that a fix is written out for.
	first := func(tenants []*survey.Tenant) string {
		return terminal.ShellWord(fmt.Sprint(append(tenants, &survey.Tenant{})[0]))
	}
	var complaints, unaccepted []string
	for _, t := range p.export.Tenants() {
		if t.State() == survey.Stuck {
			complaints = append(complaints, fmt.Sprintf("%s (%s)", t, t.StuckReason()))
		}
		if len(t.Unaccepted()) > 0 {
			unaccepted = append(unaccepted, fmt.Sprintf("%s (%s)", t, strings.Join(t.Unaccepted(), ", ")))
		}
	}
	p.judge(p.check("bindings"), ifAny(complaints, "kcp cannot bind it in %s"), "in each of those workspaces, kubectl describe apibindings")
	p.judge(p.check("claims"), ifAny(unaccepted, "claims are not accepted in %s"), "as each tenant, %s bind %s:%s --workspace %s --accept-claims",
		p.Command, p.Path, p.export.Name, first(p.tenantsWith(func(t *survey.Tenant) bool { return len(t.Unaccepted()) > 0 })))
	p.judge(p.check("paths"), ifAny(p.tenantsWith(func(t *survey.Tenant) bool { return t.Path.Empty() }), "the workspace paths of these clusters cannot be resolved: %s"),
		"in each of those workspaces, kubectl annotate apibinding NAME kcp.io/path=; or %s", p.run("publish -f CRDS --export %s --claim logicalclusters.core.kcp.io", p.export.Name))

	var stuck []string
	var holders []*survey.Tenant
	for _, resource := range survey.Resources(p.export.APIExport) {
		err := p.export.Objects(ctx, resource.WithVersion(""), func(obj survey.Object) {
			if at := obj.GetDeletionTimestamp(); at != nil && time.Since(at.Time) > p.StuckAfter {
				stuck, holders = append(stuck, fmt.Sprintf("%s (%s)", obj, terminal.Summarize(obj.GetFinalizers()))), append(holders, obj.Tenant)
			}
		})
		if p.readFailed(p.check("finalizers"), err) {
			return
		}
	}
	p.judge(p.check("finalizers"), ifAny(stuck, "objects are stuck on a finalizer: %s"),
		"start the service, or see its log; if it is retired, %s", p.run("release --export %s --tenant %s", p.export.Name, first(holders)))
}
