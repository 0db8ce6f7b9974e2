package cli

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
)

const devLogFile = "dev.log"

// setUpDevLogging adds the whole log to a file in --dir. The terminal gets only warnings and errors, unless --log-level is set.
func (a *app) setUpDevLogging(o *devOptions, flags *pflag.FlagSet) (closeLog func(), _ error) {
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep data in %s: %w; choose another folder", o.dir, err)
	}
	file, err := os.OpenFile(filepath.Join(o.dir, devLogFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	inTerminal := slog.LevelWarn
	if flags.Changed("log-level") {
		inTerminal = o.manager.level
	}
	toFile := o.manager.newLogHandler(file, min(o.manager.level, slog.LevelInfo))
	o.manager.setUpLogging(slog.NewMultiHandler(toFile, o.manager.newLogHandler(a.stderr, inTerminal)), flags)
	return func() { _ = file.Close() }, nil // Each line has been written when it was logged.
}
