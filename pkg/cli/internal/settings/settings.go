// Package settings fills in flags from the environment and from a file.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/spelling"
)

// FileFlag is the flag that names the file.
const FileFlag = "config"

const variablePrefix = "BINDERY_"

// Variable returns the name of a flag in the environment.
func Variable(flag string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(flag))
}

// Fill sets each flag that the command line has not: from its variable, or else from
// the file. Keys that are in known belong to other commands, and are passed over.
func Fill(flags *pflag.FlagSet, known []string) (mistakes []error) {
	flags.VisitAll(func(f *pflag.Flag) {
		if value := os.Getenv(Variable(f.Name)); value != "" && !f.Changed && f.Name != "help" {
			mistakes = append(mistakes, Set(flags, f, Variable(f.Name), value))
		}
	})
	if name, _ := flags.GetString(FileFlag); name != "" {
		mistakes = append(mistakes, fillFromFile(flags, name, known)...)
	}
	return slices.DeleteFunc(mistakes, func(err error) bool { return err == nil })
}

func fillFromFile(flags *pflag.FlagSet, name string, known []string) (mistakes []error) {
	file, err := os.Open(name)
	if err != nil {
		return []error{fmt.Errorf("%w; check the path given to --%s", err, FileFlag)}
	}
	defer file.Close()
	values, err := manifest.Map(name, file)
	if err != nil {
		return []error{err}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch f := flags.Lookup(key); {
		case (f == nil || key == FileFlag || key == "help") && !slices.Contains(known, key):
			nearest, _ := spelling.Nearest(key, known)
			mistakes = append(mistakes, fmt.Errorf("%s: the key %q is unknown; the nearest is %q", name, key, nearest))
		case f != nil && !f.Changed && values[key] != nil:
			mistakes = append(mistakes, setValue(flags, f, name+": "+key, values[key]))
		}
	}
	return mistakes
}

func setValue(flags *pflag.FlagSet, f *pflag.Flag, source string, value any) error {
	var items []string
	list, isList := f.Value.(pflag.SliceValue)
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			items = append(items, text(item))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, key+"="+text(value[key]))
		}
	default:
		return Set(flags, f, source, text(value))
	}
	if !isList {
		return fmt.Errorf("%s takes one value, not a list or a mapping", source)
	}
	f.Changed = true
	return explain(f, source, strings.Join(items, ","), list.Replace(items))
}

func text(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// Set sets a flag. source names where the value came from.
func Set(flags *pflag.FlagSet, f *pflag.Flag, source, value string) error {
	err := flags.Set(f.Name, value)
	if err != nil {
		// A number that is refused is left at 0, which would be reported as a second mistake.
		if _, isList := f.Value.(pflag.SliceValue); !isList {
			_ = f.Value.Set(f.DefValue)
		}
		f.Changed = true
	}
	return explain(f, source, value, errors.Unwrap(err))
}

var forms = map[string]string{"bool": "true or false", "int": "a whole number", "float32": "a number", "float64": "a number", "duration": "a duration, such as 30s or 5m"}

func explain(f *pflag.Flag, source, value string, err error) error {
	switch form := forms[f.Value.Type()]; {
	case err == nil:
		return nil
	case isSecret(f):
		return fmt.Errorf("%s has a value that is not valid", source)
	case form != "":
		return fmt.Errorf("%s: %q is not %s", source, value, form)
	}
	return fmt.Errorf("%s: %q: %w", source, value, err)
}

var (
	secretName = regexp.MustCompile(`(?i)token|password|passphrase|secret|credential|dsn|(^|[-_.])(api)?key$`)
	// A URL can have a secret before its host, or in its query.
	userinfo, query = regexp.MustCompile(`://[^/\s]*@`), regexp.MustCompile(`(://[^?\s]*)\?\S*`)
)

func isSecret(f *pflag.Flag) bool { return secretName.MatchString(f.Name) }

// Effective returns each flag's name and value in turn, without secrets.
func Effective(flags *pflag.FlagSet) (pairs []any) {
	flags.VisitAll(func(f *pflag.Flag) {
		value := query.ReplaceAllString(userinfo.ReplaceAllString(f.Value.String(), "://[hidden]@"), "$1?[hidden]")
		if value != "" && isSecret(f) && forms[f.Value.Type()] == "" {
			value = "[hidden]"
		}
		if f.Name != "help" {
			pairs = append(pairs, f.Name, value)
		}
	})
	return pairs
}

// Strays has a note for each variable that is nearly a flag's. It is no mistake:
// Kubernetes sets variables of that form for a Service named bindery.
func Strays(known []string) (notes []string) {
	var variables []string
	for _, flag := range known {
		variables = append(variables, Variable(flag))
	}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, variablePrefix) || name == variablePrefix+"PORT" {
			continue
		}
		if nearest, edits := spelling.Nearest(name, variables); edits > 0 && edits <= 2 {
			notes = append(notes, fmt.Sprintf("%s is not a setting, and is ignored; the nearest is %s", name, nearest))
		}
	}
	return notes
}
