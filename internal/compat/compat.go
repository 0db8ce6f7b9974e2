// Package compat finds the changes between two schemas of a resource that would
// lose data or invalidate stored objects, and the objects that each one affects.
package compat

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
)

// A Break is one such change.
type Break struct {
	// Version is empty if the change is to the resource as a whole.
	Version string
	// Path is empty if the change is to a version as a whole.
	Path   Path
	Reason string
	// Unsure is set if Affects may be true of an object that is in fact not affected.
	Unsure bool
	// hurts is asked about each value at Path. Nil stands for every value.
	hurts func(value any) bool
}

// Affects reports whether the change affects an object, as it is read in Version.
func (b Break) Affects(obj map[string]any) bool {
	return b.Path.some(obj, func(value any) bool { return b.hurts == nil || b.hurts(value) })
}

// A Path leads to values of an object.
type Path []string

// These steps lead to each item of a list, and to each value of a map.
const eachItem, eachValue = "[*]", "{*}"

func (p Path) String() string {
	return strings.NewReplacer("."+eachItem, eachItem, "."+eachValue, ".*").Replace(strings.Join(p, "."))
}

func (p Path) to(step string) Path { return append(slices.Clip(p), step) }

func (p Path) some(value any, test func(any) bool) bool {
	if len(p) == 0 {
		return test(value)
	}
	fields, _ := value.(map[string]any)
	var next []any
	switch field, found := fields[p[0]]; {
	case p[0] == eachItem:
		next, _ = value.([]any)
	case p[0] == eachValue:
		next = slices.Collect(maps.Values(fields))
	case found:
		next = []any{field}
	}
	return slices.ContainsFunc(next, func(inner any) bool { return p[1:].some(inner, test) })
}

// Compare returns what a move from one schema to another would break.
func Compare(from, to *apisv1alpha1.APIResourceSchemaSpec) (breaks []Break, _ error) {
	if from.Scope != to.Scope {
		breaks = append(breaks, Break{Reason: fmt.Sprintf("the scope changes from %s to %s", from.Scope, to.Scope)})
	}
	if from.Names.Kind != to.Names.Kind {
		breaks = append(breaks, Break{Reason: fmt.Sprintf("the kind changes from %s to %s", from.Names.Kind, to.Names.Kind)})
	}
	converted := to.Conversion != nil && to.Conversion.Strategy == "Webhook"
	for _, old := range from.Versions {
		if old.Served || old.Storage {
			if i := slices.IndexFunc(to.Versions, func(v apisv1alpha1.APIResourceVersion) bool { return v.Name == old.Name }); i < 0 {
				breaks = append(breaks, Break{Version: old.Name, Reason: "the version is removed"})
			} else if old.Served && !to.Versions[i].Served {
				breaks = append(breaks, Break{Version: old.Name, Reason: "the version is no longer served"})
			}
		}
		for _, next := range to.Versions {
			// Without a webhook, objects go into a new storage version as they are.
			if moves := old.Storage && next.Storage && !converted; next.Name == old.Name || moves {
				found, err := compareVersions(old, next)
				if err != nil {
					return nil, err
				}
				breaks = append(breaks, found...)
			}
		}
	}
	return breaks, nil
}

func compareVersions(old, next apisv1alpha1.APIResourceVersion) ([]Break, error) {
	from, errFrom := old.GetSchema()
	to, errTo := next.GetSchema()
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, fmt.Errorf("version %s: %w", old.Name, err)
	}
	var c comparison
	c.node(nil, cmp.Or(from, anything), cmp.Or(to, anything))
	if old.Subresources.Status != nil && next.Subresources.Status == nil {
		c.add(nil, nil, "the status subresource is removed")
	}
	if old.Subresources.Scale != nil && next.Subresources.Scale == nil {
		c.add(nil, nil, "the scale subresource is removed")
	}
	for i := range c.breaks {
		if c.breaks[i].Version = old.Name; next.Name != old.Name {
			c.breaks[i].Reason += " in the new storage version, " + next.Name
		}
	}
	return c.breaks, nil
}
