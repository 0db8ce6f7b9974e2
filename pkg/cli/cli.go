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

// These are the exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the command in os.Args, and exits the process: with 0 on success, 1 if the command failed, and
// 2 if its flags, variables or config file are invalid.
//
// The first SIGINT or SIGTERM stops the command gracefully, and a second one stops it at once. The "serve"
// and "dev" commands set the process-wide loggers of slog, klog and controller-runtime.
func Main(providers ...provider.Provider) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// stop restores the default handling of signals, so that a second one kills the process.
	context.AfterFunc(ctx, stop)

	a := &app{
		name:      filepath.Base(os.Args[0]),
		providers: providers,
		stdin:     os.Stdin,
		stdout:    os.Stdout,
		stderr:    os.Stderr,
	}
	os.Exit(a.run(ctx, os.Args[1:]))
}

// An app is one run of the program.
type app struct {
	// name is the name of the binary, for help texts and messages.
	name      string
	providers []provider.Provider
	stdin     io.Reader
	stdout    io.Writer
	stderr    io.Writer

	// validators has a function for each command that validates its settings and completes its options.
	// None contacts a server.
	validators map[*cobra.Command]func() error
	// settingsValid is set just before the command's own code runs. Any earlier error is a usage error.
	settingsValid bool
}

// A usageError is returned by a command's own code for an invalid argument, so that it exits with exitUsage.
type usageError struct{ error }

// run runs a command line and returns the exit code.
func (a *app) run(ctx context.Context, args []string) int {
	if err := validateProviders(a.providers); err != nil {
		a.printError(err)
		return exitFailed
	}

	cmd, err := a.rootCommand(args).ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if usage, ok := errors.AsType[usageError](err); ok {
		a.printUsageErrors(cmd, usage.error)
		return exitUsage
	}
	if !a.settingsValid {
		a.printUsageErrors(cmd, err)
		return exitUsage
	}
	a.printError(err)
	if coded, ok := err.(interface{ ExitCode() int }); ok {
		return coded.ExitCode()
	}
	return exitFailed
}

func (a *app) rootCommand(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   a.name,
		Short: "Offer APIs as a service on kcp",
		Long: "Offer APIs as a service on kcp.\n\n" +
			"Every flag can also be set by an environment variable, such as BINDERY_LOG_LEVEL for --log-level, or\n" +
			"by a key in the file that --config names. A flag overrides a variable, and a variable overrides the file.",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := a.loadSettings(cmd, nil)
			a.settingsValid = err == nil
			return err
		},
	}
	root.PersistentFlags().String(settings.FileFlag, "", "YAML or JSON `file` whose keys are the names of flags")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, first error) error {
		return a.loadSettings(cmd, allFlagErrors(cmd, args, first))
	})

	a.validators = map[*cobra.Command]func() error{}
	root.AddCommand(
		a.devCommand(),
		a.serveCommand(),
		a.publishCommand(),
		a.bindCommand(),
		a.statusCommand(),
		a.consoleCommand(),
		a.kubeconfigCommand(),
		a.pauseCommand(),
		a.resumeCommand(),
		a.reconcileCommand(),
		a.usageCommand(),
		a.orphansCommand(),
		a.doctorCommand(),
		a.migrateCommand(),
		a.releaseCommand(),
		a.rbacCommand(),
		a.versionCommand(),
	)
	if isBinderyItself() {
		root.AddCommand(a.initCommand())
	}
	a.addCompletions(root)
	for _, p := range a.providers {
		if p.Commands != nil {
			root.AddCommand(p.Commands()...)
		}
	}

	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	return root
}

// examples formats command lines, given without the program's name, for a help text.
func (a *app) examples(commands ...string) string {
	var lines []string
	for _, command := range commands {
		lines = append(lines, "  "+a.name+" "+command)
	}
	return strings.Join(lines, "\n")
}

// printUsageErrors prints each error on a line of its own, and ends the last with a pointer to the help.
func (a *app) printUsageErrors(cmd *cobra.Command, err error) {
	errs := flattenErrors(err)
	for i, err := range errs {
		// cobra spreads its suggestion for an unknown command over several lines.
		line := strings.Join(strings.Fields(err.Error()), " ")
		line = strings.TrimSuffix(line, "?")
		if i == len(errs)-1 {
			line += fmt.Sprintf("; see \"%s --help\"", cmd.CommandPath())
		}
		a.printStderr("%s: %s", a.name, line)
	}
}

func (a *app) printError(err error) {
	a.printStderr("%s: %v", a.name, err)
}

// printf prints a line of the command's result. It escapes control characters, which can come from tenants.
func (a *app) printf(format string, args ...any) {
	fmt.Fprintln(a.stdout, terminal.Plain(fmt.Sprintf(format, args...)))
}

// printStderr is printf for warnings and errors.
func (a *app) printStderr(format string, args ...any) {
	fmt.Fprintln(a.stderr, terminal.Plain(fmt.Sprintf(format, args...)))
}

// ignoreInterrupt drops an error that only results from the user stopping a long-running command.
func ignoreInterrupt(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
