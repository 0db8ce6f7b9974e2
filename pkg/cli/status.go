package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// minWatchInterval is the shortest pause between two reports of "status --watch".
const minWatchInterval = 2 * time.Second

var outputFormats = []string{"table", "json", "yaml"}

type statusOptions struct {
	connection connectionFlags
	namespace  string
	exports    []string
	tenants    []string
	output     string
	watch      bool

	// filter is compiled from tenants.
	filter pathfilter.TenantFilter
}

func (a *app) statusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List exports, their endpoints and their tenants",
		Long: "List exports, their endpoints and their tenants.\n\n" +
			"It needs no more RBAC than \"serve\". It exits with 1 if some part could not be read.",
		Example: a.examples(
			"status --workspace root:provider",
			"status --export widgets --tenant 'root:acme:**' --watch",
			"status -o json",
		),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context(), o) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	addReportNamespaceFlag(flags, &o.namespace)
	flags.StringSliceVar(&o.exports, "export", nil, "show only the exports of these `names` (default: all)")
	flags.StringSliceVar(&o.tenants, "tenant", nil, "show only tenants whose paths match these "+patternsHelp)
	flags.StringVarP(&o.output, "output", "o", "table", "`format`: table, json or yaml")
	flags.BoolVarP(&o.watch, "watch", "w", false, "print again after each change, until Ctrl-C")
	a.validators[cmd] = o.validate
	return cmd
}

func (o *statusOptions) validate() error {
	errs := errorList{o.connection.validate()}

	filter, err := pathfilter.ForTenants(o.tenants)
	errs.add(err)
	o.filter = filter

	if !slices.Contains(outputFormats, o.output) {
		errs.addf("--output %q is not table, json or yaml", o.output)
	}
	return errs.join()
}

func (a *app) status(ctx context.Context, o *statusOptions) error {
	workspace, err := o.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	if o.watch {
		return a.watchStatus(ctx, workspace, o)
	}

	report, err := a.report(ctx, workspace, o)
	if err != nil {
		return err
	}
	fmt.Fprint(a.stdout, formatReport(report, o.output))

	for _, export := range report.Exports {
		if export.Error != "" {
			return fmt.Errorf("export %q: %s; \"%s doctor\" may say more", export.Name, export.Error, a.name)
		}
	}
	return nil
}

func (a *app) report(ctx context.Context, workspace *survey.Workspace, o *statusOptions) (survey.Report, error) {
	report, err := workspace.Report(ctx, o.exports, exportNames(a.providers), o.filter)
	if err != nil {
		return report, err
	}
	orphans, err := orphan.List(ctx, workspace, o.namespace)
	// A service without backends has no orphans, and its credentials need not be allowed to list them.
	if err != nil && !apierrors.IsForbidden(err) {
		return report, fmt.Errorf("reading the reports of orphans: %w", err)
	}
	report.Orphans = selectOrphans(orphans, o.exports, o.filter)
	report.Backends, err = backendreport.List(ctx, workspace, o.namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return report, fmt.Errorf("reading the reports of backends: %w", err)
	}
	for _, p := range a.providers {
		for _, kind := range p.StatusKinds {
			offers, err := workspace.Offers(ctx, kind)
			if err != nil {
				return report, fmt.Errorf("reading the %s objects: %w", kind.Kind, err)
			}
			report.Offers = append(report.Offers, offers...)
		}
	}
	return report, nil
}

// watchStatus polls until ctx ends, and prints the report, or the error, whenever it changes. Only an
// error in the first report ends the command.
func (a *app) watchStatus(ctx context.Context, workspace *survey.Workspace, o *statusOptions) error {
	var printed string
	for first := true; ; first = false {
		start := time.Now()
		report, err := a.report(ctx, workspace, o)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && first {
			return err
		}

		if err != nil {
			if err.Error() != printed {
				a.printError(err)
			}
			printed = err.Error()
		} else {
			text := formatReport(report, o.output)
			if text != printed {
				fmt.Fprint(a.stdout, watchSeparator(o.output), text)
			}
			printed = text
		}

		// The longer a report takes, the longer the pause, so that watching does not load a large installation.
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(minWatchInterval, 4*time.Since(start))):
		}
	}
}

// watchSeparator returns what is printed before each report of a watch.
func watchSeparator(output string) string {
	switch output {
	case "yaml":
		return "---\n"
	case "table":
		return "\n" + time.Now().Format(time.DateTime) + "\n"
	default:
		return ""
	}
}
