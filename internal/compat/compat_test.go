package compat

import (
	"fmt"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

type schemaSpec = apisv1alpha1.APIResourceSchemaSpec

const (
	text            = "{type: string}"
	emptyObject     = "{type: object}"
	preserveUnknown = "x-kubernetes-preserve-unknown-fields: true"
	objectWithA     = "{type: object, properties: {a: {type: string}}}"
	requiredA       = "{type: object, required: [a], properties: {a: {type: string}}}"
	defaultedA      = "{type: object, required: [a], properties: {a: {type: string, default: x}}}"
	textMap         = "{type: object, additionalProperties: {type: string}}"
)

func parse[T any](t *testing.T, source string) T {
	t.Helper()
	var parsed T
	if err := yaml.Unmarshal([]byte(source), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// storedObject decodes an object as a list from the server is decoded, with whole numbers as integers.
func storedObject(t *testing.T, source string) map[string]any {
	t.Helper()
	return kcpfake.Parse(source).Object
}

func compareSpecs(t *testing.T, from, to string) []Break {
	t.Helper()
	breaks, err := Compare(parse[*schemaSpec](t, from), parse[*schemaSpec](t, to))
	if err != nil {
		t.Fatal(err)
	}
	return breaks
}

// compareField compares two schemas of the field f, which is the only one in the resource.
func compareField(t *testing.T, from, to string) []Break {
	t.Helper()
	const format = "versions: [{name: v1, served: true, storage: true, schema: {type: object, properties: {f: %s}}}]"
	return compareSpecs(t, fmt.Sprintf(format, from), fmt.Sprintf(format, to))
}

func TestCompatibleChanges(t *testing.T) {
	for reason, c := range map[string]struct{ from, to string }{
		"a description and a default": {text, "{type: string, description: new, default: a}"},
		"integer to number":           {"{type: integer}", "{type: number}"},
		"int32 to int64":              {"{type: integer, format: int32}", "{type: integer, format: int64}"},
		"string to int-or-string":     {text, "{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}"},
		"looser limits": {
			from: "{type: string, enum: [a], maxLength: 3, minLength: 2, pattern: a}",
			to:   "{type: string, enum: [b, a], maxLength: 4, minLength: 0}",
		},
		"a divisor of multipleOf":                {"{type: integer, multipleOf: 4}", "{type: integer, multipleOf: 2}"},
		"a required field in a new optional one": {emptyObject, "{type: object, properties: {new: " + requiredA + "}}"},
		"a required field with a default":        {emptyObject, defaultedA},
		"a field that is kept as unknown":        {objectWithA, "{type: object, " + preserveUnknown + "}"},
		"a field that is kept in a map":          {objectWithA, textMap},
		"an enum becomes a pattern and limits that its values pass": {
			from: "{type: string, enum: [Red, Blue]}", to: "{type: string, pattern: '^[A-Z]', minLength: 3, maxLength: 4}",
		},
		"a bound that an enum keeps": {"{type: integer, enum: [1, 2]}", "{type: integer, enum: [1, 2], minimum: 1}"},
		"a CEL rule that an enum keeps": {
			from: "{type: string, enum: [a]}", to: "{type: string, x-kubernetes-validations: [{rule: self.size() == 1}]}",
		},
		"a minLength that the pattern implied":    {"{type: string, pattern: ^a+$}", "{type: string, pattern: ^a+$, minLength: 1}"},
		"a format that the server does not check": {text, "{type: string, format: colour}"},
		"a CEL rule is reformatted, another is removed": {
			from: "{type: string, x-kubernetes-validations: [{rule: a  ==  b}, {rule: c}]}",
			to:   "{type: string, x-kubernetes-validations: [{rule: a == b, message: new}]}",
		},
	} {
		if breaks := compareField(t, c.from, c.to); len(breaks) > 0 {
			t.Errorf("%s: got %v", reason, breaks)
		}
	}
}

func TestBreakingChangesAndWhatTheyAffect(t *testing.T) {
	// Each key is the one break that is expected. affected and unaffected are values of the field.
	for want, c := range map[string]struct{ from, to, affected, unaffected string }{
		"f: the type changes from string to integer": {from: text, to: "{type: integer}", affected: "a"},
		"f: the type changes from number to integer": {
			from: "{type: number}", to: "{type: integer}", affected: "1.5", unaffected: "2",
		},
		"f.a: the field is removed": {from: objectWithA, to: emptyObject, affected: "{a: x}", unaffected: "{}"},
		"f[*].a: the field is removed": {
			from: "{type: array, items: " + objectWithA + "}", to: "{type: array, items: {type: object}}",
			affected: "[{}, {a: x}]", unaffected: "[{}]",
		},
		"f.*: maxLength is now 1": {
			from: textMap, to: "{type: object, additionalProperties: {type: string, maxLength: 1}}",
			affected: "{a: xx}", unaffected: "{a: x}",
		},
		"f: fields that the schema does not name are no longer kept": {
			from: "{type: object, " + preserveUnknown + "}", to: emptyObject, affected: "{a: x}", unaffected: "{}",
		},
		"f.a: the type changes from any to string": {
			from:     "{type: object, " + preserveUnknown + "}",
			to:       "{type: object, " + preserveUnknown + ", properties: {a: {type: string}}}",
			affected: "{a: 1}", unaffected: "{a: x}",
		},
		"f: the field f.a is now required": {
			from: emptyObject, to: requiredA, affected: "{}", unaffected: "{a: x}",
		},
		"f: the required field f.a loses its default": {from: defaultedA, to: requiredA, affected: "{a: x}"},
		"f: null is no longer allowed": {
			from: "{type: string, nullable: true}", to: text, affected: "null", unaffected: "a",
		},
		`f: it now allows only "a"`: {from: text, to: "{type: string, enum: [a]}", affected: "b", unaffected: "a"},
		`f: the enum loses "b"`: {
			from: "{type: string, enum: [a, b]}", to: "{type: string, enum: [a, c]}", affected: "b", unaffected: "a",
		},
		`f: the pattern is now "^a"`: {
			from: "{type: string, pattern: a}", to: "{type: string, pattern: ^a}", affected: "ba", unaffected: "ab",
		},
		`f: the pattern is now "^b"`: {
			from: "{type: string, enum: [a, b]}", to: "{type: string, pattern: ^b}", affected: "a", unaffected: "b",
		},
		"f: minLength is now 1": {
			from: "{type: string, pattern: ^a*$}", to: "{type: string, pattern: ^a*$, minLength: 1}", affected: "''", unaffected: "a",
		},
		"f: the format is now ipv4": {from: text, to: "{type: string, format: ipv4}", affected: "a", unaffected: "127.0.0.1"},
		"f: the format is now int32": {
			from: "{type: integer}", to: "{type: integer, format: int32}", affected: "3000000000", unaffected: "1",
		},
		"f: the minimum is now 2": {
			from: "{type: integer, minimum: 1}", to: "{type: integer, minimum: 2}", affected: "1", unaffected: "2",
		},
		"f: the maximum is now 2, exclusive": {
			from: "{type: integer, maximum: 2}", to: "{type: integer, maximum: 2, exclusiveMaximum: true}",
			affected: "2", unaffected: "1",
		},
		"f: it must now be a multiple of 2": {
			from: "{type: integer}", to: "{type: integer, multipleOf: 2}", affected: "1", unaffected: "2",
		},
		"f: minItems is now 1": {from: "{type: array}", to: "{type: array, minItems: 1}", affected: "[]", unaffected: "[a]"},
		"f: the items must now be unique": {
			from: "{type: array}", to: "{type: array, x-kubernetes-list-type: set}", affected: "[a, a]", unaffected: "[a, b]",
		},
		"f: the items must now be unique by a": {
			from:     "{type: array, items: " + objectWithA + "}",
			to:       "{type: array, items: " + objectWithA + ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [a]}",
			affected: "[{a: x}, {a: x}]", unaffected: "[{a: x}, {a: z}]",
		},
		`f: the validation rule "a" is new`: {
			from: text, to: "{type: string, x-kubernetes-validations: [{rule: a}]}", affected: "a",
		},
		"f: its allOf, anyOf, oneOf or not is new": {
			from: text, to: "{type: string, not: {enum: [a]}}", affected: "a", unaffected: "b",
		},
	} {
		t.Run(want, func(t *testing.T) {
			breaks := compareField(t, c.from, c.to)
			if len(breaks) != 1 || fmt.Sprint(breaks[0].Path, ": ", breaks[0].Reason) != want {
				t.Fatalf("got %v", breaks)
			}

			affects := func(value string) bool { return breaks[0].Affects(storedObject(t, "f: "+value)) }
			if !affects(c.affected) {
				t.Errorf("it does not affect %s", c.affected)
			}
			if c.unaffected != "" && affects(c.unaffected) {
				t.Errorf("it affects %s", c.unaffected)
			}
			if breaks[0].Affects(nil) {
				t.Error("it affects an object without the field")
			}
		})
	}
}

func TestResourcesAndVersions(t *testing.T) {
	version := func(name, flags, schema string) string {
		return fmt.Sprintf("{name: %s, %s, schema: %s}", name, flags, schema)
	}
	const stored = "served: true, storage: true"
	const withBuiltIns = "{type: object, properties: {a: {type: string}, kind: {type: string}, metadata: {type: object}}}"
	original := version("v1", stored, objectWithA)
	onlyServed := version("v1", "served: true", objectWithA)
	sameV2 := version("v2", stored, objectWithA)
	smallerV2 := version("v2", stored, emptyObject)

	for reason, c := range map[string]struct {
		fields   string
		versions []string
		want     string
	}{
		"built-in fields are listed":   {versions: []string{version("v1", stored, withBuiltIns)}},
		"an equal new storage version": {versions: []string{onlyServed, sameV2}},
		"a webhook converts the objects": {
			fields: "conversion: {strategy: Webhook}", versions: []string{onlyServed, smallerV2},
		},
		"nothing converts the objects": {
			versions: []string{onlyServed, smallerV2}, want: "v1 the field is removed in the new storage version, v2",
		},
		"an equal new served version": {versions: []string{original, version("v2", "served: true", objectWithA)}},
		"a new served version lacks a field": {
			versions: []string{original, version("v2", "served: true", emptyObject)},
			want:     "v1 the field is removed in the new version v2, and no webhook converts to it",
		},
		"a version is dropped": {versions: []string{sameV2}, want: "v1 the version is removed"},
		"a version is turned off": {
			versions: []string{version("v1", "storage: true", objectWithA)}, want: "v1 the version is no longer served",
		},
		"another scope": {
			fields: "scope: Cluster", versions: []string{original}, want: " the scope changes from  to Cluster",
		},
		"another kind": {fields: "names: {kind: K}", versions: []string{original}, want: " the kind changes from  to K"},
	} {
		to := c.fields + "\nversions: [" + strings.Join(c.versions, ", ") + "]"
		var got []string
		for _, b := range compareSpecs(t, "versions: ["+original+"]", to) {
			got = append(got, b.Version+" "+b.Reason)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", reason, got, c.want)
		}
	}
}

func TestRemovedSubresources(t *testing.T) {
	breaks := compareSpecs(t, "versions: [{name: v1, subresources: {status: {}, scale: {}}}]", "versions: [{name: v1}]")
	if len(breaks) != 2 {
		t.Errorf("got %v, want one break for each subresource", breaks)
	}
}
