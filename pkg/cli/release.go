package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/release"
)

// concurrentReleases is the number of objects that "release" patches at once.
const concurrentReleases = 8

type releaseOptions struct {
	connection connectionFlags
	export     string
	tenant     string
	finalizers []string
	dryRun     bool
}

func (a *app) releaseCommand() *cobra.Command {
	o := &releaseOptions{}
	cmd := &cobra.Command{
		Use:   "release --export NAME",
		Short: "Remove Bindery's finalizers, so that a retired service blocks no deletion",
		Long: "Remove Bindery's finalizers, so that a retired service blocks no deletion.\n\n" +
			"Stop the service first, or it adds them again. Whatever the finalizers would have cleaned up is left behind.",
		Example: a.examples("release --export widgets --dry-run", "release --export widgets --tenant root:acme"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.release(cmd.Context(), o) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	flags.StringVar(&o.export, "export", "", "`name` of the APIExport")
	flags.StringVar(&o.tenant, "tenant", "", "`path` or cluster ID of the one tenant to release (default: all)")
	flags.StringArrayVar(&o.finalizers, "finalizer", nil,
		"also remove the finalizer of this `name`, for a controller that does not use the default; can be repeated")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the objects, and write nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("export"))
	a.validators[cmd] = func() error { return o.validate(flags) }
	return cmd
}

func (o *releaseOptions) validate(flags *pflag.FlagSet) error {
	errs := errorList{o.connection.validate()}
	// An empty value usually comes from an unset shell variable, and must not release every tenant.
	if flags.Changed("tenant") && o.tenant == "" {
		errs.addf("--tenant is empty; leave it out to release all tenants")
	}
	return errs.join()
}

// selects reports whether --tenant selects a tenant.
func (o *releaseOptions) selects(tenant *survey.Tenant) bool {
	if o.tenant == "" {
		return true
	}
	wanted := trimRootColon(o.tenant)
	return wanted == tenant.Path.String() || wanted == tenant.Cluster.String()
}

func (a *app) release(ctx context.Context, o *releaseOptions) error {
	workspace, err := o.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	export, err := workspace.Export(ctx, o.export, exportNames(a.providers)...)
	if err != nil {
		return err
	}
	export.ResolvePaths(ctx)

	if o.tenant != "" && len(export.TenantsWhere(o.selects)) == 0 {
		if err := export.Err(); err != nil {
			return err // The tenant may be behind an endpoint that did not answer.
		}
		return fmt.Errorf("%q is not a tenant of export %q; \"%s status\" lists them", o.tenant, o.export, a.name)
	}

	// The objects that were found are released even if others could not be listed.
	targets, errFind := release.Find(ctx, export, o.finalizers)
	targets = slices.DeleteFunc(targets, func(target release.Target) bool { return !o.selects(target.Tenant) })
	if err := a.releaseTargets(ctx, targets, o.dryRun); err != nil {
		return err
	}
	return errFind
}

// releaseTargets removes the targets' finalizers, and prints the outcome for each.
func (a *app) releaseTargets(ctx context.Context, targets []release.Target, dryRun bool) error {
	verb := "Would release"
	errs := make([]error, len(targets))
	if !dryRun {
		verb = "Released"
		// After Ctrl-C every target is still visited, so that each of the remaining ones gets an error.
		workqueue.ParallelizeUntil(context.WithoutCancel(ctx), concurrentReleases, len(targets), func(i int) {
			errs[i] = targets[i].Remove(ctx)
		})
	}

	released := 0
	for i, target := range targets {
		if errs[i] == nil {
			released++
			a.printf("%s %s from %s", verb, target, terminal.Summarize(target.Finalizers))
		} else if ctx.Err() == nil {
			a.printStderr("Cannot release %s: %s", target, terminal.Line(errs[i].Error()))
		}
	}
	a.printf("%s %d of %d objects", verb, released, len(targets))
	if released < len(targets) {
		return errors.New("some objects still have their finalizers; run the command again")
	}
	return nil
}
