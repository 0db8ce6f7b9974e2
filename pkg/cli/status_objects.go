package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// An objectsReport is the output of "status --objects". Scripts read its JSON, so keys may only be added.
type objectsReport struct {
	// Total and NotReady count the objects of the selected exports and tenants, whether they are listed or not.
	Total    int `json:"total"`
	NotReady int `json:"notReady"`
	// Reasons counts those that are not ready, with the commonest first.
	Reasons []reasonCount `json:"reasons"`
	Objects []objectRow   `json:"objects"`
	// Error is set if the report is incomplete.
	Error string `json:"error,omitempty"`
}

type reasonCount struct {
	Reason  string `json:"reason"`
	Objects int    `json:"objects"`
}

type objectRow struct {
	Tenant    string    `json:"tenant"`
	Cluster   string    `json:"cluster"`
	Export    string    `json:"export"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	Ready     bool      `json:"ready"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message,omitempty"`
	Reference string    `json:"reference,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	Version   string    `json:"version,omitempty"`
	Health    string    `json:"health,omitempty"`
	Backend   string    `json:"backend,omitempty"`
}

func (a *app) objectsSnapshot(ctx context.Context, workspace *survey.Workspace, o *statusOptions) (snapshot, error) {
	reader, err := a.newObjectReader(ctx, workspace, o.namespace, "")
	if err != nil {
		return snapshot{}, err
	}
	// The lists are not nil, so that JSON has [] and not null.
	report := objectsReport{Reasons: []reasonCount{}, Objects: []objectRow{}}
	byReason := map[string]int{}
	err = reader.each(ctx, o.exports, exportNames(a.providers), o.filter, func(export string, obj survey.Object, readiness survey.Readiness) {
		report.Total++
		if !readiness.IsReady {
			report.NotReady++
			byReason[readiness.Reason]++
		}
		if o.selects(readiness) {
			report.Objects = append(report.Objects, reader.rowOf(export, obj, readiness))
		}
	})
	if err != nil {
		report.Error = terminal.Line(err.Error())
	}

	for reason, count := range byReason {
		report.Reasons = append(report.Reasons, reasonCount{Reason: reason, Objects: count})
	}
	slices.SortFunc(report.Reasons, func(a, b reasonCount) int { return cmp.Or(b.Objects-a.Objects, cmp.Compare(a.Reason, b.Reason)) })
	slices.SortFunc(report.Objects, func(a, b objectRow) int { return slices.Compare(a.sortKey(), b.sortKey()) })

	taken := snapshot{content: encode(report, "json"), incomplete: err}
	if o.output == "table" {
		taken.text = formatObjects(report, time.Now())
	} else {
		taken.text = encode(report, o.output)
	}
	return taken, nil
}

// selects reports whether --all and --reason select an object.
func (o *statusOptions) selects(readiness survey.Readiness) bool {
	if len(o.reasons) == 0 {
		return o.all || !readiness.IsReady
	}
	return slices.ContainsFunc(o.reasons, func(reason string) bool { return strings.EqualFold(reason, readiness.Reason) })
}

func (r *objectReader) rowOf(export string, obj survey.Object, readiness survey.Readiness) objectRow {
	details := r.detailsOf(export, obj)
	return objectRow{
		Tenant:    obj.Tenant.String(),
		Cluster:   obj.Tenant.Cluster.String(),
		Export:    export,
		Kind:      obj.GetKind(),
		Namespace: obj.GetNamespace(),
		Name:      obj.GetName(),
		Ready:     readiness.IsReady,
		Reason:    readiness.Reason,
		Message:   readiness.Message,
		Reference: readiness.Reference,
		CreatedAt: obj.GetCreationTimestamp().UTC(),
		Version:   terminal.Line(details.Version),
		Health:    terminal.Line(details.Health),
		Backend:   terminal.Line(details.Backend),
	}
}

func (r objectRow) sortKey() []string {
	return []string{r.Tenant, r.Cluster, r.Export, r.Kind, r.Namespace, r.Name}
}

func formatObjects(report objectsReport, now time.Time) string {
	var out strings.Builder
	if len(report.Objects) > 0 {
		fmt.Fprintln(&out, formatObjectRows(report.Objects, now))
	}
	if len(report.Reasons) > 0 {
		var rows [][]string
		for _, count := range report.Reasons {
			rows = append(rows, []string{count.Reason, strconv.Itoa(count.Objects)})
		}
		fmt.Fprintln(&out, formatTable([]string{"reason", "objects"}, rows))
	}

	fmt.Fprintf(&out, "Not ready: %d of %d objects.", report.NotReady, report.Total)
	if report.Error != "" {
		fmt.Fprint(&out, " The list is incomplete, because something could not be read.")
	} else if report.Total == 0 {
		fmt.Fprint(&out, " Either no tenant matches, or none has an object.")
	} else if len(report.Objects) == 0 && report.NotReady == 0 && report.Total > 0 {
		fmt.Fprint(&out, " --all lists those that are ready.")
	}
	return out.String() + "\n"
}

func formatObjectRows(objects []objectRow, now time.Time) string {
	hasDetails := slices.ContainsFunc(objects, func(r objectRow) bool { return r.Version+r.Health+r.Backend != "" })
	columns := []string{"tenant", "kind", "name", "ready", "reason", "age"}
	if hasDetails {
		columns = append(columns, "version", "health", "backend")
	}

	var rows [][]string
	for _, r := range objects {
		age := duration.HumanDuration(now.Sub(r.CreatedAt))
		row := []string{r.Tenant, r.Kind, path.Join(r.Namespace, r.Name), strconv.FormatBool(r.Ready), r.Reason, age}
		if hasDetails {
			// A tenant's long text must not push the other rows' columns apart.
			row = append(row, fmt.Sprintf("%.32s", r.Version), fmt.Sprintf("%.32s", r.Health), fmt.Sprintf("%.63s", r.Backend))
		}
		rows = append(rows, append(row, r.Reference, fmt.Sprintf("%.200s", r.Message)))
	}
	return formatTable(append(columns, "reference", "message"), rows)
}
