package graph

import "k8s.io/apimachinery/pkg/util/sets"

// A server sets the defaults of an object's fields only if the object is there. So that schema.spec.ingress.enabled
// has its default even if an instance has no ingress, the renderer adds such objects. It adds only those that an
// expression selects and would fail without, so a parent that is passed on whole stays as the tenant wrote it. And it
// adds none whose presence an expression checks: has(schema.spec.ingress) must stay false for an instance without one.

// addLeftOutObjects adds them inside value, in place. typeName is the name that expr.FromSchema gives the schema.
// With all, it also adds those that no expression selects.
func (g *Graph) addLeftOutObjects(typeName string, value any, s *props, all bool) {
	switch value := value.(type) {
	case []any:
		if s.Items == nil || s.Items.Schema == nil {
			return
		}
		for _, item := range value {
			g.addLeftOutObjects(typeName+"[]", item, s.Items.Schema, all)
		}
	case map[string]any:
		if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			for _, item := range value {
				g.addLeftOutObjects(typeName+"{}", item, s.AdditionalProperties.Schema, all)
			}
		}
		for name, property := range s.Properties {
			g.addLeftOutField(typeName+"."+name, value, name, &property, all)
		}
	}
}

func (g *Graph) addLeftOutField(typeName string, parent map[string]any, name string, s *props, all bool) {
	if value, isSet := parent[name]; isSet {
		g.addLeftOutObjects(typeName, value, s, all)
		return
	}
	isWanted := all || hasField(g.selections, typeName, name)
	if s.Type != "object" || !isWanted || hasField(g.presenceChecks, typeName, name) {
		return
	}

	object := map[string]any{}
	setDefaults(typeName, object, s)
	g.addLeftOutObjects(typeName, object, s, true)
	for _, required := range s.Required {
		if _, isSet := object[required]; !isSet {
			return
		}
	}
	if len(object) > 0 {
		parent[name] = object
	}
}

// hasField reports whether a set of fields, as in expr.Template, may have the given one.
func hasField(fields sets.Set[string], typeName, field string) bool {
	inObjectOfUnknownType := "." + field
	return fields.Has(typeName) || fields.Has(inObjectOfUnknownType)
}
