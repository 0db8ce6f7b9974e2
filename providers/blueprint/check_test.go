package blueprint

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/providers/internal/offline"
)

const checkedBlueprint = `apiVersion: blueprints.bindery.dev/v1alpha1
kind: Blueprint
metadata:
  name: things
spec:
  version: 1.0.0
  api:
    group: example.com
    version: v1
    kind: Thing
    shortNames: [th]
    schema:
      type: object
      properties:
        size:
          type: integer
          x-kubernetes-validations:
          - rule: self > 0
  resources:
  - id: cluster
    target: Backend
    template:
      apiVersion: postgresql.cnpg.io/v1
      kind: Cluster
      metadata:
        name: a
        labels:
          app.kubernetes.io/name: a
      spec:
        instances: ${schema.spec.size}
  restarts: {timeoutSeconds: 5}
`

func writeFile(t *testing.T, folder, name, text string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCheckPointsAtTheLine(t *testing.T) {
	crds, err := offline.ReadCRDs([]string{"../../test/services/testdata/operators.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	cases := []struct {
		old, new string
		line     int
		want     string
	}{
		{"kind: Blueprint", "kind: BluePrint", 2, "must be Blueprint"},
		{"kind: Blueprint", "kind: Blueprints", 2, "must be Blueprint"},
		{"name: things", "labels: {a: b c}\n  name: things", 4, "metadata.labels"},
		{"[th]", "[T_H]", 11, "spec.api.shortNames[0]"},
		{"self > 0", "self.missing", 18, "compilation failed"},
		{"target:", "targt:", 21, "there is no such field"},
		{"target: Backend", "target: [Backend]", 21, "must be of type string"},
		{"kind: Cluster", "kind: Clustr", 24, "none of the given CRDs"},
		{"io/name: a", "io/name: ${HOME}", 28, "variable of the shell"},
		{"instances:", "instancs:", 30, "there is no such field"},
		{"${schema.spec.size}", "three", 30, "it must be int"},
		{"timeoutSeconds: 5", "timeoutSeconds: -5", 31, "greater than or equal to 1"},
	}
	for _, tc := range cases {
		t.Run(tc.new, func(t *testing.T) {
			path := writeFile(t, t.TempDir(), "a.yaml", strings.Replace(checkedBlueprint, tc.old, tc.new, 1))
			got := fmt.Sprint(check(&bytes.Buffer{}, []string{path}, crds...))
			if !strings.HasPrefix(got, fmt.Sprintf("%s:%d: ", path, tc.line)) || !strings.Contains(got, tc.want) {
				t.Errorf("got %s, want line %d and %s", got, tc.line, tc.want)
			}
		})
	}
}

func TestCheckReadsAFolder(t *testing.T) {
	folder := t.TempDir()
	writeFile(t, folder, "deep/er/a.yml", checkedBlueprint)
	writeFile(t, folder, "instance.json", `{"apiVersion": "example.com/v1", "kind": "Thing"}`)
	writeFile(t, folder, "README.md", "# No YAML: [")
	writeFile(t, folder, ".git/config.yaml", "[")
	var out bytes.Buffer
	if err := check(&out, []string{folder}); err != nil || out.String() != "things 1.0.0 is valid\n" {
		t.Errorf("got %q, %v", &out, err)
	}
}

const definition = `apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: shops}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    spec:
      namespace: string | default=store
      motto: string | default=open all day
    status:
      host: web.${schema.spec.namespace}.svc
  resources:
  - id: config
    externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
  - id: binding
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: web, namespace: "${schema.spec.namespace}", labels: {tier: "${config.data.tier}", open: "yes"}}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
      subjects: [{kind: ServiceAccount, name: web, namespace: "${schema.spec.namespace}"}]
  - id: role
    template: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}
`

func TestAnImportedDefinitionKeepsItsMeaning(t *testing.T) {
	folder := t.TempDir()
	var imported, rendered bytes.Buffer
	if err := importDefinitions(&imported, writeFile(t, folder, "rgd.yaml", definition)); err != nil {
		t.Fatal(err)
	}
	options := renderOptions{instanceFile: writeFile(t, folder, "instance.yaml", `
{apiVersion: kro.run/v1alpha1, kind: Shop, metadata: {name: a}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tier: gold}}`)}
	if err := options.render(&rendered, writeFile(t, folder, "blueprint.yaml", imported.String())); err != nil {
		t.Fatal(err)
	}

	for _, want := range []string{
		`# Review: "role" is cluster-scoped`,
		`default="open all day"`,
		"# binding, in the backend",
		"open: \"yes\"\n    tier: gold",
		"kind: ClusterRole\n  name: reader-tenant-suffix",
		"- kind: ServiceAccount\n  name: web\n  namespace: backend-namespace-store",
		`{"host":"web.backend-namespace-store.svc"}`,
	} {
		if got := imported.String() + rendered.String(); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestImportNamesTheLineOfWhatItCannotTranslate(t *testing.T) {
	cases := []struct{ old, new, want string }{
		{"motto: string", "motto: strng", ":10: "},
		{"host:", "conditions:", ":12: "},
		{"  - id: role\n", "  - id: role\n    retain: true\n", ":24: "},
		{"metadata: {name: reader}", "metadata: {name: reader, ownerReferences: []}", ":24: "},
		{"kind: ResourceGraphDefinition", "kind: Other", "found no ResourceGraphDefinition"},
	}
	for _, tc := range cases {
		var out bytes.Buffer
		err := importDefinitions(&out, writeFile(t, t.TempDir(), "rgd.yaml", strings.Replace(definition, tc.old, tc.new, 1)))
		if !strings.Contains(fmt.Sprint(err), tc.want) || out.Len() > 0 {
			t.Errorf("%s: got %v and %q, want %s", tc.new, err, &out, tc.want)
		}
	}
}
