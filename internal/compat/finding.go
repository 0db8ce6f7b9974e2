package compat

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// A Finding is one change of a resource, with all of its repeats: in other versions, and in other fields of
// the same name, as when a Go type is used in several places.
type Finding struct {
	// Resource is "<plural>.<group>".
	Resource string
	// Breaks has at least one item.
	Breaks []Break
}

// Fold groups the breaking changes of a resource into findings, in the order in which they first occur.
func Fold(resource string, breaks []Break) []Finding {
	var findings []Finding
	indexByChange := map[string]int{}
	for _, b := range breaks {
		i, seen := indexByChange[b.change()]
		if !seen {
			i = len(findings)
			indexByChange[b.change()] = i
			findings = append(findings, Finding{Resource: resource})
		}
		findings[i].Breaks = append(findings[i].Breaks, b)
	}
	return findings
}

// ID names the finding, as in "enum-1f0c92ab". It depends only on what changes and where, so accepting an ID
// lets nothing else through. Operators keep IDs in their settings, so the result must never change.
func (f Finding) ID() string {
	first := f.Breaks[0]
	locations := f.Locations()
	slices.Sort(locations)
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.Resource, first.change(), locations))
	return fmt.Sprintf("%s-%x", first.Code, digest[:4])
}

// Locations returns the version and field of each of Breaks, as in "v1 spec.size".
func (f Finding) Locations() []string {
	var locations []string
	for _, b := range f.Breaks {
		version := cmp.Or(b.addedVersion, b.Version)
		locations = append(locations, strings.TrimSpace(version+" "+b.Path.String()))
	}
	return locations
}

// change is the same for two breaks if one repeats the other.
func (b Break) change() string {
	return fmt.Sprintf("%q %q %q", b.Code, b.Path.lastField(), b.values)
}
