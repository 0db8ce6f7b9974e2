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
	objects    bool
	all        bool
	reasons    []string

	// filter is compiled from tenants.
	filter pathfilter.TenantFilter
}

func (a *app) statusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List exports and their tenants, or the objects that are not ready",
		Long: "List exports, their endpoints and their tenants. With --objects, list the objects that are not ready, and why.\n\n" +
			"It needs no more RBAC than \"serve\". It exits with 1 if some part could not be read.",
		Example: a.examples(
			"status --workspace root:provider",
			"status --export widgets --tenant 'root:acme:**' --watch",
			"status --objects --reason ReconcileFailed",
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
	flags.BoolVar(&o.objects, "objects", false, "list the tenants' objects that are not ready")
	flags.BoolVar(&o.all, "all", false, "with --objects, list those that are ready too")
	flags.StringSliceVar(&o.reasons, "reason", nil, "with --objects, list only those with these `reasons`")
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
	if len(o.reasons) > 0 && !o.objects {
		errs.addf("--reason needs --objects")
	}
	return errs.join()
}

func (a *app) status(ctx context.Context, o *statusOptions) error {
	workspace, err := a.openWithTypes(ctx, &o.connection)
	if err != nil {
		return err
	}
	take := func(ctx context.Context) (snapshot, error) { return a.tenantsSnapshot(ctx, workspace, o) }
	if o.objects {
		take = func(ctx context.Context) (snapshot, error) { return a.objectsSnapshot(ctx, workspace, o) }
	}
	if o.watch {
		return a.watchStatus(ctx, take, o.output)
	}

	taken, err := take(ctx)
	if err != nil {
		return err
	}
	fmt.Fprint(a.stdout, taken.text)
	if taken.incomplete != nil {
		return fmt.Errorf("%w; \"%s doctor\" may say more", taken.incomplete, a.name)
	}
	return nil
}

// A snapshot is one output of "status".
type snapshot struct {
	text string
	// content changes only if something else than an age has.
	content string
	// incomplete says why text may lack something.
	incomplete error
}

func (a *app) tenantsSnapshot(ctx context.Context, workspace *survey.Workspace, o *statusOptions) (snapshot, error) {
	report, err := a.report(ctx, workspace, o)
	if err != nil {
		return snapshot{}, err
	}
	text := formatReport(report, o.output)
	taken := snapshot{text: text, content: text}
	if i := slices.IndexFunc(report.Exports, func(e survey.ExportReport) bool { return e.Error != "" }); i >= 0 {
		taken.incomplete = fmt.Errorf("export %q: %s", report.Exports[i].Name, report.Exports[i].Error)
	}
	return taken, nil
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
func (a *app) watchStatus(ctx context.Context, take func(context.Context) (snapshot, error), output string) error {
	var printed string
	for first := true; ; first = false {
		start := time.Now()
		taken, err := take(ctx)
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
		} else if taken.content != printed {
			fmt.Fprint(a.stdout, watchSeparator(output), taken.text)
			printed = taken.content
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
