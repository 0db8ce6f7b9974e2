package graph

// A server sets the defaults of an object's fields only if the object is there. So that schema.spec.ingress.enabled
// has its default even if an instance has no ingress, the renderer adds such objects. It adds none whose presence an
// expression asks for: has(schema.spec.ingress) must stay false for an instance without one.

// addLeftOutObjects adds them inside value, in place. typeName is the name that expr.FromSchema gives the schema.
func (g *Graph) addLeftOutObjects(typeName string, value any, s *props) {
	switch value := value.(type) {
	case []any:
		if s.Items == nil || s.Items.Schema == nil {
			return
		}
		for _, item := range value {
			g.addLeftOutObjects(typeName+"[]", item, s.Items.Schema)
		}
	case map[string]any:
		if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
			for _, item := range value {
				g.addLeftOutObjects(typeName+"{}", item, s.AdditionalProperties.Schema)
			}
		}
		for name, property := range s.Properties {
			g.addLeftOutField(typeName+"."+name, value, name, &property)
		}
	}
}

func (g *Graph) addLeftOutField(typeName string, parent map[string]any, name string, s *props) {
	if value, isSet := parent[name]; isSet {
		g.addLeftOutObjects(typeName, value, s)
		return
	}
	if s.Type != "object" || g.isTested(typeName, name) {
		return
	}

	object := map[string]any{}
	setDefaults(typeName, object, s)
	g.addLeftOutObjects(typeName, object, s)
	for _, required := range s.Required {
		if _, isSet := object[required]; !isSet {
			return
		}
	}
	if len(object) > 0 {
		parent[name] = object
	}
}

// isTested reports whether an expression may ask for the presence of a field.
func (g *Graph) isTested(typeName, field string) bool {
	inObjectOfUnknownType := "." + field
	return g.testedFields.Has(typeName) || g.testedFields.Has(inObjectOfUnknownType)
}
