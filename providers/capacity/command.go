package capacity

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/inventory"
)

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "capacity",
		Short: "Check an inventory file, without a server",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "check FILE",
		Short: `Read an inventory file as "serve" would, and count its instances`,
		Long: `Read an inventory file as "serve" would, and count its instances.
It does not check that the file's Offerings exist, since that needs a server.`,
		Example: "  bindery capacity check inventory.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printInventory(cmd.OutOrStdout(), args[0])
		},
	})
	return cmd
}

// printInventory prints how many instances an inventory file has of each offering.
func printInventory(out io.Writer, file string) error {
	entries, err := inventory.Read(file)
	if err != nil {
		return err
	}

	total := map[string]int{}
	draining := map[string]int{}
	for _, e := range entries {
		total[e.Offering]++
		if e.Draining {
			draining[e.Offering]++
		}
	}

	for _, offering := range slices.Sorted(maps.Keys(total)) {
		fmt.Fprintf(out, "%s: %d, of which %d draining\n", offering, total[offering], draining[offering])
	}
	_, err = fmt.Fprintf(out, "In all: %d\n", len(entries))
	return err
}
