package children

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestMerge(t *testing.T) {
	const (
		widget = "{apiVersion: example.com/v1, kind: Widget, "
		pod    = "{apiVersion: v1, kind: Pod, "
		theirs = `metadata: {managedFields: [{manager: other, fieldsV1: {"f:spec": {"f:b": {}}}}]}, `
	)
	for reason, c := range map[string]struct{ previous, live, desired, want string }{
		"a field that is no longer desired is removed": {
			previous: widget + "spec: {a: 1, b: 2}}",
			live:     widget + "spec: {a: 1, b: 2, default: 3}}",
			desired:  widget + "spec: {a: 1}}",
			want:     widget + "spec: {a: 1, default: 3}}",
		},
		"unless another manager owns it too": {
			previous: widget + "spec: {a: 1, b: 2}}",
			live:     widget + theirs + "spec: {a: 1, b: 2}}",
			desired:  widget + "spec: {a: 1}}",
			want:     widget + theirs + "spec: {a: 1, b: 2}}",
		},
		"a struct that is no longer desired goes with its defaults": {
			previous: widget + "spec: {a: 1, probe: {port: 80}}}",
			live:     widget + "spec: {a: 1, probe: {port: 80, timeout: 1}}}",
			desired:  widget + "spec: {a: 1}}",
			want:     widget + "spec: {a: 1}}",
		},
		"a list of an unknown kind is one value": {
			previous: widget + "spec: {items: [a]}}",
			live:     widget + "spec: {items: [a, added]}}",
			desired:  widget + "spec: {items: [b]}}",
			want:     widget + "spec: {items: [b]}}",
		},
		"a list of a built-in kind is merged by its keys": {
			previous: pod + "spec: {containers: [{name: app, image: old}]}}",
			live:     pod + "spec: {containers: [{name: app, image: old}, {name: sidecar}]}}",
			desired:  pod + "spec: {containers: [{name: app, image: new}]}}",
			want:     pod + "spec: {containers: [{name: app, image: new}, {name: sidecar}]}}",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			_, previousPaths, err := new(ApplySet).merge(object(t, c.previous), object(t, c.previous), "", "us")
			fakekcp.ExpectError(t, err, "")
			got, _, err := new(ApplySet).merge(object(t, c.live), object(t, c.desired), previousPaths, "us")
			fakekcp.ExpectError(t, err, "")
			if diff := cmp.Diff(object(t, c.want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestACRDsListTypeDecidesWhetherOthersItemsStay(t *testing.T) {
	var crd apiextensionsv1.CustomResourceDefinition
	fakekcp.ExpectError(t, yaml.Unmarshal([]byte(`
spec:
  group: a.io
  names: {kind: A}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          set: {type: array, x-kubernetes-list-type: set, items: {type: string}}
          atomic: {type: array, items: {type: string}}`), &crd), "")
	schemas, err := SchemasOf([]*apiextensionsv1.CustomResourceDefinition{&crd})
	fakekcp.ExpectError(t, err, "")

	withLists := func(set, atomic string) *unstructured.Unstructured {
		return object(t, "{apiVersion: a.io/v1, kind: A, metadata: {name: a}, set: "+set+", atomic: "+atomic+"}")
	}
	got, _, err := (&ApplySet{Schemas: schemas}).merge(withLists("[ours, theirs]", "[ours, theirs]"), withLists("[ours]", "[ours]"), "", "us")
	fakekcp.ExpectError(t, err, "")
	if diff := cmp.Diff(withLists("[ours, theirs]", "[ours]"), got); diff != "" {
		t.Error(diff)
	}
}
