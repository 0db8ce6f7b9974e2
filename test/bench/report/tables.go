package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bindery-kcp/bindery/test/bench/subject"
)

// Tables returns one Markdown table for each workload and kind of fleet, with medians and their ratios to the baseline's.
func (rs Results) Tables() string {
	var text strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | ")) }
	for i, r := range rs {
		if i == 0 || r.Write != rs[i-1].Write || r.Simulated != rs[i-1].Simulated {
			fmt.Fprintf(&text, "\n### %s\n\n", r.Title())
			headings := []string{"Tenants", "Subject", "Runs"}
			for _, f := range figures {
				headings = append(headings, f.heading())
			}
			row(headings...)
			row(slices.Repeat([]string{"---"}, len(headings))...)
		}
		row(append([]string{number(float64(r.Tenants)), labels[r.Subject], fmt.Sprint(len(r.Runs))}, rs.cells(r)...)...)
	}
	for i, r := range slices.DeleteFunc(slices.Clone(rs), func(r Result) bool { return len(r.Failover.Crash) == 0 }) {
		if i == 0 {
			text.WriteString("\n### Failover and status, real kcp\n\n")
			row("Tenants", "Runs", "Clean stop, median, s", "Worst", "Crash, median, s", "Worst", "Status, median, s", "Worst")
			row(slices.Repeat([]string{"---"}, 8)...)
		}
		clean, crash := r.Failover.Clean, r.Failover.Crash
		row(number(float64(r.Tenants)), fmt.Sprint(len(clean)), number(median(clean)), number(slices.Max(clean)), number(median(crash)), number(slices.Max(crash)),
			number(median(r.Status)), number(slices.Max(r.Status)))
	}
	return text.String()
}

// Title names the workload and the kind of fleet.
func (s Scene) Title() string {
	return map[bool]string{false: "Reading", true: "Writing"}[s.Write] + map[bool]string{false: ", real kcp", true: ", simulated"}[s.Simulated]
}

func (rs Results) cells(r Result) []string {
	cells := make([]string, len(figures))
	if limit := r.Stopped(); limit != "" {
		cells[0] = "stopped: " + limit
		return cells
	}
	baseline := slices.IndexFunc(rs, func(other Result) bool {
		return other.Scene == r.Scene && other.Subject == subject.BaselineOf(r.Subject) && other.Stopped() == ""
	})
	for i, f := range figures {
		if cells[i] = number(f.median(r)); f.ratio && baseline >= 0 {
			cells[i] += fmt.Sprintf(" (%.2f×)", f.median(r)/f.median(rs[baseline]))
		}
	}
	return cells
}

// number gives three significant digits, and separates thousands.
func number(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.3g", value)
	}
	digits := fmt.Sprintf("%.0f", value)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
