package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
)

func formatReport(report survey.Report, output string) string {
	if output != "table" {
		return encode(report, output)
	}
	text := formatTables(report)
	if pauses := formatPauses(report); pauses != "" {
		text += "\n" + pauses
	}
	if len(report.Offers) > 0 {
		text += "\n" + formatOffers(report.Offers)
	}
	if len(report.Backends) > 0 {
		text += "\n" + formatBackends(report.Backends)
	}
	if len(report.Orphans) > 0 {
		text += "\n" + formatOrphans(report.Orphans)
	}
	return text
}

// encode returns JSON or YAML. A report has only strings, numbers, times and lists, so that cannot fail.
func encode[Report survey.Report | objectsReport](report Report, output string) string {
	if output == "yaml" {
		text, _ := yaml.Marshal(report)
		return string(text)
	}
	text, _ := json.MarshalIndent(report, "", "  ")
	return string(text) + "\n"
}

// formatPauses returns "" if nothing is paused.
func formatPauses(report survey.Report) string {
	var rows [][]string
	for _, export := range report.Exports {
		for _, pause := range export.Pauses {
			rows = append(rows, []string{export.Name, pause.Subject(), pause.Since.Format(time.RFC3339), pause.Note})
		}
	}
	if len(rows) == 0 {
		return ""
	}
	return formatTable([]string{"export", "paused", "since", "note"}, rows)
}

func formatOffers(offers []survey.Offer) string {
	var rows [][]string
	for _, offer := range offers {
		state := "Ready"
		if !offer.Ready {
			state = fmt.Sprintf("%s: %.200s", cmp.Or(offer.Reason, "NoStatus"), offer.Message)
		}
		rows = append(rows, []string{offer.Kind, offer.Name, state})
	}
	return formatTable([]string{"kind", "name", "state"}, rows)
}

func formatBackends(backends []backendreport.Report) string {
	var rows [][]string
	for _, b := range backends {
		state := "Up"
		if b.Error != "" {
			state = "Down: " + b.Error
		}
		if b.Cordoned {
			state = "Cordoned, " + state
		}
		rows = append(rows, []string{b.Name, b.Labels, b.Since.Format(time.RFC3339), b.CheckedAt.Format(time.RFC3339), state})
	}
	return formatTable([]string{"backend", "labels", "since", "last report", "state"}, rows)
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
