package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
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
	filter func(path string) bool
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

	filter, err := pathfilter.Compile(o.tenants)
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

func formatReport(report survey.Report, output string) string {
	// A Report has only strings, numbers and lists, so encoding cannot fail.
	switch output {
	case "json":
		text, _ := json.MarshalIndent(report, "", "  ")
		return string(text) + "\n"
	case "yaml":
		text, _ := yaml.Marshal(report)
		return string(text)
	}
	if len(report.Orphans) > 0 {
		return formatTables(report) + "\n" + formatOrphans(report.Orphans)
	}
	return formatTables(report)
}

// formatTables returns a table of endpoints, and a table of tenants.
func formatTables(report survey.Report) string {
	if len(report.Exports) == 0 {
		return fmt.Sprintf("There is no export in %s.\n", report.Workspace)
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }

	row("EXPORT", "ENDPOINT", "TENANTS", "STATE")
	for _, export := range report.Exports {
		if len(export.Endpoints) == 0 {
			row(export.Name, "-", "0", cmp.Or(export.Error, "Idle"))
		}
		for _, endpoint := range export.Endpoints {
			row(export.Name, endpoint.URL, strconv.Itoa(endpoint.Tenants), cmp.Or(endpoint.Error, "OK"))
		}
	}

	row()
	row("EXPORT", "PATH", "CLUSTER", "ENDPOINT", "BINDING", "CLAIMS NOT ACCEPTED", "OBJECTS", "NOT READY")
	for _, export := range report.Exports {
		for _, tenant := range export.Tenants {
			row(
				export.Name,
				cmp.Or(tenant.Path, "(unknown)"),
				tenant.Cluster,
				kcpapi.HostOf(tenant.Endpoint),
				string(tenant.Binding),
				cmp.Or(strings.Join(tenant.ClaimsNotAccepted, ","), "-"),
				strconv.Itoa(tenant.Objects),
				strconv.Itoa(tenant.NotReady),
			)
		}
	}
	_ = table.Flush() // It writes to memory.
	return out.String()
}
