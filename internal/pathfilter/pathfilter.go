// Package pathfilter matches workspace paths against glob patterns. The commands use it for
// "serve --workspaces" and "status --tenant", and package provider offers it to providers.
package pathfilter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
)

// validPattern admits no character that is special in a regular expression, except for *.
var validPattern = regexp.MustCompile(`^[a-z0-9*-]+(:[a-z0-9*-]+)*$`)

// Compile returns a function that reports whether a workspace path matches the patterns. It returns nil
// if there are none, and ignores blank ones.
//
// In a pattern, * matches any part of one name, ** matches any number of names, and a leading ! excludes.
// A path matches if no pattern excludes it and some pattern includes it. If all patterns exclude, every
// other path is included.
func Compile(patterns []string) (func(path string) bool, error) {
	var f filter
	for _, given := range patterns {
		trimmed := strings.TrimSpace(given)
		if trimmed == "" {
			continue
		}
		pattern, excludes := strings.CutPrefix(trimmed, "!")
		if !validPattern.MatchString(pattern) {
			return nil, fmt.Errorf("%q is not a pattern of workspace paths, such as root:acme:* or !root:test:**", given)
		}
		if excludes {
			f.exclude = append(f.exclude, toRegexp(pattern))
		} else {
			f.include = append(f.include, toRegexp(pattern))
		}
	}

	if len(f.include) == 0 && len(f.exclude) == 0 {
		return nil, nil
	}
	return f.matches, nil
}

// Clusters returns the cluster IDs among the patterns: true for one that is included, and false for one that is
// excluded. A single name is a cluster ID. It decides for its cluster, whatever the other patterns say of the path.
func Clusters(patterns []string) map[logicalcluster.Name]bool {
	clusters := map[logicalcluster.Name]bool{}
	for _, given := range patterns {
		name, excludes := strings.CutPrefix(strings.TrimSpace(given), "!")
		if name == "" || strings.ContainsAny(name, ":*") {
			continue
		}
		included, isListed := clusters[logicalcluster.Name(name)]
		clusters[logicalcluster.Name(name)] = !excludes && (included || !isListed)
	}
	return clusters
}

// A TenantFilter reports whether it selects the tenant with a path and a cluster ID.
type TenantFilter func(path, cluster string) bool

// ForTenants combines Compile and Clusters. Without patterns, the filter selects every tenant.
func ForTenants(patterns []string) (TenantFilter, error) {
	matchesPath, err := Compile(patterns)
	clusters := Clusters(patterns)
	return func(path, cluster string) bool {
		if included, isListed := clusters[logicalcluster.Name(cluster)]; isListed {
			return included
		}
		return matchesPath == nil || matchesPath(path)
	}, err
}

func toRegexp(pattern string) *regexp.Regexp {
	expression := strings.NewReplacer("**", ".*", "*", "[^:]*").Replace(pattern)
	return regexp.MustCompile("^" + expression + "$")
}

type filter struct {
	include []*regexp.Regexp
	exclude []*regexp.Regexp
}

func (f filter) matches(path string) bool {
	matchesPath := func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) }
	if slices.ContainsFunc(f.exclude, matchesPath) {
		return false
	}
	return len(f.include) == 0 || slices.ContainsFunc(f.include, matchesPath)
}
