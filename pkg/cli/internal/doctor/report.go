package doctor

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

func (d *doctor) report(verdict Verdict, check string, cause error, fix string) {
	d.Report(Finding{
		Verdict: verdict,
		Check:   check,
		Cause:   terminal.Line(cause.Error()),
		Fix:     terminal.Line(fix),
	})
}

func (d *doctor) pass(check string) {
	d.Report(Finding{Verdict: Passed, Check: check})
}

func (d *doctor) fail(check string, cause error, fix string) {
	d.report(Failed, check, cause, fix)
}

// passOrFail passes a check if cause is nil, and fails it otherwise.
func (d *doctor) passOrFail(check string, cause error, fix string) {
	if cause == nil {
		d.pass(check)
		return
	}
	d.fail(check, cause, fix)
}

// reportReadError reports a check that could not read what it needs. The credentials of "serve" may not
// read everything, so a 403 only skips the check.
func (d *doctor) reportReadError(check string, err error) {
	if !apierrors.IsForbidden(err) {
		d.fail(check, apierror.Explain(err), "find out from kcp's log why this read fails, and check kcp's health: "+d.kubectl("get --raw /readyz"))
		return
	}
	asAdministrator := fmt.Sprintf("%s doctor --kubeconfig ADMIN_KUBECONFIG --workspace %s%s",
		d.CommandLine.Program, d.workspace.Path, d.CommandLine.DeploymentFlags)
	d.report(Skipped, check, errors.New("these credentials may not read what the check needs"), asAdministrator)
}

// command returns a command line that runs the program on the provider workspace.
func (d *doctor) command(format string, args ...any) string {
	return d.CommandLine.Program + " " + fmt.Sprintf(format, args...) + d.CommandLine.ConnectionFlags
}

// kubectl returns a command line that runs kubectl on the provider workspace.
func (d *doctor) kubectl(format string, args ...any) string {
	return d.CommandLine.Kubectl + " --server " + d.serverURL() + " " + fmt.Sprintf(format, args...)
}

// serverURL returns the URL of the provider workspace, quoted for a shell and without a password.
func (d *doctor) serverURL() string {
	return terminal.ShellWord(kcpapi.RedactURL(d.workspace.Config.Host))
}

// errorIfAny returns nil if there are no items. Otherwise it formats an error with a summary of them.
func errorIfAny[T any](items []T, format string) error {
	if len(items) == 0 {
		return nil
	}
	return fmt.Errorf(format, terminal.Summarize(items))
}
