package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/scaffold"
)

// isBinderyItself reports whether this is the bindery binary. A provider's own program has no use for "init".
func isBinderyItself() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && info.Main.Path == scaffold.BinderyModule
}

// publishedVersion returns the version of this binary if a registry has it, and otherwise "". Only a module that
// the go command has downloaded has a checksum.
func publishedVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Sum != "" {
		return info.Main.Version
	}
	return ""
}

func (a *app) initCommand() *cobra.Command {
	project := scaffold.Project{BinderyVersion: publishedVersion()}
	cmd := &cobra.Command{
		Use:   "init DIR --module MODULE --group GROUP --kind KIND",
		Short: "Start a new provider in Go",
		Long: "Start a new provider in Go.\n\n" +
			"It writes a module with an API, a reconciler, tests and what you need to deploy it, and runs \"go mod tidy\" there.\n" +
			"DIR must be new, or have only hidden files.",
		Example: a.examples("init widgets --module example.com/widgets --group widgets.example.com --kind Widget --bindery-path bindery"),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one folder to write into")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.initProject(cmd.Context(), project, args[0]) },
	}

	flags := cmd.Flags()
	flags.StringVar(&project.Module, "module", "", "`path` of the Go module; its last part names the program")
	flags.StringVar(&project.Group, "group", "", "API `group` of the kind, such as widgets.example.com")
	flags.StringVar(&project.Kind, "kind", "", "`name` of the kind, such as Widget")
	flags.StringVar(&project.BinderyPath, "bindery-path", "", "`folder` with a clone of Bindery, to use in place of a published version")
	for _, name := range []string{"module", "group", "kind"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

func (a *app) initProject(ctx context.Context, project scaffold.Project, dir string) error {
	if err := project.Validate(); err != nil {
		return usageError{err}
	}
	if err := project.Write(dir); err != nil {
		return err
	}

	tidy := exec.CommandContext(ctx, "go", "mod", "tidy")
	tidy.Dir = dir
	tidy.Stderr = a.stderr
	if err := tidy.Run(); err != nil {
		return fmt.Errorf("the files are in %s, but \"go mod tidy\" has failed there: %w; fix the cause, and repeat only that command", dir, err)
	}
	a.printf("Wrote the provider into %s. To test it on a real kcp:\n\ncd %s\nmake test", dir, terminal.ShellWord(dir))
	return nil
}
