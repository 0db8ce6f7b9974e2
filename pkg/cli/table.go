package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// formatTable aligns rows below their column names. It escapes control characters, and shows an empty cell as a dash.
func formatTable(columns []string, rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(columns, "\t")))
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, cmp.Or(terminal.Line(cell), "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // It writes to memory.
	return out.String()
}
