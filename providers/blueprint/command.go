package blueprint

import "github.com/spf13/cobra"

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "blueprint",
		Short:   "Check, render and import Blueprints, without a server",
		Example: "  bindery blueprint check webapp.yaml",
	}
	cmd.AddCommand(newCheckCommand(), newRenderCommand(), newImportCommand())
	return cmd
}
