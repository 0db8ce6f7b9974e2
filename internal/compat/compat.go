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
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
)

// A Break is one breaking change.
type Break struct {
	// Version is empty if the change is to the whole resource.
	Version string
	// Path is empty if the change is to a whole version.
	Path   Path
	Reason string
	// Unsure is set if only the server could tell which values are affected. Affects is then true of every
	// object that has a value at Path.
	Unsure bool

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
	var breaks []Break
	if from.Scope != to.Scope {
		breaks = append(breaks, Break{Reason: fmt.Sprintf("the scope changes from %s to %s", from.Scope, to.Scope)})
	}
	if from.Names.Kind != to.Names.Kind {
		reason := fmt.Sprintf("the kind changes from %s to %s", from.Names.Kind, to.Names.Kind)
		breaks = append(breaks, Break{Reason: reason})
	}

	hasWebhook := to.Conversion != nil && to.Conversion.Strategy == "Webhook"
	for _, old := range from.Versions {
		if reason := versionLoss(old, to.Versions); reason != "" {
			breaks = append(breaks, Break{Version: old.Name, Reason: reason})
		}
		for _, next := range to.Versions {
			// Without a conversion webhook, stored objects go into a new storage version unchanged.
			inheritsObjects := old.Storage && next.Storage && !hasWebhook
			if next.Name != old.Name && !inheritsObjects {
				continue
			}
			found, err := compareVersions(old, next)
			if err != nil {
				return nil, err
			}
			breaks = append(breaks, found...)
		}
	}
	return breaks, nil
}

// versionLoss returns how a version that is in use is lost among the new versions, or "" if it is not.
func versionLoss(old apisv1alpha1.APIResourceVersion, versions []apisv1alpha1.APIResourceVersion) string {
	if !old.Served && !old.Storage {
		return ""
	}
	i := slices.IndexFunc(versions, func(v apisv1alpha1.APIResourceVersion) bool { return v.Name == old.Name })
	if i < 0 {
		return "the version is removed"
	}
	if old.Served && !versions[i].Served {
		return "the version is no longer served"
	}
	return ""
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
		c.add(nil, nil, "the status subresource is removed")
	}
	if old.Subresources.Scale != nil && next.Subresources.Scale == nil {
		c.add(nil, nil, "the scale subresource is removed")
	}

	for i := range c.breaks {
		c.breaks[i].Version = old.Name
		if next.Name != old.Name {
			c.breaks[i].Reason += " in the new storage version, " + next.Name
		}
	}
	return c.breaks, nil
}
