package graph

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

const nestedSchema = `
api:
  schema:
    type: object
    properties:
      ingress: {type: object, properties: {tls: {type: object, properties: {enabled: {type: boolean, default: false}}}}}
      backup: {type: object, required: [to], properties: {to: {type: string}, daily: {type: boolean, default: true}}}
      ports: {type: array, items: {type: object, properties: {probe: {type: object, properties: {path: {type: string, default: /}}}}}}
`

func TestAnObjectThatIsLeftOutGetsItsDefaults(t *testing.T) {
	cases := map[string]struct{ source, want string }{
		"at any depth":                                 {"string(schema.spec.ingress.tls.enabled)", "false"},
		"in the items of a list":                       {"schema.spec.ports[0].probe.path", "/"},
		"not if its presence is tested":                {"string(has(schema.spec.ingress))", "false"},
		"nor if it is selected as an optional":         {"string(schema.spec.?ingress.tls.enabled.orValue(true))", "true"},
		"nor if that is done in a loop":                {"string(schema.spec.ports.exists(port, has(port.probe)))", "false"},
		"nor if it would lack a required field":        {"string('daily' in json.marshal(bindery.spec).split('\"'))", "false"},
		"not in a parent that is only passed on whole": {"json.marshal(schema.spec.ports)", "[{}]"},
		"the spec can be passed on without lifecycle":  {"bindery.spec.map(key, key).join(' ')", "ingress ports"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			applied := fakeApplier{}
			overlay := nestedSchema + withResource(fmt.Sprintf("data: {x: %q}", "${"+tc.source+"}"), "")
			mustRender(t, overlay, "{ports: [{}], lifecycle: {paused: false}}", applied)
			checkEqual(t, "data", map[string]any{"x": tc.want}, applied["a"].Object["data"])
		})
	}
}

func TestStatusSaysWhyAFieldIsLeftOut(t *testing.T) {
	overlay := withResource("kind: Secret, stringData: {x: y1}", "") + resource("copy", "data: {x: '${a.stringData.x}'}", "") + `
status:
  missing: ${copy.data.missing}
  quoting: ${int(copy.data.x) + int(timestamp(copy.data.x))}
  wrong: ${1 / schema.spec.count}`
	fields, failures := mustRender(t, overlay, "{count: 0}", fakeApplier{}).Status()
	checkEqual(t, "fields", map[string]any{}, fields)
	checkEqual(t, "failures", "[spec.status.quoting: it cannot be evaluated; the cause is withheld, since it reads a Secret "+
		"spec.status.wrong: division by zero]", fmt.Sprint(failures))
}

func TestExternalObjects(t *testing.T) {
	const overlay = `
resources:
- {id: login, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}}
- {id: all, externalRef: {apiVersion: v1, kind: Secret, metadata: {selector: {matchLabels: {app: "${schema.metadata.name}"}}}}}
- {id: absent, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: login, namespace: other}}}
- {id: copy, template: {apiVersion: v1, kind: Secret, metadata: {name: copy}, data: "${login.data}"}}
status: {names: "${all.map(s, s.metadata.name)}", data: "${dyn(login).data}", annotations: "${login.metadata.annotations}"}`
	stored := fakeApplier{}
	for _, name := range []string{"login", "b", "a"} {
		stored[name] = &unstructured.Unstructured{Object: map[string]any{"data": map[string]any{"key": "c2VjcmV0"}}}
		stored[name].SetName(name)
		stored[name].SetLabels(map[string]string{"app": "app"})
		stored[name].SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "c2VjcmV0"})
	}

	renderer := mustRender(t, overlay, "{}", stored)
	checkEqual(t, "the copy", map[string]any{"key": "c2VjcmV0"}, stored["copy"].Object["data"])
	checkEqual(t, "pending", []string{`absent waits for the ConfigMap "login"`}, renderer.Pending)
	checkEqual(t, "status", map[string]any{"names": []any{"a", "b", "login"}, "annotations": map[string]any{}}, mustStatus(t, renderer))
}

func TestNamespacesAreTheTenants(t *testing.T) {
	inNamespace := func(id, namespace string) string {
		return resource(id, fmt.Sprintf("metadata: {name: %s, namespace: %q}", id, namespace), "target: Backend")
	}
	applied := fakeApplier{}
	mustRender(t, "resources:"+inNamespace("own", "home")+inNamespace("other", "shop")+
		inNamespace("counterpart", "${bindery.backendNamespaceOf('shop')}")+inNamespace("home", "${bindery.backendNamespace}"), "{}", applied)
	for name, want := range map[string]string{"own": "", "other": "shop", "counterpart": "shop", "home": ""} {
		checkEqual(t, "the namespace of "+name, want, applied[name].GetNamespace())
	}

	_, err := render(t, "resources:"+inNamespace("a", "${schema.spec.text}"), "{text: ../kube-system}", fakeApplier{})
	checkEqual(t, "error", "spec.resources[0].template.metadata.namespace: it does not yield a valid name for a namespace", fmt.Sprint(err))
}

func TestMistakesInResourcesAndTheAPI(t *testing.T) {
	const external = "resources: [{id: a, externalRef: {apiVersion: v1, kind: %s, metadata: {%s}}, %s}]"
	const thing = "apiVersion: other.example.com/v1, kind: Thing"
	cases := map[string]string{
		withResource("apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition", ""): "cannot be a resource",
		withResource("kind: Namespace", "target: Backend, allowClusterScoped: true"):            "Bindery creates the namespaces",
		withResource("kind: PersistentVolumeClaim", "target: Backend, replaceable: true"):       "holds data",
		withResource(thing, "restart: {patch: {spec: {at: now}}}"):                              "must use ${bindery.restart}",
		withResource(thing, "stop: {patch: {spec: {size: '${schema.spec.count}'}}}"):            "undeclared reference to 'schema'",
		withResource(thing, "stop: {patch: {metadata: {name: b}}}"):                             "only labels and annotations",
		withResource("kind: Secret", "stop: {patch: {data: {a: b}}}"):                           "a Secret cannot have this field",
		"api: {scope: Cluster}\n" + withResource("", ""):                                        "it needs a namespace",
		fmt.Sprintf(external, "Secret", "", ""):                                                 "either a name or a selector",
		fmt.Sprintf(external, "Secret", "name: a", "prunable: true"):                            "is only read",
		fmt.Sprintf(external, "Node", "name: a", "target: Backend"):                             "in no tenant's namespace",
		"backend: ${schema.spec.text}":                                                          "cannot have an expression",
		"backendNamespace: {labels: {bindery.dev/tenant: x}}":                                   "one of Bindery's own",
		"backendNamespace: {labels: {a: '${schema.spec.text}'}}":                                "undeclared reference to 'schema'",
		"api: {scale: {specReplicasPath: .spec.text, statusReplicasPath: .status.count}}":       "the path of an integer",
		"api: {scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.none}}":       "a field in spec.status",
		"api: {additionalPrinterColumns: [{name: A, type: string, jsonPath: '.spec['}]}":        "additionalPrinterColumns[0].jsonPath",
		"api: {simpleSchema: {a: string}}":                                                      "either this or simpleSchema",
		"api: {schema: null, simpleSchema: {a: {b: strng}}}":                                    "spec.api.simpleSchema.a.b: unknown type",
		"api: {schema: null, simpleSchema: {a: T}, types: {T: {next: '[]T'}}}":                  "contains itself",
	}
	for overlay, want := range cases {
		if _, err := compile(t, overlay); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", overlay, err, want)
		}
	}
}

func TestASimpleSchemaAlwaysGivesTheSameCRD(t *testing.T) {
	const overlay = `api: {schema: null, simpleSchema: {c: string | required=true, a: string | required=true, b: Port},
  types: {Port: {z: integer | required=true, x: integer | required=true}}}`
	for range 20 {
		g, err := compile(t, overlay)
		if err != nil {
			t.Fatal(err)
		}
		spec := g.rootSchema().Properties["spec"]
		checkEqual(t, "required", "[a c] [x z]", fmt.Sprint(spec.Required, spec.Properties["b"].Required))
	}
}

func TestAnAcceptedVersionIsSparedLaterChecks(t *testing.T) {
	var spec v1alpha1.BlueprintSpec
	if err := yaml.UnmarshalStrict([]byte(baseSpec+"backend: ${x}\nstatus: {a: '${{1: 2}}'}"), &spec); err != nil {
		t.Fatal(err)
	}
	if _, err := CompileAccepted("apps", spec); err != nil {
		t.Error(err)
	}
	if _, err := Compile("apps", spec); err == nil {
		t.Error("it is accepted as a new version too")
	}
}
