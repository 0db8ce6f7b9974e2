package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
)

// completionTimeout keeps a server that does not answer from freezing the shell.
const completionTimeout = 3 * time.Second

// addCompletions teaches cobra's "completion" command the values of flags.
func (a *app) addCompletions(root *cobra.Command) {
	fixed := func(values ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	completions := map[string]cobra.CompletionFunc{
		"providers": fixed(namesOf(a.providers)...), "output": fixed(outputs...),
		"log-format": fixed("text", "json"), "log-level": fixed("debug", "info", "warn", "error"),
		"export": a.completeExports,
	}
	for _, cmd := range root.Commands() {
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		for flag, complete := range completions {
			if cmd.Flags().Lookup(flag) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
			}
		}
	}
}

func (a *app) completeExports(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	flags, names := cmd.Flags(), exportNames(a.providers)
	settings.Fill(flags, nil)
	var c connection
	c.kubeconfig, _ = flags.GetString("kubeconfig")
	c.workspace, _ = flags.GetString("workspace")
	if provider, err := c.survey(ctx); err == nil {
		names, _ = provider.Names(ctx, names) // A failure completes nothing.
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
