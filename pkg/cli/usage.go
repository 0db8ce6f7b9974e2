package cli

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

type usageOptions struct {
	connection connectionFlags
	namespace  string
	exports    []string
	tenants    []string
	output     string

	// filter is compiled from tenants.
	filter pathfilter.TenantFilter
}

// A usageKey is what "usage" counts by. Scripts read its JSON, so keys may only be added.
type usageKey struct {
	Tenant  string `json:"tenant"`
	Cluster string `json:"cluster"`
	Export  string `json:"export"`
	Kind    string `json:"kind"`
	Version string `json:"version"`
	Backend string `json:"backend"`
}

type usageRow struct {
	usageKey
	// Instances are within the tenant's limit for the kind, and Waiting are past it.
	Instances int  `json:"instances"`
	Waiting   int  `json:"waiting"`
	Limit     *int `json:"limit"`
}

var usageFormats = []string{"table", "json", "csv"}

var usageColumns = []string{"tenant", "cluster", "export", "kind", "version", "backend", "instances", "waiting", "limit"}

func (a *app) usageCommand() *cobra.Command {
	o := &usageOptions{}
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Count the instances of each tenant, by export, version and backend",
		Long: "Count the instances of each tenant, by export, version and backend.\n\n" +
			"It prints nothing, and exits with 1, if some shard cannot be read.",
		Example: a.examples("usage --workspace root:provider", "usage --export webapps -o csv > usage.csv"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.usage(cmd.Context(), o) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	addReportNamespaceFlag(flags, &o.namespace)
	flags.StringSliceVar(&o.exports, "export", nil, "count only in the exports of these `names` (default: all)")
	flags.StringSliceVar(&o.tenants, "tenant", nil, "count only for tenants whose paths match these "+patternsHelp)
	flags.StringVarP(&o.output, "output", "o", "table", "`format`: table, json or csv")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", completeWith(usageFormats...)))
	a.validators[cmd] = o.validate
	return cmd
}

func (o *usageOptions) validate() (err error) {
	o.filter, err = pathfilter.ForTenants(o.tenants)
	errs := errorList{o.connection.validate(), err}
	if !slices.Contains(usageFormats, o.output) {
		errs.addf("--output %q is not table, json or csv", o.output)
	}
	return errs.join()
}

func (a *app) usage(ctx context.Context, o *usageOptions) error {
	workspace, err := a.openWithTypes(ctx, &o.connection)
	if err != nil {
		return err
	}
	reader, err := a.newObjectReader(ctx, workspace, o.namespace, "")
	if err != nil {
		return err
	}

	rows := map[usageKey]usageRow{}
	err = reader.each(ctx, o.exports, exportNames(a.providers), o.filter, func(export string, obj survey.Object, _ survey.Readiness) {
		details := reader.detailsOf(export, obj)
		key := usageKey{
			Tenant:  obj.Tenant.String(),
			Cluster: terminal.Line(obj.Tenant.Cluster.String()),
			Export:  export,
			Kind:    obj.GetKind(),
			Version: terminal.Line(details.Version),
			Backend: terminal.Line(details.Backend),
		}
		row := rows[key]
		row.usageKey = key
		limit, hasLimit := reader.limitOf(export, obj)
		if hasLimit {
			row.Limit = &limit.Limit
		}
		if hasLimit && !limit.Admits(obj.GetUID()) {
			row.Waiting++
		} else {
			row.Instances++
		}
		rows[key] = row
	})
	if err != nil {
		return err // Partial counts could pass for whole ones in a bill.
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b usageRow) int { return slices.Compare(a.cells(), b.cells()) })
	fmt.Fprint(a.stdout, formatUsage(sorted, o.output))
	return nil
}

func (r usageRow) cells() []string {
	limit := ""
	if r.Limit != nil {
		limit = strconv.Itoa(*r.Limit)
	}
	return []string{r.Tenant, r.Cluster, r.Export, r.Kind, r.Version, r.Backend, strconv.Itoa(r.Instances), strconv.Itoa(r.Waiting), limit}
}

func formatUsage(rows []usageRow, output string) string {
	var cells [][]string
	for _, row := range rows {
		cells = append(cells, row.cells())
	}
	switch {
	case output == "json":
		text, _ := json.MarshalIndent(append([]usageRow{}, rows...), "", "  ") // Strings and numbers always encode.
		return string(text) + "\n"
	case output == "csv":
		return formatCSV(usageColumns, cells)
	case len(rows) == 0:
		return "No tenant has an instance.\n"
	default:
		return formatTable(usageColumns, cells)
	}
}

// formulaStart matches where a spreadsheet would take a text for a formula. One that splits at semicolons ignores the
// quotes around a cell that does not begin with them, so a formula can also start after a separator.
var formulaStart = regexp.MustCompile(`(^|[,;])([\s"]*[=+@\-＝＋＠－])`)

func formatCSV(columns []string, rows [][]string) string {
	var out strings.Builder
	writer := csv.NewWriter(&out)
	for _, row := range rows {
		for i := range row {
			row[i] = formulaStart.ReplaceAllString(row[i], "$1'$2")
		}
	}
	_ = writer.WriteAll(append([][]string{columns}, rows...)) // It writes to memory.
	return out.String()
}
