package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
)

// completionTimeout keeps a server that does not answer from freezing the user's shell.
const completionTimeout = 3 * time.Second

// addCompletions registers shell completion for the values of the flags of root's commands.
func (a *app) addCompletions(root *cobra.Command) {
	completions := map[string]cobra.CompletionFunc{
		"providers":  completeWith(providerNames(a.providers)...),
		"output":     completeWith(outputFormats...),
		"log-format": completeWith("text", "json"),
		"log-level":  completeWith("debug", "info", "warn", "error"),
		"export":     a.completeExports,
	}
	for _, cmd := range root.Commands() {
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		for flag, complete := range completions {
			if _, hasOwn := cmd.GetFlagCompletionFunc(flag); !hasOwn && cmd.Flags().Lookup(flag) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
			}
		}
	}
}

func completeWith(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// completeExports offers the exports in the workspace, or the program's own if it cannot connect.
func (a *app) completeExports(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()

	// Completion has nowhere to print errors, so all of them are ignored.
	flags := cmd.Flags()
	settings.Fill(flags, nil)
	var connection connectionFlags
	connection.kubeconfig, _ = flags.GetString("kubeconfig")
	connection.workspace, _ = flags.GetString("workspace")

	names := exportNames(a.providers)
	if workspace, err := connection.openSurvey(ctx); err == nil {
		names, _ = workspace.ExportNames(ctx, names)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
