package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/spelling"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// An exportChecker makes the checks of one export.
type exportChecker struct {
	*doctor
	export *survey.Export
}

func (d *doctor) checkExport(ctx context.Context, name string) {
	export, err := d.workspace.Export(ctx, name, d.KnownExports...)
	if err != nil {
		d.fail("export "+terminal.Line(name), err, d.missingExportFix(ctx, name))
		return
	}

	c := exportChecker{doctor: d, export: export}
	c.checkSchemas(ctx)
	c.checkIdentity(ctx)
	c.checkClaimIdentities(ctx)
	c.checkBindPermission(ctx)
	if !c.checkEndpointSlice() {
		return // The remaining checks need the endpoints.
	}
	c.checkEndpoints()
	c.checkPartition()
	c.checkShards(ctx)
	c.checkTenants(ctx)
}

func (d *doctor) missingExportFix(ctx context.Context, name string) string {
	publishIt := d.command("publish -f CRDS --export %s", terminal.ShellWord(name))
	names, _ := d.workspace.ExportNames(ctx, d.KnownExports) // Without names there is no suggestion.
	if len(names) == 0 {
		return publishIt
	}
	nearest, _ := spelling.Nearest(name, names)
	return d.command("doctor --export %s", nearest) + ", or else " + publishIt
}

func (c exportChecker) checkName(aspect string) string {
	return fmt.Sprintf("export %s: %s", c.export.Name, aspect)
}

// republishFix says how to recreate the objects that publishing creates.
func (c exportChecker) republishFix() string {
	command := c.command("publish -f CRDS --export %s", c.export.Name)
	if slices.Contains(c.KnownExports, c.export.Name) {
		return "restart the leader, which publishes again; or run " + command
	}
	return command
}

// checkSchemas checks that each APIResourceSchema of the export exists.
func (c exportChecker) checkSchemas(ctx context.Context) {
	check := c.checkName("schemas")
	var missing []string
	for _, name := range c.export.Spec.LatestResourceSchemas {
		err := c.workspace.Get(ctx, client.ObjectKey{Name: name}, &apisv1alpha1.APIResourceSchema{})
		if apierrors.IsNotFound(err) {
			missing = append(missing, name)
		} else if err != nil {
			c.reportReadError(check, err)
			return
		}
	}
	c.passOrFail(check, errorIfAny(missing, "the APIResourceSchema %s is missing"), c.republishFix())
}

// checkIdentity checks that the export, its identity Secret and its tenants' bindings agree on the identity hash.
func (c exportChecker) checkIdentity(ctx context.Context) {
	check := c.checkName("identity")
	secret := survey.IdentitySecret(c.export.APIExport)
	hash, err := c.workspace.IdentityHashOfSecret(ctx, secret)

	var cause error
	switch {
	case apierrors.IsNotFound(err):
		cause = fmt.Errorf("the identity Secret %s is missing, "+
			"and without it all tenants' data becomes unreachable when kcp next restarts", secret)
	case err != nil && conditions.IsFalse(c.export.APIExport, apisv1alpha1.APIExportIdentityValid):
		// The Secret cannot be read, but kcp's own condition shows a problem.
		message := conditions.GetMessage(c.export.APIExport, apisv1alpha1.APIExportIdentityValid)
		cause = fmt.Errorf("kcp cannot use the identity Secret %s: %s", secret, message)
	case err != nil:
		c.reportReadError(check, err)
		return
	case hash != c.export.Status.IdentityHash:
		cause = fmt.Errorf("the identity Secret %s is not the one that the export was created with", secret)
	default:
		stale := c.export.TenantsWhere(func(t *survey.Tenant) bool { return isBoundToOtherIdentity(t, hash) })
		cause = errorIfAny(stale, "the export was recreated, and these tenants are bound with a stale identity hash: %s")
	}
	c.passOrFail(check, cause, "restore the Secret from its backup: "+c.kubectl("apply -f BACKUP_OF_THE_SECRET"))
}

func isBoundToOtherIdentity(tenant *survey.Tenant, hash string) bool {
	for _, bound := range tenant.Binding.Status.BoundResources {
		if bound.Schema.IdentityHash != hash {
			return true
		}
	}
	return false
}

// checkClaimIdentities checks that each claim on another export's resource has that export's current identity hash.
func (c exportChecker) checkClaimIdentities(ctx context.Context) {
	var stale []schema.GroupResource
	var claimFlags strings.Builder
	for _, claim := range c.export.Spec.PermissionClaims {
		resource := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}
		if claim.IdentityHash != "" && c.isStaleIdentity(ctx, resource, claim.IdentityHash) {
			stale = append(stale, resource)
			fmt.Fprintf(&claimFlags, " --claim %s=VERBS", resource)
		}
	}

	cause := errorIfAny(stale, "the claim on %s has a stale identity hash")
	fix := "publish the export again with the same flags, and without the hash: " +
		c.command("publish -f CRDS --export %s%s", c.export.Name, claimFlags.String())
	c.passOrFail(c.checkName("identities of claims"), cause, fix)
}

func (c exportChecker) isStaleIdentity(ctx context.Context, resource schema.GroupResource, hash string) bool {
	current, _ := c.workspace.LookUpIdentity(ctx, resource)
	if current != "" {
		return current != hash
	}
	// The hash cannot be looked up. But an endpoint does not serve a resource that is claimed with a stale one.
	return c.export.IsNotServed(ctx, resource)
}

// checkBindPermission checks that RBAC lets somebody other than an administrator bind the export.
func (c exportChecker) checkBindPermission(ctx context.Context) {
	check := c.checkName("who may bind")
	var roles rbacv1.ClusterRoleList
	var roleBindings rbacv1.ClusterRoleBindingList
	for _, list := range []client.ObjectList{&roles, &roleBindings} {
		if err := c.workspace.List(ctx, list); err != nil {
			c.reportReadError(check, err)
			return
		}
	}
	if tenantsMayBind(c.export.Name, roles.Items, roleBindings.Items) {
		c.pass(check)
		return
	}

	verdict := Failed
	if len(c.export.Tenants()) > 0 {
		verdict = Warning // Administrators have bound it for those tenants, which may be intended.
	}
	createRole := c.kubectl(
		"create clusterrole bind-%[1]s --verb bind --resource apiexports.apis.kcp.io --resource-name %[1]s", c.export.Name)
	createBinding := c.kubectl("create clusterrolebinding bind-%[1]s --clusterrole bind-%[1]s --group GROUP", c.export.Name)
	cause := errors.New("nobody is allowed to bind it, except administrators")
	c.report(verdict, check, cause, createRole+" && "+createBinding)
}

// tenantsMayBind reports whether any subject has a role that allows binding the export. A role that also
// allows serving it does not count: the provider's own role has the verb "bind" only in order to publish.
func tenantsMayBind(export string, roles []rbacv1.ClusterRole, roleBindings []rbacv1.ClusterRoleBinding) bool {
	rolesInUse := sets.New[string]()
	for _, roleBinding := range roleBindings {
		if len(roleBinding.Subjects) > 0 {
			rolesInUse.Insert(roleBinding.RoleRef.Name)
		}
	}
	for _, role := range roles {
		mayBind, _ := rbacvalidation.Covers(role.Rules, rbac.Bind(export))
		mayServe, _ := rbacvalidation.Covers(role.Rules, []rbacv1.PolicyRule{rbac.ExportContent(export)})
		if mayBind && !mayServe && rolesInUse.Has(role.Name) {
			return true
		}
	}
	return false
}
