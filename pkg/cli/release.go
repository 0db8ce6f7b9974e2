package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/release"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

type releaseOptions struct {
	connection connectionFlags
	export     string
	tenant     string
	finalizers []string
	dryRun     bool

	dropConversion bool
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
	flags.BoolVar(&o.dropConversion, "drop-conversion", false,
		"first replace each schema that has a conversion webhook with one that neither converts nor validates")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the objects, and write nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("export"))
	a.validators[cmd] = func() error { return o.validate(flags) }
	return cmd
}

func (o *releaseOptions) validate(flags *pflag.FlagSet) error {
	errs := errorList{o.connection.validate()}
	// An empty value usually comes from an unset shell variable, and must not release every tenant.
	if flags.Changed("tenant") && trimRootColon(o.tenant) == "" {
		errs.addf("--tenant is empty; leave it out to release all tenants")
	}
	if o.dropConversion && o.tenant != "" {
		errs.addf("--drop-conversion affects all tenants, so it cannot be combined with --tenant")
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

// openExport connects to the provider workspace, and reads an export with the paths of its tenants.
func (a *app) openExport(ctx context.Context, c *connectionFlags, name string) (*survey.Workspace, *survey.Export, error) {
	workspace, err := c.openSurvey(ctx)
	if err != nil {
		return nil, nil, err
	}
	export, err := workspace.Export(ctx, name, exportNames(a.providers)...)
	if err != nil {
		return nil, nil, err
	}
	export.ResolvePaths(ctx)
	return workspace, export, nil
}

func (a *app) release(ctx context.Context, o *releaseOptions) error {
	workspace, export, err := a.openExport(ctx, &o.connection, o.export)
	if err != nil {
		return err
	}

	if o.tenant != "" && len(export.TenantsWhere(o.selects)) == 0 {
		if err := export.Err(); err != nil {
			return err // The tenant may be behind an endpoint that did not answer.
		}
		return fmt.Errorf("%q is not a tenant of export %q; \"%s status\" lists them", o.tenant, o.export, a.name)
	}

	if o.dropConversion {
		if err := a.dropConversion(ctx, workspace, export, o.dryRun); err != nil {
			return err
		}
	}
	a.warnOfRemovedResources(export)

	// The objects that were found are released even if others could not be listed.
	errTenants := export.ConfirmTenants(ctx)
	targets, errFind := release.Find(ctx, export, o.finalizers)
	targets = slices.DeleteFunc(targets, func(target release.Target) bool { return !o.selects(target.Tenant) })

	errs := make([]error, len(targets))
	if !o.dryRun {
		errs = a.removeFinalizers(ctx, workspace, targets)
	}
	errRelease := a.printReleased(ctx, targets, errs, o.dryRun)

	err = cmp.Or(errRelease, errFind, errTenants)
	if err == nil && !o.dropConversion {
		a.warnOfConversion(ctx, workspace, export)
	}
	if release.NeedsConversion(errFind) || slices.ContainsFunc(errs, release.NeedsConversion) {
		return fmt.Errorf("%w; kcp needs the service's conversion webhook, so start the service and run "+
			"\"%s migrate --export %s\" first, or pass --drop-conversion", err, a.name, o.export)
	}
	return err
}

// warnOfRemovedResources names the resources that tenants still have, and that the export no longer reaches.
func (a *app) warnOfRemovedResources(export *survey.Export) {
	if removed := release.RemovedResources(export); len(removed) > 0 {
		a.printStderr("Warning: cannot check %s, which the export no longer has; if finalizers are left there, "+
			"publish the CRD again and repeat this command", terminal.Summarize(removed))
	}
}

// warnOfConversion names the resources that still have a conversion webhook. While that is down, kcp's cache of an old
// version can miss deletions, and kcp does not let a tenant unbind until it has seen every version empty.
func (a *app) warnOfConversion(ctx context.Context, workspace *survey.Workspace, export *survey.Export) {
	schemas, _ := release.SchemasWithWebhook(ctx, workspace, export) // Credentials that only serve may not read schemas.
	for _, schema := range schemas {
		a.printStderr("Warning: %s has a conversion webhook, and while that is down, an unbind can hang; "+
			"if the service is gone for good, run the command again with --drop-conversion", kcpapi.ResourceOfSchema(schema.Name))
	}
}

func (a *app) dropConversion(ctx context.Context, workspace *survey.Workspace, export *survey.Export, dryRun bool) error {
	schemas, err := release.SchemasWithWebhook(ctx, workspace, export)
	if err != nil {
		return err
	}
	verb := "Would drop"
	if !dryRun {
		verb = "Dropped"
		if err := release.DropConversion(ctx, workspace, export.Name, schemas); err != nil {
			return err
		}
	}
	for _, schema := range schemas {
		a.printf("%s the conversion webhook of %s", verb, kcpapi.ResourceOfSchema(schema.Name))
	}
	return nil
}

// removeFinalizers removes the targets' finalizers, although the service's admission webhooks do not answer.
// It returns the error of each target.
func (a *app) removeFinalizers(ctx context.Context, workspace *survey.Workspace, targets []release.Target) []error {
	errs := release.RemoveAll(ctx, targets)
	if !slices.ContainsFunc(errs, release.NeedsWebhook) {
		return errs
	}

	names, err := release.ExemptFinalizers(ctx, workspace, targets)
	if err != nil {
		a.printStderr("Warning: cannot make the admission webhooks skip changes of finalizers: %v", err)
		return errs
	}
	if len(names) == 0 {
		return errs // Nothing has changed that would help.
	}
	a.printf("These admission webhooks now skip changes of finalizers: %s", terminal.Summarize(names))
	release.RetryAfterExemption(ctx, targets, errs)
	return errs
}

// printReleased prints the outcome for each target, given its error.
func (a *app) printReleased(ctx context.Context, targets []release.Target, errs []error, dryRun bool) error {
	verb := "Released"
	if dryRun {
		verb = "Would release"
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
