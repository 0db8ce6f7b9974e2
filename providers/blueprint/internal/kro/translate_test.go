package kro

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestWhatAPodRefersToIsFoundInTheBackend(t *testing.T) {
	const definition = `
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: apps}
spec:
  schema: {apiVersion: v1, kind: App, spec: {name: string}}
  resources:
  - {id: mounted, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}}
  - {id: read, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}
  - id: pod
    template:
      apiVersion: v1
      kind: Pod
      metadata: {name: a, namespace: shop}
      spec:
        containers:
        - name: a
          image: ${read.data.image}
          envFrom: [{secretRef: {name: "${mounted.metadata.name}"}}]
          args: ["http://${schema.spec.name}.shop.svc", "http://db.${schema.metadata.namespace}:80"]
`
	var obj unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(definition), &obj); err != nil {
		t.Fatal(err)
	}
	result, mistakes := Translate(&obj)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	got := string(result.Blueprint) + strings.Join(result.Notes, "\n")
	for part, want := range map[string]bool{
		"id: mountedInBackend": true,
		"id: readInBackend":    false,
		`http://${schema.spec.name}.${bindery.backendNamespaceOf("shop")}.svc`: true,
		"If it is a host name in the backend":                                  true,
	} {
		if strings.Contains(got, part) != want {
			t.Errorf("%s: want %t in\n%s", part, want, got)
		}
	}
}
