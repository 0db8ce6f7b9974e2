package graph

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

const head = `
version: 1.0.0
config: {name: c}
api: {group: example.com, version: v1, kind: App, schema: {type: object, properties: {
  text: {type: string, default: none}, count: {type: integer}, ratio: {type: number}, names: {type: array, items: {type: string}}, free: {x-kubernetes-preserve-unknown-fields: true}}}}
`

func compile(t *testing.T, body string) (*Graph, error) {
	t.Helper()
	var spec v1alpha1.BlueprintSpec
	for _, text := range []string{head, body} {
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
	}
	return Compile("apps", spec)
}

// resource is a ConfigMap, unless its fields say otherwise.
func resource(id, fields, more string) string {
	if !strings.Contains(fields, "kind:") {
		fields = "kind: ConfigMap, " + fields
	}
	if !strings.Contains(fields, "apiVersion:") {
		fields = "apiVersion: v1, " + fields
	}
	if !strings.Contains(fields, "metadata:") {
		fields = "metadata: {name: " + id + "}, " + fields
	}
	return fmt.Sprintf("\n- {id: %s, template: {%s}, %s}", id, fields, more)
}

func one(fields, more string) string { return "resources:" + resource("a", fields, more) }

func value(expression string) string { return one("data: {x: "+strconv.Quote(expression)+"}", "") }

func TestMistakesNameTheirField(t *testing.T) {
	const x = "spec.resources[0].template.data.x: "
	for body, want := range map[string]string{
		value("${1 +}"):                     x + "in ${1 +}: Syntax error",
		value("${schema.spec.txt}"):         x + "in ${schema.spec.txt}: undefined field 'txt'",
		value("${nobody.name}"):             x + "in ${nobody.name}: undeclared reference to 'nobody'",
		value("${schema.spec.count}"):       x + "it must be string, and is int",
		value("${schema.spec.text + 1}"):    x + "in ${schema.spec.text + 1}: found no matching overload",
		value("a ${schema.spec.names}"):     x + "${schema.spec.names} is list(string), which cannot be part of a string",
		value("${schema.status.health}"):    x + "in ${schema.status.health}: undefined field 'status'",
		value("${open"):                     x + "a ${ has no }",
		value("${a.data.y}"):                "spec.resources[0]: it depends on itself: a needs a",
		one("dta: {}", ""):                  "template.dta: there is no such field",
		one("data: {x: 1}", ""):             x + "it must be string, and is int; quote it",
		one("kind: ConfigMp", ""):           "template.kind: the kind ConfigMp is unknown in v1",
		one("kind: Service", ""):            "a workspace has no Service; set the target to Backend",
		one("kind: Namespace", ""):          "Namespace is cluster-scoped",
		one("kind: '${x}'", ""):             "template: it needs an apiVersion and a kind",
		one("metadata: '${x}'", ""):         "template.metadata.name: it is missing",
		one("", "readyWhen: ['${1}']"):      "readyWhen[0]: it must be bool",
		one("", "forEach: [{v: '${1}'}]"):   "forEach[0].v: it must be list",
		one("", "generate: {k: {}}"):        "generate: only a Secret",
		one("", "") + resource("a", "", ""): `spec.resources[1].id: the name "a" is taken`,
		one("metadata: {name: a, namespace: '${schema.spec.text}'}", ""):     "metadata.namespace: children are kept",
		value("${b.data.x}") + resource("b", "data: {x: '${a.data.x}'}", ""): "it depends on itself: a needs b needs a",
		one("kind: Secret", "") + "\nstatus: {leak: '${a.data.x}'}":          "spec.status.leak: in ${a.data.x}: undefined field 'data'",
		"resources:" + strings.Repeat(resource("a", "", ""), 65):             "more than the limit of 64",
		"resources:" + resource("schema", "", ""):                            "reserved word",
		"status: {health: good}":                                             "spec.status.health: that field is reserved",
		"requires: [{blueprint: other, id: other}]":                          "spec.requires[0].name: it is needed",
		"version: '1.0'": "spec.version",
		"requires: [{blueprint: other, version: newest}]":                            "spec.requires[0].version",
		"api: {schema: {type: object, properties: {a: {}}}}":                         "spec.api.schema.properties[a].type: Required value",
		"api: {schema: {type: object, properties: {a: {type: text}}}}":               `spec.api.schema.properties.a.type: "text" is not a type`,
		"api: {schema: {type: object, properties: {a: {type: string, default: 1}}}}": "spec.api.schema.properties.a.default",
		"api: {schema: {type: object, propertis: {}}}":                               `spec.api.schema: unknown field "propertis"`,
	} {
		if _, err := compile(t, body); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.200s\ngot  %v\nwant %s", body, err, want)
		}
	}
}

// A memory is a world that keeps what it is given.
type memory map[string]*unstructured.Unstructured

func (m memory) SecretData(_ *Resource, name string) (map[string][]byte, error) {
	var secret corev1.Secret
	if m[name] == nil {
		return nil, nil
	}
	err := kruntime.DefaultUnstructuredConverter.FromUnstructured(m[name].Object, &secret)
	return secret.Data, err
}

func (m memory) Apply(_ *Resource, child *unstructured.Unstructured) error {
	m[child.GetName()] = child
	return nil
}

func render(t *testing.T, body, spec string, world memory) (*Renderer, error) {
	t.Helper()
	g, err := compile(t, body)
	instance := &unstructured.Unstructured{}
	if err := errors.Join(err, yaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: App, metadata: {name: app}, spec: "+spec+"}"), instance)); err != nil {
		t.Fatal(err)
	}
	p := g.NewRenderer(instance, "root:acme", "abc", map[string]string{"size": "big"})
	return p, p.Run(world)
}

func TestValuesKeepTheirTypesAndStayValues(t *testing.T) {
	world := memory{}
	_, err := render(t, one(`apiVersion: other.example.com/v1, kind: Thing, spec: {count: "${schema.spec.count + 1}", half: "${schema.spec.ratio / 2.0}", names: "${schema.spec.names}",
		mixed: "${tenant.path}/${config.size}/${schema.spec.count}", text: "${schema.spec.text}", absent: "${schema.spec.?free}", literal: '${"${"}x}'}`, ""),
		`{count: 2, ratio: 1, names: [a], text: "${config.size}\nkind: Secret"}`, world)
	want := map[string]any{"count": int64(3), "half": 0.5, "names": []any{"a"}, "mixed": "root:acme/big/2", "text": "${config.size}\nkind: Secret", "literal": "${x}"}
	if err != nil || !reflect.DeepEqual(world["a"].Object["spec"], want) {
		t.Errorf("got %v, %v", world["a"], err)
	}
}

func TestDefaultsDoNotDependOnTheServer(t *testing.T) {
	world := memory{}
	if _, err := render(t, value("${schema.spec.text}"), "{newer: 1}", world); err != nil || fmt.Sprint(world["a"].Object["data"]) != "map[x:none]" {
		t.Errorf("got %v, %v", world["a"], err)
	}
}

func TestOrderWaitingAndExclusion(t *testing.T) {
	p, err := render(t, "resources:"+
		resource("late", "data: {x: '${early.metadata.name}'}", "")+
		resource("early", "", "")+
		resource("slow", "", "readyWhen: ['${slow.data.ready == \"yes\"}']")+
		resource("held", "data: {x: '${slow.metadata.name}'}", "")+
		resource("hungry", "data: {x: '${early.data.missing}'}", "")+
		resource("unwanted", "", "includeWhen: ['${schema.spec.count > 5}']")+
		resource("follower", "data: {x: '${unwanted.metadata.name}'}", "")+
		resource("grid", "metadata: {name: '${row}${column}'}", "forEach: [{row: '${schema.spec.names}'}, {column: '${lists.range(2)}'}]")+
		"\nstatus: {cells: '${size(grid)}', nested: {gone: '${unwanted.metadata.name}', there: '${late.data.x}'}}",
		"{count: 1, names: [a, b]}", memory{})
	var order []string
	for _, child := range p.Children {
		order = append(order, child.GetName())
	}
	const want = "[early late slow a0 a1 b0 b1] [held waits for slow hungry waits for the data for spec.resources[4].template.data.x] map[cells:4 nested:map[there:early]] <nil>"
	if got := fmt.Sprint(order, p.Pending, p.Status(), err); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestGeneratedValuesStayAndNeverShow(t *testing.T) {
	world := memory{}
	body := one("kind: Secret, stringData: {url: 'x:${generated.key}'}", "generate: {key: {length: 40}}") + "\nstatus: {name: '${a.metadata.name}', leak: '${dyn(a).data.key}'}"
	var values []string
	for range 2 {
		p, err := render(t, body, "{}", world)
		stored, _ := world.SecretData(nil, "a")
		if values = append(values, string(stored["key"])); err != nil || fmt.Sprint(p.Status()) != "map[name:a]" {
			t.Fatal(p.Status(), err)
		}
	}
	if len(values[0]) != 40 || values[0] != values[1] || !strings.Contains(fmt.Sprint(world["a"]), "x:"+values[0]) {
		t.Errorf("got %q", values)
	}
	for _, body := range []string{
		one("kind: Secret, stringData: {x: '${config[generated.key]}'}", "generate: {key: {}}"),
		one("kind: Secret", "generate: {key: {}}") + resource("b", "data: {x: '${string(timestamp(s.data.key))}'}", "forEach: [{s: '${[a]}'}]"),
	} {
		if _, err := render(t, body, "{}", world); !strings.Contains(fmt.Sprint(err), "withheld") {
			t.Errorf("got %v", err)
		}
	}
}

func TestMapsAreWalkedInOrderAndCallsCanBeChained(t *testing.T) {
	const letters = "{e: 1, c: 1, a: 1, f: 1, b: 1, d: 1, h: 1, g: 1}"
	for _, expression := range []string{
		"schema.spec.free.map(k, k).join()",
		"schema.spec.free.transformList(k, v, k).join('')",
		"schema.spec.free.transformMap(k, v, v).filter(k, true).distinct().join()",
		"'zbcdefgh'" + strings.Repeat(".replace('z', 'a')", 30),
	} {
		world := memory{}
		if _, err := render(t, value("${"+expression+"}"), "{free: "+letters+"}", world); err != nil || fmt.Sprint(world["a"].Object["data"]) != "map[x:abcdefgh]" {
			t.Errorf("%s: got %v, %v", expression, world["a"], err)
		}
	}
}

func TestTenantsCannotPassALimit(t *testing.T) {
	long := "{count: 1000000000, text: " + strings.Repeat("a", 100_000) + ", names: [a, a]}"
	for body, want := range map[string]string{
		value("${string(size(lists.range(schema.spec.count)))}"):                                                   "lists.range is too large",
		value("${schema.spec.text.replace('a', schema.spec.text)}"):                                                "replace is too large",
		value("${schema.spec.text.split('').join(schema.spec.text)}"):                                              "join is too large",
		value("${string(lists.range(9999).all(i, lists.range(9999).all(j, true)))}"):                               "costs more than 100000",
		one("metadata: {name: 'x${i}'}", "forEach: [{i: '${lists.range(101)}'}]"):                                  "a forEach may have 100",
		one("metadata: {name: 'x${i}'}, data: {x: '${schema.spec.text}'}", "forEach: [{i: '${lists.range(99)}'}]"): "more than 4 MiB",
		one("metadata: {name: '${name}'}", "forEach: [{name: '${schema.spec.names}'}]"):                            `two children would be the ConfigMap "a"`,
		one("metadata: {name: '../${schema.spec.names[0]}'}", ""):                                                  "does not yield a valid name",
		value("${schema.spec.free}"):                                                                               "no such key: free",
	} {
		world := memory{}
		if _, err := render(t, body, long, world); !strings.Contains(fmt.Sprint(err), want) || len(world) > 0 {
			t.Errorf("%s\ngot %.200v and %d children, want %s", body, err, len(world), want)
		}
	}
}
