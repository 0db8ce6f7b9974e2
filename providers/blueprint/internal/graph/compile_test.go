package graph

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

const baseSpec = `
version: 1.0.0
config: {name: c}
api:
  group: example.com
  version: v1
  kind: App
  schema:
    type: object
    properties:
      text: {type: string, default: none}
      count: {type: integer}
      ratio: {type: number}
      names: {type: array, items: {type: string}}
      free: {x-kubernetes-preserve-unknown-fields: true}
`

// compile compiles baseSpec with the fields of overlay, which is YAML, set on top.
func compile(t *testing.T, overlay string) (*Graph, error) {
	t.Helper()
	var spec v1alpha1.BlueprintSpec
	for _, text := range []string{baseSpec, overlay} {
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
	}
	return Compile("apps", spec)
}

// resource returns an entry of spec.resources as YAML. Its template is a ConfigMap that is named after the ID,
// unless templateFields says otherwise.
func resource(id, templateFields, otherFields string) string {
	if !strings.Contains(templateFields, "kind:") {
		templateFields = "kind: ConfigMap, " + templateFields
	}
	if !strings.Contains(templateFields, "apiVersion:") {
		templateFields = "apiVersion: v1, " + templateFields
	}
	if !strings.Contains(templateFields, "metadata:") {
		templateFields = "metadata: {name: " + id + "}, " + templateFields
	}
	return fmt.Sprintf("\n- {id: %s, template: {%s}, %s}", id, templateFields, otherFields)
}

// withResource returns an overlay with one resource, whose ID is "a".
func withResource(templateFields, otherFields string) string {
	return "resources:" + resource("a", templateFields, otherFields)
}

// withValue returns an overlay with one ConfigMap, which has the given value in data.x.
func withValue(value string) string {
	return withResource("data: {x: "+strconv.Quote(value)+"}", "")
}

func TestMistakesNameTheirField(t *testing.T) {
	const x = "spec.resources[0].template.data.x: "
	cases := map[string]struct{ overlay, want string }{
		"a syntax error":      {withValue("${1 +}"), x + "in ${1 +}: Syntax error"},
		"an unknown field":    {withValue("${schema.spec.txt}"), x + "in ${schema.spec.txt}: undefined field 'txt'"},
		"an unknown variable": {withValue("${nobody.name}"), x + "in ${nobody.name}: undeclared reference to 'nobody'"},
		"a wrong result type": {withValue("${schema.spec.count}"), x + "it must be string, and is int"},
		"a wrong operand type": {
			withValue("${schema.spec.text + 1}"),
			x + "in ${schema.spec.text + 1}: found no matching",
		},
		"a list in a string":    {withValue("a ${schema.spec.names}"), "is list(string), which cannot be part of a string"},
		"the instance's status": {withValue("${schema.status.health}"), "undefined field 'status'"},
		"an open expression":    {withValue("${open"), x + "a ${ has no }"},
		"a self-reference":      {withValue("${a.data.y}"), "spec.resources[0]: it depends on itself: a needs a"},
		"a cycle": {
			withValue("${b.data.x}") + resource("b", "data: {x: '${a.data.x}'}", ""),
			"a needs b needs a",
		},

		"a misspelt field":   {withResource("dta: {}", ""), "template.dta: there is no such field"},
		"an unquoted number": {withResource("data: {x: 1}", ""), x + "it must be string, and is int; quote it"},
		"a misspelt kind": {
			withResource("kind: ConfigMp", ""),
			"template.kind: the kind ConfigMp is unknown in v1",
		},
		"a kind that kcp lacks": {
			withResource("kind: Service", ""),
			"a workspace has no Service; set the target to Backend",
		},
		"a cluster-scoped kind": {withResource("kind: PersistentVolume", "target: Backend"), "set allowClusterScoped"},
		"a computed kind":       {withResource("kind: '${x}'", ""), "template: it needs an apiVersion and a kind"},
		"no name":               {withResource("metadata: '${x}'", ""), "template.metadata.name: it is missing"},
		"a number as a namespace": {
			withResource("metadata: {name: a, namespace: '${schema.spec.count}'}", ""),
			"metadata.namespace: ",
		},
		"readyWhen is no bool":    {withResource("", "readyWhen: ['${1}']"), "readyWhen[0]: it must be bool"},
		"forEach is no list":      {withResource("", "forEach: [{v: '${1}'}]"), "forEach[0].v: it must be list"},
		"generate in a ConfigMap": {withResource("", "generate: {k: {}}"), "generate: only a Secret"},
		"one ID twice": {
			withResource("", "") + resource("a", "", ""),
			`spec.resources[1].id: the name "a" is taken`,
		},
		"too many resources": {"resources:" + strings.Repeat(resource("a", "", ""), 65), "more than the limit of 64"},
		"a reserved ID":      {"resources:" + resource("schema", "", ""), "reserved word"},

		"secret data in the status": {
			withResource("kind: Secret", "") + "\nstatus: {leak: '${a.data.x}'}",
			"spec.status.leak: in ${a.data.x}: undefined field 'data'",
		},
		"a built-in status field": {"status: {health: good}", "spec.status.health: that field is reserved"},
		"a requirement without a name": {
			"requires: [{blueprint: other, id: other}]",
			"spec.requires[0].name: it is needed",
		},
		"a wrong version range": {"requires: [{blueprint: other, version: newest}]", "spec.requires[0].version"},
		"a short version":       {"version: '1.0'", "spec.version"},
		"a property without a type": {
			"api: {schema: {type: object, properties: {a: {}}}}",
			"spec.api.schema.properties[a].type: Required value",
		},
		"an unknown type": {
			"api: {schema: {type: object, properties: {a: {type: text}}}}",
			`spec.api.schema.properties.a.type: "text" is not a type`,
		},
		"a default of the wrong type": {
			"api: {schema: {type: object, properties: {a: {type: string, default: 1}}}}",
			"spec.api.schema.properties.a.default",
		},
		"a misspelt keyword": {
			"api: {schema: {type: object, propertis: {}}}",
			`spec.api.schema: unknown field "propertis"`,
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := compile(t, tc.overlay)
			if !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got  %v\nwant %s", err, tc.want)
			}
		})
	}
}

func TestPluralOf(t *testing.T) {
	plurals := map[string]string{"App": "apps", "Gateway": "gateways", "Policy": "policies", "Box": "boxes"}
	for kind, want := range plurals {
		if got := PluralOf(v1alpha1.BlueprintSpec{API: v1alpha1.API{Kind: kind}}); got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}
