// Package doctor checks the chain from a provider's credentials to its tenants' objects.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/permissions"
)

// A Verdict is the outcome of a check.
type Verdict string

// Only Failed makes the command fail. A check is Skipped if the credentials may not make it.
const (
	Passed  Verdict = "ok"
	Warning Verdict = "warn"
	Failed  Verdict = "FAIL"
	Skipped Verdict = "skip"
)

// A Finding has a Cause and a Fix unless it has Passed.
type Finding struct {
	Verdict           Verdict
	Check, Cause, Fix string
}

// A Check is a provider's own.
type Check struct {
	Name string
	Run  func(context.Context, *rest.Config) error
}

// Options say what should be there.
type Options struct {
	// Command is how the user runs the program, Connection the flags that reach the
	// workspace, and Deployment those that "rbac" needs. Cures are made of them.
	Command, Connection, Deployment string
	// Kubectl starts a kubectl command with the same kubeconfig.
	Kubectl string
	// Exports are those to check. Default: all of the workspace. Known are the program's own.
	Exports, Known []string
	// Running returns what the providers behind the checked exports need and check.
	Running func(exports []string) (permissions.Rules, []Check)
	// The Leases of Mode, in Namespace, must have live holders if Elects is set, and otherwise only if they exist.
	Mode      leases.Mode
	Namespace string
	Elects    bool
	// Publishes is set if the rules for publishing are checked.
	Publishes  bool
	StuckAfter time.Duration
	Report     func(Finding)
}

type doctor struct {
	Options
	*survey.Workspace
}

// Run stops at the first link that all later checks depend on. load returns the config of the kubeconfig.
func Run(ctx context.Context, o Options, load func() (*rest.Config, error), path string) {
	d := &doctor{Options: o}
	if !d.connect(ctx, load, path) {
		return
	}
	names, err := o.Exports, error(nil)
	if len(names) == 0 {
		names, err = d.Names(ctx, o.Known)
	}
	if errors.Is(err, survey.ErrMayNotList) {
		// The rules that are missing say more.
		names = o.Known
	}
	needs, checks := o.Running(names)
	d.checkRights(ctx, needs, sets.List(sets.New(names...).Delete(o.Known...)))
	if len(names) == 0 {
		d.fail("exports", cmp.Or(err, fmt.Errorf("there is none in %s, which may be the wrong workspace", d.Path)),
			"%s --workspace PATH; or else start \"serve\", which publishes its providers, or %s", d.Command+" doctor", d.run("publish -f CRDS --export NAME"))
	}
	for _, name := range names {
		d.checkExport(ctx, name)
	}
	d.checkLeaders(ctx)
	for _, check := range checks {
		d.judge(check.Name, check.Run(ctx, d.Config), "")
	}
}

func (d *doctor) note(verdict Verdict, check string, cause error, fix string, args ...any) {
	d.Options.Report(Finding{verdict, check, terminal.Line(cause.Error()), terminal.Line(fmt.Sprintf(fix, args...))})
}

func (d *doctor) fail(check string, cause error, fix string, args ...any) {
	d.note(Failed, check, cause, fix, args...)
}

// judge passes a check if cause is nil, and reports whether it has.
func (d *doctor) judge(check string, cause error, fix string, args ...any) bool {
	if cause == nil {
		d.Options.Report(Finding{Verdict: Passed, Check: check})
	} else {
		d.fail(check, cause, fix, args...)
	}
	return cause == nil
}

// readFailed reports whether a read that a check needs has failed, and notes that.
func (d *doctor) readFailed(check string, err error) bool {
	if apierrors.IsForbidden(err) {
		d.note(Skipped, check, errors.New("these credentials may not read what it needs"), "%s doctor --kubeconfig ADMIN_KUBECONFIG --workspace %s%s", d.Command, d.Path, d.Deployment)
	} else if err != nil {
		d.fail(check, apierror.Explain(err), "%s", d.run("doctor"))
	}
	return err != nil
}

// run returns a command of the program, for this workspace.
func (d *doctor) run(format string, args ...any) string {
	return d.Command + " " + fmt.Sprintf(format, args...) + d.Connection
}

// kubectl returns a command for this workspace.
func (d *doctor) kubectl(format string, args ...any) string {
	return fmt.Sprintf("%s --server %s ", d.Kubectl, terminal.ShellWord(kcpapi.RedactURL(d.Config.Host))) + fmt.Sprintf(format, args...)
}

// unheld returns those of some Leases that have no live holder.
func (d *doctor) unheld(ctx context.Context, names []string) (keys []client.ObjectKey, _ error) {
	for _, name := range names {
		var lease coordinationv1.Lease
		key := client.ObjectKey{Namespace: d.Namespace, Name: name}
		if err := d.Get(ctx, key, &lease); err != nil && (!d.Elects || !apierrors.IsNotFound(err)) {
			return nil, err
		}
		if !leases.Live(&lease) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (d *doctor) checkLeaders(ctx context.Context) {
	const check = "leader"
	unheld, err := d.unheld(ctx, d.Mode.All())
	if !d.Elects && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		d.note(Skipped, check, errors.New("no Lease is to be seen, as is right without --leader-elect"), "%s", d.run("doctor --leader-elect"))
		return
	}
	flags := d.Deployment
	if d.Mode.Bucketed {
		flags += " --replica-index INDEX"
	} else if !d.Elects {
		flags += " --leader-elect"
	}
	if !d.readFailed(check, err) {
		d.judge(check, ifAny(unheld, "there is no live leader: no replica holds the Lease %s"), "see why the replicas do not run, or start one: %s", d.run("serve%s", flags))
	}
}

// ifAny returns an error that names some of the items, unless there are none.
func ifAny[T any](items []T, format string) error {
	if len(items) == 0 {
		return nil
	}
	return fmt.Errorf(format, terminal.Summarize(items))
}
