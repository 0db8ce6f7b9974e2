package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/spelling"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
)

// loadSettings completes a command's settings, and returns all of their mistakes together.
func (a *app) loadSettings(cmd *cobra.Command, mistakes []error) error {
	if cmd.Name() == cobra.ShellCompRequestCmd {
		return nil
	}
	var known []string
	for commands := cmd.Root().Commands(); len(commands) > 0; commands = slices.Concat(commands[1:], commands[0].Commands()) {
		known = append(known, flagNames(commands[0])...)
	}
	for _, note := range settings.Strays(append(known, settings.FileFlag)) {
		a.notef("Warning: %s", note)
	}
	mistakes = append(mistakes, settings.Fill(cmd.Flags(), known)...)
	if check := a.checks[cmd]; check != nil {
		mistakes = append(mistakes, check())
	}
	return errors.Join(append(mistakes, cmd.ValidateRequiredFlags())...)
}

func flagNames(cmd *cobra.Command) (names []string) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" {
			names = append(names, f.Name)
		}
	})
	return names
}

// flagMistakes reads the command line again, since pflag stops at its first mistake.
func flagMistakes(cmd *cobra.Command, args []string, first error) (mistakes []error) {
	flags := cmd.Flags()
	for {
		var wrong []error
		err := flags.ParseAll(args, func(f *pflag.Flag, value string) error {
			if err := settings.Set(flags, f, "--"+f.Name, value); err != nil {
				wrong = append(wrong, err)
			}
			return nil
		})
		unknown, ok := errors.AsType[*pflag.NotExistError](err)
		if !ok || unknown.GetSpecifiedShortnames() != "" {
			if mistakes = append(mistakes, wrong...); err != nil || len(mistakes) == 0 {
				mistakes = append(mistakes, cmp.Or(err, first))
			}
			return mistakes
		}
		name := unknown.GetSpecifiedName()
		nearest, _ := spelling.Nearest(name, append(flagNames(cmd), settings.FileFlag))
		mistakes = append(mistakes, fmt.Errorf("the flag --%s is unknown; the nearest is --%s", name, nearest))
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=") })
	}
}

func flatten(err error) (leaves []error) {
	if usage, ok := err.(usageError); ok { //nolint:errorlint // Only the outermost is taken off.
		err = usage.error
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, branch := range joined.Unwrap() {
		leaves = append(leaves, flatten(branch)...)
	}
	return leaves
}
