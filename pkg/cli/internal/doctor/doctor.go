// Package doctor holds the checks of the "doctor" command. They follow the path of a request: the
// kubeconfig, the server, the credentials and their RBAC, each export with its endpoints and tenants, and
// the Leases for leader election. Each check that fails names its cause and a command that fixes it.
//
// The checks store nothing. They read through package survey, and package cli prints their findings.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// A Verdict is the outcome of a check.
type Verdict string

const (
	// Passed means that the check found nothing wrong.
	Passed Verdict = "ok"
	// Warning means that the check found something that may be intended.
	Warning Verdict = "warn"
	// Failed means that the check found a problem. Only this verdict makes the command fail.
	Failed Verdict = "FAIL"
	// Skipped means that the check could not be made, usually because the credentials may not read what it needs.
	Skipped Verdict = "skip"
)

// A Finding is the result of one check. Its text is safe to print on a terminal.
type Finding struct {
	Verdict Verdict
	// Check is the name of the check.
	Check string
	// Cause says what is wrong. It is empty if the check passed.
	Cause string
	// Fix says what to do. For a skipped check, it says how to make the check. It can be empty.
	Fix string
}

// Options describe the deployment to check.
type Options struct {
	// LoadConfig loads the kubeconfig.
	LoadConfig func() (*rest.Config, error)
	// Endpoints says how to reach the exports' endpoints.
	Endpoints kcpclient.EndpointAccess
	// Workspace is the path of the provider workspace. Defaults to the one in the kubeconfig.
	Workspace string

	// Exports are the exports to check. Defaults to all in the workspace.
	Exports []string
	// AlsoChecks, if set, selects further exports of the workspace, beside Exports.
	AlsoChecks func(export string) bool
	// KnownExports are the exports of the program's own providers.
	KnownExports []string
	// Requirements returns the RBAC that serving the given exports needs, and the checks of their providers.
	Requirements func(exports []string) (permissions.Rules, []provider.Check)
	// Publishes is true if Requirements includes the rules for publishing.
	Publishes bool

	// LeaderElection is true if the Leases of LeaseMode must exist in LeaseNamespace. If it is false, they
	// are checked only if they exist.
	LeaderElection bool
	LeaseMode      leases.Mode
	LeaseNamespace string
	// LoadLeaseConfig, if set, returns the credentials for the cluster that has the Leases, or nil for the provider workspace.
	LoadLeaseConfig func() (*rest.Config, error)

	// Namespace is where "serve" reports orphans.
	Namespace string

	// StuckAfter is how long an object may wait for its finalizers before it is reported.
	StuckAfter time.Duration

	// CommandLine is used to write fixes as commands that the user can paste.
	CommandLine CommandLine
	// Report is called with each finding, as soon as it is known.
	Report func(Finding)
}

// A CommandLine holds parts of the user's own command line. Each list of flags is quoted for a shell, and
// has a space before every flag.
type CommandLine struct {
	// Program is the name of the binary.
	Program string
	// Kubectl starts a kubectl command that uses the same kubeconfig.
	Kubectl string
	// ConnectionFlags select the kubeconfig and the workspace.
	ConnectionFlags string
	// DeploymentFlags select the providers and the replica mode. "serve", "rbac" and "doctor" all accept them.
	DeploymentFlags string
}

type doctor struct {
	Options
	// workspace is set once the connection has been checked.
	workspace *survey.Workspace
	// leaseReader is set by the first call of getLease.
	leaseReader client.Reader
}

// Run makes all checks. It stops early only if it cannot connect, because every other check needs the connection.
func Run(ctx context.Context, options Options) {
	d := &doctor{Options: options}
	if !d.checkConnection(ctx) {
		return
	}

	exports, err := d.exportsToCheck(ctx)
	rules, providerChecks := d.Requirements(exports)
	d.checkRBAC(ctx, rules, exports)

	if len(exports) == 0 {
		d.reportNoExports(err)
	}
	for _, name := range exports {
		d.checkExport(ctx, name)
	}
	d.checkBackends(ctx)
	d.checkOrphans(ctx, exports)
	d.checkLeaderElection(ctx, exports)
	d.checkSharedRole(ctx, exports)

	// A provider's check has its fix in its error.
	for _, check := range providerChecks {
		err := check.Run(ctx, d.workspace.Config)
		if check.SkipIfForbidden && apierrors.IsForbidden(err) {
			d.reportReadError(check.Name, err)
			continue
		}
		d.passOrFail(check.Name, err, "")
	}
}

func (d *doctor) exportsToCheck(ctx context.Context) ([]string, error) {
	if len(d.Exports) > 0 {
		return append(slices.Clone(d.Exports), d.furtherExports(ctx)...), nil
	}
	names, err := d.workspace.ExportNames(ctx, d.KnownExports)
	if errors.Is(err, survey.ErrListForbidden) {
		// With these names, the RBAC check can say which rules are missing.
		return d.KnownExports, err
	}
	return names, err
}

func (d *doctor) furtherExports(ctx context.Context) []string {
	if d.AlsoChecks == nil {
		return nil
	}
	names, _ := d.workspace.ExportNames(ctx, nil) // The RBAC check reports credentials that may not list them.
	return slices.DeleteFunc(names, func(name string) bool { return !d.AlsoChecks(name) })
}

func (d *doctor) reportNoExports(cause error) {
	if cause == nil {
		cause = fmt.Errorf("there is no export in %s, which may be the wrong workspace", d.workspace.Path)
	}
	fix := "correct --workspace; or else start \"serve\", which publishes its providers, or run " +
		d.command("publish -f CRDS --export NAME")
	d.fail("exports", cause, fix)
}
