package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commands returns those below parent, but for cobra's own.
func commands(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden && !slices.Contains([]string{"help", "completion"}, cmd.Name()) {
			all = append(append(all, cmd), commands(cmd)...)
		}
	}
	return all
}

func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	return flags
}

func isRequired(f *pflag.Flag) bool { return len(f.Annotations[cobra.BashCompOneRequiredFlag]) > 0 }

func flagFacts(root *cobra.Command) (facts []string) {
	for _, cmd := range append(commands(root), root) {
		var required []string
		for _, f := range flagsOf(cmd) {
			flag := cmd.CommandPath() + " --" + f.Name
			if list, ok := f.Value.(pflag.SliceValue); ok && f.Name == "providers" {
				// A release may bring another.
				facts = append(facts, flag+" "+f.Value.Type())
				for _, item := range list.GetSlice() {
					facts = append(facts, flag+" has by default "+item)
				}
			} else {
				facts = append(facts, fmt.Sprintf("%s %s = %q", flag, f.Value.Type(), f.DefValue))
			}
			if f.Shorthand != "" {
				facts = append(facts, flag+" is also -"+f.Shorthand)
			}
			if isRequired(f) {
				required = append(required, f.Name)
			}
		}
		facts = append(facts, fmt.Sprint(cmd.CommandPath(), " requires ", required))
	}
	return facts
}

func commandReference(root *cobra.Command) []byte {
	page := bytes.NewBufferString(generated + "# Command reference\n\n")
	page.WriteString("Every command also takes `--config`. [Commands](../commands.md) has settings, exit codes and behaviour.\n")
	first, all := map[string]string{}, commands(root)
	i := slices.IndexFunc(all, func(cmd *cobra.Command) bool { return cmd.Name() == "serve" })
	for _, cmd := range slices.Concat(all[i:i+1], all[:i], all[i+1:]) {
		if !cmd.Runnable() || cmd.HasSubCommands() {
			continue
		}
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		name := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
		fmt.Fprintf(page, "\n## %s\n\n%s\n\n```sh\n%s\n```\n", name, about, strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:])
		var rows, shared []string
		for _, f := range flagsOf(cmd) {
			// Many are those of an earlier command, above all of "serve", which comes first for that.
			if row := flagRow(f); first[row] == "" {
				first[row], rows = name, append(rows, row)
			} else {
				shared = append(shared, fmt.Sprintf("[`--%s`](#%s)", f.Name, strings.ReplaceAll(first[row], " ", "-")))
			}
		}
		if len(rows) > 0 {
			fmt.Fprintf(page, "\n| Flag | Default | Meaning |\n|---|---|---|\n%s", strings.Join(rows, ""))
		}
		if len(shared) > 0 {
			fmt.Fprintf(page, "\nAs above: %s.\n", strings.Join(shared, ", "))
		}
	}
	return page.Bytes()
}

func flagRow(f *pflag.Flag) string {
	argument, usage := pflag.UnquoteUsage(f)
	spelling, value := strings.TrimSpace("--"+f.Name+" "+argument), strings.Trim(f.DefValue, "[]")
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	switch {
	case isRequired(f):
		value = "Required"
	case value == "false" || strings.Contains(usage, "(default:"):
		value = ""
	case value != "":
		value = "`" + value + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", spelling, value, cell(usage))
}
