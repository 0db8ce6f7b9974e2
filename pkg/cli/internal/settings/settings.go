// Package settings lets every flag of a command also be set by an environment variable or a config file.
// A flag on the command line takes precedence over its variable, and the variable over the file.
//
// Package cli calls Fill after cobra has parsed the command line. Errors are collected, so that the user
// sees all of them at once.
package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/spelling"
)

// FileFlag is the flag that names the config file.
const FileFlag = "config"

const (
	envPrefix = "BINDERY_"
	helpFlag  = "help"
	// commandLineOnly is the key of the annotation that MarkCommandLineOnly sets.
	commandLineOnly = "bindery.dev/command-line-only"
	// maxTypoDistance is the edit distance up to which an unknown variable is taken for a misspelt one.
	maxTypoDistance = 2
)

// expectedValues describes, by pflag's name for a type, what a value of that type looks like.
var expectedValues = map[string]string{
	"bool":     "true or false",
	"int":      "a whole number",
	"float32":  "a number",
	"float64":  "a number",
	"duration": "a duration, such as 30s or 5m",
}

// EnvName returns the environment variable for a flag, such as BINDERY_LOG_LEVEL for log-level.
func EnvName(flag string) string {
	return envPrefix + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(flag))
}

// MarkCommandLineOnly keeps Fill from setting a flag. Use it for one that destroys data, if another command has a harmless
// flag of the same name.
func MarkCommandLineOnly(f *pflag.Flag) {
	f.Annotations = map[string][]string{commandLineOnly: nil}
}

// isFillable reports whether a flag may still get a value from its variable or from the file.
func isFillable(f *pflag.Flag) bool {
	_, isCommandLineOnly := f.Annotations[commandLineOnly]
	return !f.Changed && !isCommandLineOnly
}

// Fill sets each flag that was not on the command line from its environment variable, or else from the
// config file, and returns all errors. allFlags names the flags of every command. The file can have keys
// for other commands' flags, and those are ignored.
func Fill(flags *pflag.FlagSet, allFlags []string) []error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(EnvName(f.Name))
		if value == "" || !isFillable(f) || f.Name == helpFlag {
			return
		}
		if err := Set(flags, f, EnvName(f.Name), value); err != nil {
			errs = append(errs, err)
		}
	})

	// This comes second, because a variable can name the file.
	if file, _ := flags.GetString(FileFlag); file != "" {
		errs = append(errs, fillFromFile(flags, file, allFlags)...)
	}
	return errs
}

// Set sets a flag. Its error starts with source, which says where the value came from.
func Set(flags *pflag.FlagSet, f *pflag.Flag, source, value string) error {
	err := flags.Set(f.Name, value)
	if err == nil {
		return nil
	}

	// pflag leaves a number that it cannot parse at 0, which validation would report as a second error.
	if _, isList := f.Value.(pflag.SliceValue); !isList {
		_ = f.Value.Set(f.DefValue)
	}
	f.Changed = true
	return invalidValueError(f, source, value, errors.Unwrap(err))
}

func invalidValueError(f *pflag.Flag, source, value string, cause error) error {
	if hasSecretName(f) {
		return fmt.Errorf("%s has a value that is not valid", source)
	}
	if expected, ok := expectedValues[f.Value.Type()]; ok {
		return fmt.Errorf("%s: %q is not %s", source, value, expected)
	}
	return fmt.Errorf("%s: %q: %w", source, value, cause)
}

// MisspeltVariables returns a warning for each environment variable whose name is close to that of one of
// allFlags. An unknown variable is no error, because Kubernetes sets BINDERY_PORT, BINDERY_SERVICE_HOST and
// others in every Pod of a namespace that has a Service named bindery.
func MisspeltVariables(allFlags []string) []string {
	var known []string
	for _, flag := range allFlags {
		known = append(known, EnvName(flag))
	}

	var warnings []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, envPrefix) || name == envPrefix+"PORT" {
			continue
		}
		nearest, distance := spelling.Nearest(name, known)
		if distance > 0 && distance <= maxTypoDistance {
			warnings = append(warnings, fmt.Sprintf("%s is not a setting, and is ignored; the nearest is %s", name, nearest))
		}
	}
	return warnings
}
