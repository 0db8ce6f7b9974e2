package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// checkTenants makes the checks that look at every tenant. Each reports one finding for all tenants.
func (c exportChecker) checkTenants(ctx context.Context) {
	c.export.ResolvePaths(ctx)
	c.checkBindings()
	c.checkClaimsAccepted()
	c.checkPaths()
	c.checkPathsConfirmed(ctx)
	c.checkObjects(ctx)
}

// checkBindings checks that kcp can give every tenant the export's schemas.
func (c exportChecker) checkBindings() {
	var stuck []string
	for _, tenant := range c.export.Tenants() {
		if tenant.State() == survey.Stuck {
			stuck = append(stuck, fmt.Sprintf("%s (%s)", tenant, tenant.StuckReason()))
		}
	}
	cause := errorIfAny(stuck, "kcp cannot bind it in %s")
	c.passOrFail(c.checkName("bindings"), cause, "in each of those workspaces, kubectl describe apibindings")
}

// checkClaimsAccepted checks that every tenant has accepted every claim.
func (c exportChecker) checkClaimsAccepted() {
	check := c.checkName("claims")
	var tenants []*survey.Tenant
	var details []string
	for _, tenant := range c.export.Tenants() {
		if unaccepted := tenant.UnacceptedClaims(); len(unaccepted) > 0 {
			tenants = append(tenants, tenant)
			details = append(details, fmt.Sprintf("%s (%s)", tenant, strings.Join(unaccepted, ", ")))
		}
	}
	if len(tenants) == 0 {
		c.pass(check)
		return
	}

	fix := fmt.Sprintf("as each tenant, %s bind %s:%s --workspace %s --accept-claims",
		c.CommandLine.Program, c.workspace.Path, c.export.Name, terminal.ShellWord(tenants[0].String()))
	c.fail(check, fmt.Errorf("claims are not accepted in %s", terminal.Summarize(details)), fix)
}

// checkPaths checks that every tenant's workspace path is known. Filters such as --workspaces need it.
func (c exportChecker) checkPaths() {
	unresolved := c.export.TenantsWhere(func(t *survey.Tenant) bool { return t.Path.Empty() })
	cause := errorIfAny(unresolved, "the workspace paths of these clusters cannot be resolved: %s")
	fix := "in each of those workspaces, kubectl annotate apibinding NAME kcp.io/path=; or " +
		c.command("publish -f CRDS --export %s --claim logicalclusters.core.kcp.io", c.export.Name)
	c.passOrFail(c.checkName("paths"), cause, fix)
}

// checkPathsConfirmed checks that each tenant's path leads to it. A workspace's administrator can forge its path.
func (c exportChecker) checkPathsConfirmed(ctx context.Context) {
	check := c.checkName("confirmed paths")
	byTrust, err := c.export.CheckPaths(ctx)
	if err != nil {
		c.reportReadError(check, err)
		return
	}

	var refuted []string
	for _, tenant := range byTrust[kcpapi.PathRefuted] {
		refuted = append(refuted, fmt.Sprintf("%s (shows %.200s)", tenant.Cluster, tenant))
	}
	if cause := errorIfAny(refuted, "these clusters show a path that does not lead to them: %s"); cause != nil {
		c.fail(check, cause, "in each of those workspaces, kubectl annotate --overwrite logicalcluster/cluster apibinding/NAME kcp.io/path=TRUE_PATH")
	}
	cause := errorIfAny(byTrust[kcpapi.PathUnconfirmed], "these credentials cannot confirm the paths %s")
	if cause == nil {
		if len(refuted) == 0 {
			c.pass(check)
		}
		return
	}
	fix := fmt.Sprintf("if a path grants anything, then in each of their parent workspaces, "+
		"%s rbac --confirm-paths --user USER | kubectl auth reconcile -f -", c.CommandLine.Program)
	c.report(Warning, check, cause, fix)
}
