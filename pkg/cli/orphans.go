package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
)

// orphanFlags select orphans, for both subcommands.
type orphanFlags struct {
	connection connectionFlags
	namespace  string
	exports    []string
	tenants    []string

	// filter is compiled from tenants.
	filter pathfilter.TenantFilter
}

func (f *orphanFlags) addFlags(flags *pflag.FlagSet) {
	f.connection.addFlags(flags, "provider")
	addReportNamespaceFlag(flags, &f.namespace)
	flags.StringSliceVar(&f.exports, "export", nil, "select only the orphans of the exports of these `names`")
	flags.StringSliceVar(&f.tenants, "tenant", nil, "select only the orphans of tenants whose paths match these "+patternsHelp)
}

func addReportNamespaceFlag(flags *pflag.FlagSet, namespace *string) {
	flags.StringVar(namespace, "namespace", "default", "`namespace` in the provider workspace in which \"serve\" keeps its records")
}

func (f *orphanFlags) validate(flags *pflag.FlagSet) error {
	filter, err := pathfilter.ForTenants(f.tenants)
	f.filter = filter
	errs := errorList{f.connection.validate(), err}

	// An empty value usually comes from an unset shell variable, and must not select every orphan.
	hasNoPattern := strings.TrimSpace(strings.Join(f.tenants, "")) == ""
	if flags.Changed("tenant") && hasNoPattern {
		errs.addf("--tenant is empty; leave it out to select the orphans of all tenants")
	}
	if flags.Changed("export") && len(f.exports) == 0 {
		errs.addf("--export is empty; leave it out to select the orphans of all exports")
	}
	return errs.join()
}

func (f *orphanFlags) list(ctx context.Context, provider client.Reader) ([]orphan.Orphan, error) {
	orphans, err := orphan.List(ctx, provider, f.namespace)
	if err != nil {
		return nil, fmt.Errorf("reading the reports of orphans: %w", apierror.Explain(err))
	}
	return selectOrphans(orphans, f.exports, f.filter), nil
}

func (f *orphanFlags) describeNone() string {
	if len(f.exports) > 0 || len(f.tenants) > 0 {
		return "No orphan matches --export and --tenant."
	}
	return "No orphan is held."
}

// selectOrphans keeps the orphans of the given exports whose paths pass the filter. Both may be empty, for all.
func selectOrphans(orphans []orphan.Orphan, exports []string, filter pathfilter.TenantFilter) []orphan.Orphan {
	return slices.DeleteFunc(orphans, func(o orphan.Orphan) bool {
		isOfOtherExport := len(exports) > 0 && !slices.Contains(exports, o.Export)
		return isOfOtherExport || (filter != nil && !filter(o.Workspace, o.Cluster))
	})
}

func (a *app) orphansCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orphans",
		Short: "List or delete what is held in backends",
		Long: "List or delete what is held in backends.\n\n" +
			"If an object or a tenant is gone although its deletion was not seen, as after a restore of kcp, what it has\n" +
			"in a backend is an orphan. It is held until its owner comes back, or until --orphan-retention is over.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.listOrphansCommand(), a.deleteOrphansCommand())
	return cmd
}

func (a *app) listOrphansCommand() *cobra.Command {
	f := &orphanFlags{}
	var output string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the orphans, as the leader has last reported them",
		Example: a.examples("orphans list --workspace root:provider", "orphans list --tenant 'root:acme:**' -o yaml"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listOrphans(cmd.Context(), f, output) },
	}
	f.addFlags(cmd.Flags())
	cmd.Flags().StringVarP(&output, "output", "o", "table", "`format`: table, json or yaml")
	a.validators[cmd] = func() error {
		errs := errorList{f.validate(cmd.Flags())}
		if !slices.Contains(outputFormats, output) {
			errs.addf("--output %q is not table, json or yaml", output)
		}
		return errs.join()
	}
	return cmd
}

func (a *app) listOrphans(ctx context.Context, f *orphanFlags, output string) error {
	workspace, err := f.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	orphans, err := f.list(ctx, workspace)
	if err != nil {
		return err
	}

	// An Orphan has only strings, times and lists, so encoding cannot fail.
	switch {
	case output == "json":
		text, _ := json.MarshalIndent(orphans, "", "  ")
		a.printf("%s", text)
	case output == "yaml":
		text, _ := yaml.Marshal(orphans)
		a.printf("%s", strings.TrimSpace(string(text)))
	case len(orphans) == 0:
		a.printf("%s", f.describeNone())
	default:
		fmt.Fprint(a.stdout, formatOrphans(orphans))
	}
	return nil
}

func formatOrphans(orphans []orphan.Orphan) string {
	var rows [][]string
	for _, o := range orphans {
		until := o.HeldUntil.UTC().Format(time.RFC3339)
		if o.DeletionRequested {
			until = "(deletion requested)"
		}
		rows = append(rows, []string{o.ID, o.Export, o.Workspace, o.Owner(), o.Backend, o.BackendNamespace, until})
	}
	return formatTable([]string{"orphan", "export", "path", "what is gone", "backend", "backend namespace", "held until"}, rows)
}

type deleteOrphansOptions struct {
	orphanFlags
	all     bool
	dryRun  bool
	timeout time.Duration
}

func (a *app) deleteOrphansCommand() *cobra.Command {
	o := &deleteOrphansOptions{}
	cmd := &cobra.Command{
		Use:   "delete [ID...]",
		Short: "Delete orphans now, with their data",
		Long: "Delete orphans now, with their data. This cannot be undone.\n\n" +
			"The command asks the running \"serve\" to delete them, and waits for that. \"serve\" first checks once more that\n" +
			"each owner is gone. If one has come back, its children are kept.",
		Example: a.examples("orphans delete 3f9a1c07b2e4", "orphans delete --all --tenant root:acme --dry-run"),
		RunE:    func(cmd *cobra.Command, ids []string) error { return a.deleteOrphans(cmd.Context(), o, ids) },
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.all, "all", false, "delete all orphans that --export and --tenant select")
	settings.MarkCommandLineOnly(cmd.Flags().Lookup("all")) // "status" has an --all too.
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would be deleted")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long to wait for the deletion")
	a.validators[cmd] = func() error { return o.validate(cmd.Flags()) }
	return cmd
}

func (a *app) deleteOrphans(ctx context.Context, o *deleteOrphansOptions, ids []string) error {
	if o.all == (len(ids) > 0) {
		return usageError{errors.New("give either the IDs of orphans or --all")}
	}
	workspace, err := o.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	orphans, err := o.list(ctx, workspace)
	if err != nil {
		return err
	}
	if !o.all {
		if unknown := sets.New(ids...).Difference(idsOf(orphans)); unknown.Len() > 0 {
			return fmt.Errorf("there is no orphan %s; \"%s orphans list\" shows their IDs", terminal.Summarize(sets.List(unknown)), a.name)
		}
		orphans = slices.DeleteFunc(orphans, func(held orphan.Orphan) bool { return !slices.Contains(ids, held.ID) })
	}
	if len(orphans) == 0 {
		a.printf("%s", o.describeNone())
		return nil
	}

	fmt.Fprint(a.stdout, formatOrphans(orphans))
	if o.dryRun {
		a.printf("This was a dry run, so nothing was deleted.")
		return nil
	}
	for _, held := range orphans {
		held.DeletionRequested = true
		// If the report is gone, so is the orphan.
		if err := workspace.Update(ctx, held.ConfigMap(o.namespace)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("requesting the deletion of %s: %w", held.ID, apierror.Explain(err))
		}
	}
	if err := o.waitUntilGone(ctx, workspace, idsOf(orphans)); err != nil {
		return err
	}
	a.printf("These orphans have been deleted with their data, unless their owner has come back.")
	return nil
}

func (o *deleteOrphansOptions) waitUntilGone(ctx context.Context, provider client.Reader, ids sets.Set[string]) error {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	remaining := ids
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		orphans, err := o.list(ctx, provider)
		if err != nil {
			return err
		}
		remaining = ids.Intersection(idsOf(orphans))
		if remaining.Len() > 0 {
			return errors.New("some are still held")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the deletion is requested, but has not been carried out for %s; "+
			"the request stays, so check that \"serve\" is running, and that \"status\" shows the backend as up", terminal.Summarize(sets.List(remaining)))
	}
	return nil
}

func idsOf(orphans []orphan.Orphan) sets.Set[string] {
	ids := sets.New[string]()
	for _, held := range orphans {
		ids.Insert(held.ID)
	}
	return ids
}
