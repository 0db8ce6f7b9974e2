package settings

import (
	"regexp"

	"github.com/spf13/pflag"
)

var (
	secretName = regexp.MustCompile(`(?i)token|password|passphrase|secret|credential|dsn|(^|[-_.])(api)?key$`)
	// A URL can have a secret before its host, or in its query.
	urlUserinfo = regexp.MustCompile(`://[^/\s]*@`)
	urlQuery    = regexp.MustCompile(`(://[^?\s]*)\?\S*`)
)

// Effective returns the name and value of every flag, as alternating arguments for a logger. Secrets are redacted.
func Effective(flags *pflag.FlagSet) []any {
	var pairs []any
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != helpFlag {
			pairs = append(pairs, f.Name, redactedValue(f))
		}
	})
	return pairs
}

func redactedValue(f *pflag.Flag) string {
	value := f.Value.String()

	// A boolean, number or duration is no secret, even in a flag such as --token-lifetime.
	_, isPlainType := expectedValues[f.Value.Type()]
	if value != "" && hasSecretName(f) && !isPlainType {
		return "[hidden]"
	}

	value = urlUserinfo.ReplaceAllString(value, "://[hidden]@")
	return urlQuery.ReplaceAllString(value, "$1?[hidden]")
}

func hasSecretName(f *pflag.Flag) bool { return secretName.MatchString(f.Name) }
