package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/spelling"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
)

// loadSettings fills a command's flags from the environment and the config file, and validates them.
// It returns flagErrs, which are the errors in the command line, joined with all that it finds.
func (a *app) loadSettings(cmd *cobra.Command, flagErrs []error) error {
	if cmd.Name() == cobra.ShellCompRequestCmd {
		return nil
	}

	allFlags := subcommandFlagNames(cmd.Root())
	for _, warning := range settings.MisspeltVariables(append(allFlags, settings.FileFlag)) {
		a.printStderr("Warning: %s", warning)
	}

	errs := errorList(slices.Concat(flagErrs, settings.Fill(cmd.Flags(), allFlags)))
	if validate := a.validators[cmd]; validate != nil {
		errs.add(validate())
	}
	errs.add(cmd.ValidateRequiredFlags())
	return errs.join()
}

// subcommandFlagNames returns the names of the flags of all commands below parent.
func subcommandFlagNames(parent *cobra.Command) []string {
	var names []string
	for _, cmd := range parent.Commands() {
		names = append(names, flagNames(cmd)...)
		names = append(names, subcommandFlagNames(cmd)...)
	}
	return names
}

func flagNames(cmd *cobra.Command) []string {
	var names []string
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" {
			names = append(names, f.Name)
		}
	})
	return names
}

// allFlagErrors returns every error in a command line. pflag stops at the first unknown flag, so this
// parses the line again and again, each time without the unknown flag that it has just found. first is
// pflag's own error, which is returned if nothing more precise is found.
func allFlagErrors(cmd *cobra.Command, args []string, first error) []error {
	var errs []error
	for {
		valueErrs, parseErr := parseFlags(cmd.Flags(), args)

		name, isUnknown := unknownLongFlag(parseErr)
		if isUnknown {
			nearest, _ := spelling.Nearest(name, append(flagNames(cmd), settings.FileFlag))
			errs = append(errs, fmt.Errorf("the flag --%s is unknown; the nearest is --%s", name, nearest))
			args = withoutFlag(args, name)
			continue
		}

		errs = append(errs, valueErrs...)
		if parseErr != nil {
			return append(errs, parseErr)
		}
		if len(errs) == 0 {
			return []error{first}
		}
		return errs
	}
}

// parseFlags sets flags from args. It continues after an invalid value, and stops at any other error.
func parseFlags(flags *pflag.FlagSet, args []string) (valueErrs []error, parseErr error) {
	parseErr = flags.ParseAll(args, func(f *pflag.Flag, value string) error {
		if err := settings.Set(flags, f, "--"+f.Name, value); err != nil {
			valueErrs = append(valueErrs, err)
		}
		return nil
	})
	return valueErrs, parseErr
}

func unknownLongFlag(parseErr error) (name string, ok bool) {
	unknown, ok := errors.AsType[*pflag.NotExistError](parseErr)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return "", false
	}
	return unknown.GetSpecifiedName(), true
}

func withoutFlag(args []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=")
	})
}
