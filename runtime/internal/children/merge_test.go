package children

import (
	"testing"

	"github.com/google/go-cmp/cmp"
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
			_, previousPaths, err := merge(object(t, c.previous), object(t, c.previous), "", "us")
			fakekcp.ExpectError(t, err, "")
			got, _, err := merge(object(t, c.live), object(t, c.desired), previousPaths, "us")
			fakekcp.ExpectError(t, err, "")
			if diff := cmp.Diff(object(t, c.want), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
