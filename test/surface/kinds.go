package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const generated = "<!-- Written by \"make generate\". Do not edit. -->\n\n"

type schema = apiextensionsv1.JSONSchemaProps

// A field is one of a kind, at any depth.
type field struct {
	schema
	path     string
	required bool
}

// fieldsOf leaves out what is Kubernetes' own: metadata, and the insides of conditions and selectors.
func fieldsOf(s schema, prefix string) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if prefix == "" && name != "spec" && name != "status" {
			continue
		}
		f := field{s.Properties[name], prefix + name, slices.Contains(s.Required, name)}
		if fields = append(fields, f); name != "conditions" && name != "selector" {
			inner, step := element(f.schema)
			fields = append(fields, fieldsOf(inner, f.path+step+".")...)
		}
	}
	return fields
}

// element returns the schema of a list's items or a map's values, and otherwise s.
func element(s schema) (_ schema, step string) {
	switch {
	case s.Items != nil:
		return *s.Items.Schema, "[]"
	case s.AdditionalProperties != nil:
		return *s.AdditionalProperties.Schema, ".*"
	}
	return s, ""
}

func forgetDescriptions(s *schema) {
	s.Description = ""
	for name, inner := range s.Properties {
		forgetDescriptions(&inner)
		s.Properties[name] = inner
	}
	if s.Items != nil {
		forgetDescriptions(s.Items.Schema)
	}
	if s.AdditionalProperties != nil {
		forgetDescriptions(s.AdditionalProperties.Schema)
	}
}

// kindFacts returns what the comparison of schemas lets change, and programs rely on all the same.
func kindFacts(kinds []kind) (facts []string) {
	for _, k := range kinds {
		facts = append(facts, fmt.Sprintf("%s has the export %q", k.Name, k.export))
		if k.export != "" {
			// Each tenant would have to accept a new claim.
			facts = append(facts, fmt.Sprint(k.export, " claims ", k.claims))
		}
		for _, alias := range slices.Concat(k.Spec.Names.ShortNames, k.Spec.Names.Categories) {
			facts = append(facts, k.Name+" answers to "+alias)
		}
		for _, version := range k.Spec.Versions {
			for _, f := range fieldsOf(*version.Schema.OpenAPIV3Schema, "") {
				if f.Default != nil {
					facts = append(facts, fmt.Sprintf("%s %s %s = %s", k.Name, version.Name, f.path, f.Default.Raw))
				} else if strings.HasPrefix(f.path, "spec") && !f.required {
					facts = append(facts, fmt.Sprintf("%s %s %s has no default", k.Name, version.Name, f.path))
				}
			}
		}
	}
	return facts
}

func apiReference(kinds []kind) []byte {
	page := bytes.NewBufferString(generated + "# API reference\n\nThe kinds of the built-in services. `kubectl explain` has the same words, and the CRDs in [`api`](../../api) have each limit.\n")
	for _, k := range kinds {
		where := "the provider workspace"
		if k.export != "" {
			where = "workspaces that bind `" + k.export + "`"
		}
		for _, version := range k.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			fmt.Fprintf(page, "\n## %s\n\n`%s/%s`, %s, in %s.\n\n%s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", k.Spec.Names.Kind, k.Spec.Group, version.Name,
				strings.Replace(strings.ToLower(string(k.Spec.Scope)), "cluster", "cluster-scoped", 1), where, cell(root.Description))
			for _, f := range fieldsOf(*root, "") {
				value := map[bool]string{true: "Required"}[f.required]
				if f.Default != nil {
					value = "`" + strings.Trim(string(f.Default.Raw), `"`) + "`"
				}
				fmt.Fprintf(page, "| `%s` | %s | %s | %s |\n", f.path, typeOf(f.schema), value, cell(f.Description))
			}
		}
	}
	return page.Bytes()
}

func typeOf(s schema) string {
	switch inner, step := element(s); {
	case step == "[]":
		return "list of " + typeOf(inner)
	case step != "":
		return "map of " + typeOf(inner)
	case s.XIntOrString:
		return "quantity"
	case s.Format == "date-time":
		return "time"
	case len(s.Enum) > 0:
		var values []string
		for _, value := range s.Enum {
			values = append(values, strings.ReplaceAll(string(value.Raw), `"`, "`"))
		}
		return strings.Join(values, ", ")
	}
	return s.Type
}

// cell keeps text on one line of a Markdown table, and from being read as markup.
func cell(text string) string {
	return strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;", "$", `\$`).Replace(strings.Join(strings.Fields(text), " "))
}
