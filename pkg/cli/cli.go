// Package cli is the command line of Bindery, for any set of providers.
//
//	func main() { cli.Main(passwords.Provider()) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// Main runs the command in os.Args and exits: with 0 if it is done, 1 if it
// failed, and 2 on wrong usage. It sets the process-wide loggers. The first
// SIGINT or SIGTERM stops the command in order, and a second one at once.
func Main(providers ...provider.Provider) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	a := &app{name: filepath.Base(os.Args[0]), providers: providers, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, checks: map[*cobra.Command]func() error{}}
	os.Exit(a.run(ctx, os.Args[1:]))
}

type app struct {
	name           string
	providers      []provider.Provider
	stdin          io.Reader
	stdout, stderr io.Writer
	// checks has what finds the mistakes among a command's settings, without a server.
	checks map[*cobra.Command]func() error
}

// A usageError is one or more mistakes in the command line, the environment or the config file.
type usageError struct{ error }

func (a *app) run(ctx context.Context, args []string) int {
	if err := checkProviders(a.providers); err != nil {
		return a.fail(exitFailed, err)
	}
	// Whatever fails before a command's own code runs is wrong usage.
	entered := false
	root := &cobra.Command{
		Use: a.name, Short: "Offer APIs as a service on kcp",
		Long: "Offer APIs as a service on kcp.\n\nEvery flag is also a variable, such as BINDERY_LOG_LEVEL for --log-level, and a key in the file\n" +
			"that --config names. A flag beats a variable, which beats the file.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := a.loadSettings(cmd, nil)
			entered = err == nil
			return err
		},
	}
	root.PersistentFlags().String(settings.FileFlag, "", "YAML or JSON `file` whose keys are the names of flags")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, first error) error {
		return a.loadSettings(cmd, flagMistakes(cmd, args, first))
	})
	root.AddCommand(a.devCommand(), a.serveCommand(), a.publishCommand(), a.bindCommand(),
		a.statusCommand(), a.doctorCommand(), a.releaseCommand(), a.rbacCommand(), a.versionCommand())
	a.addCompletions(root)
	for _, p := range a.providers {
		if p.Commands != nil {
			root.AddCommand(p.Commands()...)
		}
	}
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if _, wrong := errors.AsType[usageError](err); !wrong && entered {
		return a.fail(exitFailed, err)
	}
	mistakes := flatten(err)
	for i, mistake := range mistakes {
		line := strings.TrimSuffix(strings.Join(strings.Fields(mistake.Error()), " "), "?")
		if i == len(mistakes)-1 {
			line += fmt.Sprintf("; see \"%s --help\"", cmd.CommandPath())
		}
		a.notef("%s: %s", a.name, line)
	}
	return exitUsage
}

func (a *app) examples(commands ...string) string {
	return "  " + a.name + " " + strings.Join(commands, "\n  "+a.name+" ")
}

func (a *app) fail(code int, err error) int {
	a.notef("%s: %v", a.name, err)
	return code
}

// printf writes a line of the command's result.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.stdout, terminal.Plain(fmt.Sprintf(format, args...)))
}

// notef writes a line about the command's work.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, terminal.Plain(fmt.Sprintf(format, args...)))
}
