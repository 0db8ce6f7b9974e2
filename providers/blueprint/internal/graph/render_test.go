package graph

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/providers/internal/external"
)

// A fakeApplier keeps the children by name.
type fakeApplier map[string]*unstructured.Unstructured

func (f fakeApplier) Read(_ *Resource, query external.Query) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, obj := range f {
		if obj.GetNamespace() == query.Namespace && query.Matches(obj) {
			found = append(found, obj.DeepCopy())
		}
	}
	return found, nil
}

func (f fakeApplier) SecretData(_ *Resource, key types.NamespacedName) (map[string][]byte, error) {
	name := key.Name
	if f[name] == nil {
		return nil, nil
	}
	var secret corev1.Secret
	err := kruntime.DefaultUnstructuredConverter.FromUnstructured(f[name].Object, &secret)
	return secret.Data, err
}

func (f fakeApplier) Apply(_ *Resource, child *unstructured.Unstructured) error {
	f[child.GetName()] = child
	return nil
}

// render runs a Renderer for an instance with the given spec.
func render(t *testing.T, overlay, spec string, applied fakeApplier) (*Renderer, error) {
	t.Helper()
	g, err := compile(t, overlay)
	if err != nil {
		t.Fatal(err)
	}
	instance := &unstructured.Unstructured{}
	text := "{apiVersion: example.com/v1, kind: App, metadata: {name: app, namespace: home}, spec: " + spec + "}"
	if err := yaml.Unmarshal([]byte(text), instance); err != nil {
		t.Fatal(err)
	}
	renderer := g.NewRenderer(t.Context(), instance, Inputs{
		Path:               "root:acme",
		Cluster:            "abc",
		Config:             map[string]string{"size": "big"},
		BackendNamespaceOf: func(namespace string) string { return "backend-" + namespace },
	})
	return renderer, renderer.Run(applied)
}

func mustRender(t *testing.T, overlay, spec string, applied fakeApplier) *Renderer {
	t.Helper()
	renderer, err := render(t, overlay, spec, applied)
	if err != nil {
		t.Fatal(err)
	}
	return renderer
}

func mustStatus(t *testing.T, renderer *Renderer) map[string]any {
	t.Helper()
	fields, failures := renderer.Status()
	if len(failures) > 0 {
		t.Errorf("the status fails: %v", failures)
	}
	return fields
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestValuesKeepTheirTypesAndAreNotEvaluated(t *testing.T) {
	overlay := withResource(`apiVersion: other.example.com/v1, kind: Thing, spec: {
		count: "${schema.spec.count + 1}", half: "${schema.spec.ratio / 2.0}", names: "${schema.spec.names}",
		mixed: "${tenant.path}/${config.size}/${schema.spec.count}", text: "${schema.spec.text}",
		absent: "${schema.spec.?free}", literal: '${"${"}x}'}`, "")
	applied := fakeApplier{}
	mustRender(t, overlay, `{count: 2, ratio: 1, names: [a], text: "${config.size}\nkind: Secret"}`, applied)

	want := map[string]any{
		"count":   int64(3),
		"half":    0.5,
		"names":   []any{"a"},
		"mixed":   "root:acme/big/2",
		"text":    "${config.size}\nkind: Secret",
		"literal": "${x}",
	}
	checkEqual(t, "spec", want, applied["a"].Object["spec"])
}

func TestDefaultsDoNotDependOnTheServer(t *testing.T) {
	applied := fakeApplier{}
	mustRender(t, withValue("${schema.spec.text}"), "{newer: 1}", applied)
	checkEqual(t, "data", map[string]any{"x": "none"}, applied["a"].Object["data"])
}

func TestOrderWaitingAndExclusion(t *testing.T) {
	overlay := "resources:" +
		resource("late", "data: {x: '${early.metadata.name}'}", "") +
		resource("early", "", "") +
		resource("slow", "", `readyWhen: ['${slow.data.ready == "yes"}']`) +
		resource("blocked", "data: {x: '${slow.metadata.name}'}", "") +
		resource("incomplete", "data: {x: '${early.data.missing}'}", "") +
		resource("unwanted", "", "includeWhen: ['${schema.spec.count > 5}']") +
		resource("dependent", "data: {x: '${unwanted.metadata.name}'}", "") +
		resource("grid", "metadata: {name: '${row}${column}'}",
			"forEach: [{row: '${schema.spec.names}'}, {column: '${lists.range(2)}'}]") +
		"\nstatus: {cells: '${size(grid)}', nested: {gone: '${unwanted.metadata.name}', there: '${late.data.x}'}}"
	renderer := mustRender(t, overlay, "{count: 1, names: [a, b]}", fakeApplier{})

	var order []string
	for _, child := range renderer.Children {
		order = append(order, child.GetName())
	}
	checkEqual(t, "children", []string{"early", "late", "slow", "a0", "a1", "b0", "b1"}, order)

	wantPending := []string{"blocked waits for slow", "incomplete waits for the data for spec.resources[4].template.data.x"}
	checkEqual(t, "pending", wantPending, renderer.Pending)

	wantStatus := map[string]any{"cells": int64(4), "nested": map[string]any{"there": "early"}}
	checkEqual(t, "status", wantStatus, mustStatus(t, renderer))
}

func TestGeneratedValuesAreStableAndStayOutOfTheStatus(t *testing.T) {
	overlay := withResource("kind: Secret, stringData: {url: 'x:${generated.key}'}", "generate: {key: {length: 40}}") +
		"\nstatus: {name: '${a.metadata.name}', leak: '${dyn(a).data.key}'}"
	applied := fakeApplier{}

	var values []string
	for range 2 {
		renderer := mustRender(t, overlay, "{}", applied)
		checkEqual(t, "status", map[string]any{"name": "a"}, mustStatus(t, renderer))
		data, err := applied.SecretData(nil, types.NamespacedName{Name: "a"})
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, string(data["key"]))
	}

	checkEqual(t, "length", 40, len(values[0]))
	checkEqual(t, "second value", values[0], values[1])
	checkEqual(t, "stringData", map[string]any{"url": "x:" + values[0]}, applied["a"].Object["stringData"])
}

func TestErrorsDoNotQuoteSecrets(t *testing.T) {
	cases := map[string]string{
		"a generated value": withResource("kind: Secret, stringData: {x: '${config[generated.key]}'}", "generate: {key: {}}"),
		"a Secret in a loop variable": withResource("kind: Secret", "generate: {key: {}}") +
			resource("b", "data: {x: '${string(timestamp(s.data.key))}'}", "forEach: [{s: '${[a]}'}]"),
	}
	for name, overlay := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := render(t, overlay, "{}", fakeApplier{})
			if !strings.Contains(fmt.Sprint(err), "withheld") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestLoopsAreSortedAndLimitedCallsCanBeChained(t *testing.T) {
	const spec = "{free: {e: 1, c: 1, a: 1, f: 1, b: 1, d: 1, h: 1, g: 1}}"
	cases := map[string]string{
		"a loop with one variable":   "schema.spec.free.map(k, k).join()",
		"a loop with two variables":  "schema.spec.free.transformList(k, v, k).join('')",
		"a loop over a computed map": "schema.spec.free.transformMap(k, v, v).filter(k, true).distinct().join()",
		"thirty nested calls":        "'zbcdefgh'" + strings.Repeat(".replace('z', 'a')", 30),
	}
	for name, source := range cases {
		t.Run(name, func(t *testing.T) {
			applied := fakeApplier{}
			mustRender(t, withValue("${"+source+"}"), spec, applied)
			checkEqual(t, "data", map[string]any{"x": "abcdefgh"}, applied["a"].Object["data"])
		})
	}
}

func TestTenantsCannotExceedALimit(t *testing.T) {
	spec := "{count: 1000000000, text: " + strings.Repeat("a", 100_000) + ", names: [a, a]}"
	cases := map[string]struct{ overlay, want string }{
		"a huge range":   {withValue("${string(size(lists.range(schema.spec.count)))}"), "lists.range is too large"},
		"a huge replace": {withValue("${schema.spec.text.replace('a', schema.spec.text)}"), "replace is too large"},
		"a huge join":    {withValue("${schema.spec.text.split('').join(schema.spec.text)}"), "join is too large"},
		"nested loops": {
			withValue("${string(lists.range(9999).all(i, lists.range(9999).all(j, true)))}"),
			"costs more than 100000",
		},
		"too many children": {
			withResource("metadata: {name: 'x${i}'}", "forEach: [{i: '${lists.range(101)}'}]"),
			"a forEach may have 100",
		},
		"children that are too large together": {
			withResource("metadata: {name: 'x${i}'}, data: {x: '${schema.spec.text}'}", "forEach: [{i: '${lists.range(99)}'}]"),
			"more than 4 MiB",
		},
		"one name twice": {
			withResource("metadata: {name: '${name}'}", "forEach: [{name: '${schema.spec.names}'}]"),
			`two children would be the ConfigMap "a"`,
		},
		"a path as a name": {
			withResource("metadata: {name: '../${schema.spec.names[0]}'}", ""),
			"does not yield a valid name",
		},
		"an unset field": {withValue("${schema.spec.free}"), "no such key: free"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			applied := fakeApplier{}
			_, err := render(t, tc.overlay, spec, applied)
			if !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %.200v, want %s", err, tc.want)
			}
			checkEqual(t, "applied children", 0, len(applied))
		})
	}
}
