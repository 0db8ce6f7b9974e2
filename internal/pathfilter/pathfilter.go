// Package pathfilter matches workspace paths against patterns.
package pathfilter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var patternForm = regexp.MustCompile(`^[a-z0-9*-]+(:[a-z0-9*-]+)*$`)

// Compile returns a test for workspace paths, or nil if there are no patterns. In a
// pattern, * is any part of one name and ** any number of names. A path must match one
// of the patterns, if any does not start with !, and none of those that do.
func Compile(patterns []string) (func(path string) bool, error) {
	var wanted, unwanted []*regexp.Regexp
	for _, given := range patterns {
		pattern, negated := strings.CutPrefix(strings.TrimSpace(given), "!")
		if pattern == "" && !negated {
			continue
		}
		if !patternForm.MatchString(pattern) {
			return nil, fmt.Errorf("%q is not a pattern of workspace paths, such as root:acme:* or !root:test:**", given)
		}
		compiled := regexp.MustCompile("^" + strings.NewReplacer("**", ".*", "*", "[^:]*").Replace(pattern) + "$")
		if negated {
			unwanted = append(unwanted, compiled)
		} else {
			wanted = append(wanted, compiled)
		}
	}
	if len(wanted)+len(unwanted) == 0 {
		return nil, nil
	}
	return func(path string) bool {
		matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) }
		return (len(wanted) == 0 || slices.ContainsFunc(wanted, matches)) && !slices.ContainsFunc(unwanted, matches)
	}, nil
}
