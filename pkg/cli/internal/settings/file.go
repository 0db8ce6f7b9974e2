package settings

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/spelling"
)

func fillFromFile(flags *pflag.FlagSet, file string, allFlags []string) []error {
	values, err := readFile(file)
	if err != nil {
		return []error{err}
	}

	var errs []error
	for _, key := range slices.Sorted(maps.Keys(values)) {
		f := flags.Lookup(key)
		isOwnSetting := f != nil && key != FileFlag && key != helpFlag
		if !isOwnSetting && !slices.Contains(allFlags, key) {
			nearest, _ := spelling.Nearest(key, allFlags)
			errs = append(errs, fmt.Errorf("%s: the key %q is unknown; the nearest is %q", file, key, nearest))
			continue
		}
		if f == nil || !isFillable(f) || values[key] == nil {
			continue
		}
		if err := setFromFile(flags, f, file+": "+key, values[key]); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// readFile returns the one mapping in a config file. It is empty if the file has only comments.
func readFile(name string) (map[string]any, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given to --%s", err, FileFlag)
	}
	defer file.Close()

	var values map[string]any
	err = manifest.Documents(name, file, func(source string, content any) error {
		mapping, ok := content.(map[string]any)
		if !ok {
			return fmt.Errorf("%s: not a mapping; write lines of KEY: VALUE", source)
		}
		if values != nil {
			return fmt.Errorf("%s: a second document; remove the --- between the two", source)
		}
		values = mapping
		return nil
	})
	return values, err
}

// setFromFile sets a flag from a YAML value. A flag that takes a list also accepts a sequence, or a mapping,
// which stands for a list of KEY=VALUE.
func setFromFile(flags *pflag.FlagSet, f *pflag.Flag, source string, value any) error {
	var items []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			items = append(items, formatScalar(item))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, key+"="+formatScalar(value[key]))
		}
	default:
		return Set(flags, f, source, formatScalar(value))
	}

	list, isList := f.Value.(pflag.SliceValue)
	if !isList {
		return fmt.Errorf("%s takes one value, not a list or a mapping", source)
	}
	f.Changed = true
	if err := list.Replace(items); err != nil {
		return invalidValueError(f, source, strings.Join(items, ","), err)
	}
	return nil
}

// formatScalar writes a number without an exponent, so that an integer flag can parse it.
func formatScalar(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
