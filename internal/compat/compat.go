// Package compat finds the breaking changes between two schemas of a resource: those that would lose data
// or invalidate stored objects. For each change, it can tell whether a given object is affected.
//
// Package publish refuses such changes with it, the Blueprint provider compares revisions with it, and
// test/surface guards Bindery's own CRDs with it. It sends no requests.
package compat

import (
	"cmp"
	"errors"
	"fmt"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
)

// A Break is one breaking change.
type Break struct {
	// Version is the old version whose objects are affected. It is empty if the change is to the whole resource.
	Version string
	// Path is empty if the change is to a whole version.
	Path Path
	// Code is one word for the kind of change, such as "enum". It is part of a Finding's ID, so unlike
	// Reason it must never change.
	Code   string
	Reason string
	// Unsure is set if only the server could tell which values are affected. Affects is then true of every
	// object that has a value at Path.
	Unsure bool

	// addedVersion is set if the change is in another version than Version, which gets its objects unconverted.
	addedVersion string
	// values tell this change from others of the same Code, such as the new limit.
	values []string
	// affectsValue reports whether a value at Path is affected. If it is nil, every value is.
	affectsValue func(value any) bool
}

// Affects reports whether the change affects an object, which must have been read in Version.
func (b Break) Affects(obj map[string]any) bool {
	return b.Path.anyValue(obj, func(value any) bool {
		return b.affectsValue == nil || b.affectsValue(value)
	})
}

// Compare returns the breaking changes in a move from one schema to another.
func Compare(from, to *apisv1alpha1.APIResourceSchemaSpec) ([]Break, error) {
	breaks := compareResources(from, to)
	for _, old := range from.Versions {
		breaks = append(breaks, versionLoss(old, to)...)
		for _, next := range successors(old, from, to) {
			found, err := compareVersions(old, next)
			if err != nil {
				return nil, err
			}
			breaks = append(breaks, found...)
		}
	}
	return breaks, nil
}

// compareResources returns the changes that are not in one version.
func compareResources(from, to *apisv1alpha1.APIResourceSchemaSpec) []Break {
	var c comparison
	if from.Scope != to.Scope {
		c.add(nil, "scope", nil, "the scope changes from %s to %s", from.Scope, to.Scope)
	}
	if from.Names.Kind != to.Names.Kind {
		c.add(nil, "kind", nil, "the kind changes from %s to %s", from.Names.Kind, to.Names.Kind)
	}
	// With one version left, there is nothing to convert.
	if HasWebhook(from) && !HasWebhook(to) && len(to.Versions) > 1 {
		c.add(nil, "conversion", nil, "the conversion webhook is removed")
	}
	return c.breaks
}

func compareVersions(old, next apisv1alpha1.APIResourceVersion) ([]Break, error) {
	from, errFrom := old.GetSchema()
	to, errTo := next.GetSchema()
	if err := errors.Join(errFrom, errTo); err != nil {
		return nil, fmt.Errorf("version %s: %w", old.Name, err)
	}

	var c comparison
	c.compare(nil, cmp.Or(from, anySchema), cmp.Or(to, anySchema))
	if old.Subresources.Status != nil && next.Subresources.Status == nil {
		c.add(nil, "subresource", nil, "the %s subresource is removed", "status")
	}
	if old.Subresources.Scale != nil && next.Subresources.Scale == nil {
		c.add(nil, "subresource", nil, "the %s subresource is removed", "scale")
	}

	for i := range c.breaks {
		b := &c.breaks[i]
		b.Version = old.Name
		if next.Name == old.Name {
			continue
		}
		b.addedVersion = next.Name
		if next.Storage {
			b.Reason += " in the new storage version, " + next.Name
		} else {
			b.Reason += " in the new version " + next.Name + ", and no webhook converts to it"
		}
	}
	return c.breaks, nil
}
