package compat

import (
	"fmt"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func withField(t *testing.T, field string) *apisv1alpha1.APIResourceSchemaSpec {
	t.Helper()
	return parse[*apisv1alpha1.APIResourceSchemaSpec](t, `{versions: [{name: v1, served: true, storage: true, schema: {type: object, properties: {f: `+field+`}}}]}`)
}

func TestFields(t *testing.T) {
	const keep, text = "x-kubernetes-preserve-unknown-fields: true", "{type: string}"
	for _, c := range []struct{ from, to, want, hurt, spared string }{
		{from: text, to: "{type: string, description: new, default: a}"},
		{from: "{type: integer}", to: "{type: number}"},
		{from: "{type: integer, format: int32}", to: "{type: integer, format: int64}"},
		{from: text, to: "{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}"},
		{from: "{type: string, enum: [a], maxLength: 3, minLength: 2, pattern: a}", to: "{type: string, enum: [b, a], maxLength: 4, minLength: 0}"},
		{from: "{type: integer, multipleOf: 4}", to: "{type: integer, multipleOf: 2}"},
		{from: "{type: object}", to: "{type: object, properties: {new: {type: object, required: [a], properties: {a: " + text + "}}}}"},
		{from: "{type: object}", to: "{type: object, required: [a], properties: {a: {type: string, default: x}}}"},
		{from: "{type: object, properties: {a: " + text + "}}", to: "{type: object, " + keep + "}"},
		{from: "{type: object, properties: {a: " + text + "}}", to: "{type: object, additionalProperties: " + text + "}"},
		{from: "{type: string, x-kubernetes-validations: [{rule: a  ==  b}, {rule: c}]}", to: "{type: string, x-kubernetes-validations: [{rule: a == b, message: new}]}"},

		{text, "{type: integer}", "f: the type changes from string to integer", "a", ""},
		{"{type: number}", "{type: integer}", "f: the type changes from number to integer", "1.5", "2"},
		{"{type: object, properties: {a: " + text + "}}", "{type: object}", "f.a: the field is removed", "{a: x}", "{}"},
		{"{type: array, items: {type: object, properties: {a: " + text + "}}}", "{type: array, items: {type: object}}", "f[*].a: the field is removed", "[{}, {a: x}]", "[{}]"},
		{"{type: object, additionalProperties: " + text + "}", "{type: object, additionalProperties: {type: string, maxLength: 1}}", "f.*: maxLength is now 1", "{a: xx}", "{a: x}"},
		{"{type: object, " + keep + "}", "{type: object}", "f: fields that the schema does not name are no longer kept", "{a: x}", "{}"},
		{"{type: object, " + keep + "}", "{type: object, " + keep + ", properties: {a: " + text + "}}", "f.a: the type changes from any to string", "{a: 1}", "{a: x}"},
		{"{type: object}", "{type: object, required: [a], properties: {a: " + text + "}}", "f: the field f.a is now required", "{}", "{a: x}"},
		{"{type: object, required: [a], properties: {a: {type: string, default: x}}}", "{type: object, required: [a], properties: {a: " + text + "}}", "f: the required field f.a loses its default", "{a: x}", ""},
		{"{type: string, nullable: true}", text, "f: null is no longer allowed", "null", "a"},
		{text, "{type: string, enum: [a]}", `f: only "a" are allowed now`, "b", "a"},
		{"{type: string, enum: [a, b]}", "{type: string, enum: [a, c]}", `f: the enum loses "b"`, "b", "a"},
		{"{type: string, pattern: a}", "{type: string, pattern: ^a}", `f: the pattern is now "^a"`, "ba", "ab"},
		{text, "{type: string, format: ipv4}", "f: the format is now ipv4", "a", "127.0.0.1"},
		{"{type: integer}", "{type: integer, format: int32}", "f: the format is now int32", "3000000000", "1"},
		{"{type: integer, minimum: 1}", "{type: integer, minimum: 2}", "f: the minimum is now 2", "1", "2"},
		{"{type: integer, maximum: 2}", "{type: integer, maximum: 2, exclusiveMaximum: true}", "f: the maximum is now 2, exclusive", "2", "1"},
		{"{type: integer}", "{type: integer, multipleOf: 2}", "f: it must now be a multiple of 2", "1", "2"},
		{"{type: array}", "{type: array, minItems: 1}", "f: minItems is now 1", "[]", "[a]"},
		{"{type: array}", "{type: array, x-kubernetes-list-type: set}", "f: the items must now be unique", "[a, a]", "[a, b]"},
		{"{type: array}", "{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]}", "f: the items must now be unique by k", "[]", ""},
		{text, "{type: string, x-kubernetes-validations: [{rule: a}]}", `f: the validation rule "a" is new`, "a", ""},
		{text, "{type: string, not: {enum: [a]}}", "f: its allOf, anyOf, oneOf or not is new", "a", "b"},
	} {
		breaks, err := Compare(withField(t, c.from), withField(t, c.to))
		var got []string
		for _, b := range breaks {
			got = append(got, fmt.Sprint(b.Path, ": ", b.Reason))
		}
		if err != nil || strings.Join(got, "; ") != c.want {
			t.Errorf("from %s to %s: got %q, %v, want %q", c.from, c.to, got, err, c.want)
			continue
		}
		affects := func(value string) bool { return breaks[0].Affects(parse[map[string]any](t, "f: "+value)) }
		if c.want != "" && (!affects(c.hurt) || c.spared != "" && affects(c.spared) || breaks[0].Affects(nil)) {
			t.Errorf("%s: it should affect %s, and neither %s nor an object without the field", c.want, c.hurt, c.spared)
		}
	}
}

func TestResourcesAndVersions(t *testing.T) {
	const v1, wide = "{name: v1, served: true, storage: true, schema: ", "{type: object, properties: {a: {type: string}}}}"
	const old, v2 = "{name: v1, served: true, schema: " + wide, "{name: v2, served: true, storage: true, schema: "
	for to, want := range map[string]string{
		"versions: [" + v1 + "{type: object, properties: {a: {type: string}, kind: {type: string}, metadata: {type: object}}}}]": "",
		"versions: [" + old + ", " + v2 + wide + "]":                                          "",
		"conversion: {strategy: Webhook}, versions: [" + old + ", " + v2 + "{type: object}}]": "",
		"versions: [" + old + ", " + v2 + "{type: object}}]":                                  "v1 the field is removed in the new storage version, v2",
		"versions: [" + v2 + wide + "]":                                                       "v1 the version is removed",
		"versions: [{name: v1, storage: true, schema: " + wide + "]":                          "v1 the version is no longer served",
		"scope: Cluster, versions: [" + v1 + wide + "]":                                       " the scope changes from  to Cluster",
		"names: {kind: K}, versions: [" + v1 + wide + "]":                                     " the kind changes from  to K",
	} {
		type spec = *apisv1alpha1.APIResourceSchemaSpec
		breaks, err := Compare(parse[spec](t, "{versions: ["+v1+wide+"]}"), parse[spec](t, "{"+to+"}"))
		var got []string
		for _, b := range breaks {
			got = append(got, b.Version+" "+b.Reason)
		}
		if err != nil || strings.Join(got, "; ") != want {
			t.Errorf("to %s: got %q, %v, want %q", to, got, err, want)
		}
	}
}

func TestRemovedSubresources(t *testing.T) {
	type spec = *apisv1alpha1.APIResourceSchemaSpec
	breaks, err := Compare(parse[spec](t, "{versions: [{name: v1, subresources: {status: {}, scale: {}}}]}"), parse[spec](t, "{versions: [{name: v1}]}"))
	if err != nil || len(breaks) != 2 {
		t.Errorf("got %v, %v", breaks, err)
	}
}
