package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// watchPeriod is the shortest pause between two looks. A large fleet gets a longer one.
const watchPeriod = 2 * time.Second

var outputs = []string{"table", "json", "yaml"}

type statusOptions struct {
	connection
	exports, paths []string
	output         string
	watch          bool

	filter func(path string) bool
}

func (a *app) statusCommand() *cobra.Command {
	o := &statusOptions{}
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "List exports, their endpoints and their tenants",
		Long:    "List exports, their endpoints and their tenants.\n\nIt needs only the rights of \"serve\". It exits with 1 if some part could not be read.",
		Example: a.examples("status --workspace root:provider", "status --export widgets --tenant 'root:acme:**' --watch", "status -o json"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	o.addFlags(flags, "provider")
	flags.StringSliceVar(&o.exports, "export", nil, "show only the exports of these `names` (default: all)")
	flags.StringSliceVar(&o.paths, "tenant", nil, "show only tenants whose paths match these `patterns`: * is part of a name, ** any names, and a leading ! excludes")
	flags.StringVarP(&o.output, "output", "o", "table", "`format`: table, json or yaml")
	flags.BoolVarP(&o.watch, "watch", "w", false, "print again after each change, until Ctrl-C")
	a.checks[cmd] = func() (err error) {
		o.filter, err = pathfilter.Compile(o.paths)
		found := mistakes{o.check(), err}
		found.addIf(!slices.Contains(outputs, o.output), "--output %q is not table, json or yaml", o.output)
		return errors.Join(found...)
	}
	return cmd
}

func (a *app) status(ctx context.Context, o *statusOptions) error {
	provider, err := o.survey(ctx)
	if err != nil {
		return err
	}
	for last, first := "", true; ; first = false {
		began := time.Now()
		report, err := provider.Report(ctx, o.exports, exportNames(a.providers), o.filter)
		if o.watch && ctx.Err() != nil {
			return nil
		}
		text := fmt.Sprintln(err)
		if err == nil {
			text = render(report, o.output)
		}
		switch {
		case err != nil && first:
			return err
		case text == last:
		case err != nil:
			a.notef("%s: %v", a.name, err)
		default:
			if o.watch {
				fmt.Fprint(a.stdout, map[string]string{"yaml": "---\n", "table": "\n" + time.Now().Format(time.DateTime) + "\n"}[o.output])
			}
			fmt.Fprint(a.stdout, text)
		}
		if last = text; !o.watch {
			return incomplete(report, a.name)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(watchPeriod, 4*time.Since(began))):
		}
	}
}

func incomplete(report survey.Report, command string) error {
	for _, export := range report.Exports {
		if export.Error != "" {
			return fmt.Errorf("export %q: %s; \"%s doctor\" may say more", export.Name, export.Error, command)
		}
	}
	return nil
}

func render(report survey.Report, output string) string {
	var text []byte
	switch output { // A Report holds nothing that cannot be encoded.
	case "json":
		text, _ = json.MarshalIndent(report, "", "  ")
		return string(text) + "\n"
	case "yaml":
		text, _ = yaml.Marshal(report)
		return string(text)
	}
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
		for _, e := range export.Endpoints {
			row(export.Name, e.URL, strconv.Itoa(e.Tenants), cmp.Or(e.Error, "OK"))
		}
	}
	row()
	row("EXPORT", "PATH", "CLUSTER", "ENDPOINT", "BINDING", "CLAIMS NOT ACCEPTED", "OBJECTS", "NOT READY")
	for _, export := range report.Exports {
		for _, t := range export.Tenants {
			row(export.Name, cmp.Or(t.Path, "(unknown)"), t.Cluster, kcpapi.HostOf(t.Endpoint), string(t.Binding),
				cmp.Or(strings.Join(t.ClaimsNotAccepted, ","), "-"), strconv.Itoa(t.Objects), strconv.Itoa(t.NotReady))
		}
	}
	_ = table.Flush() // It writes to memory.
	return out.String()
}
