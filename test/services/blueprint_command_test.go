package services

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bindery-kcp/bindery/providers/blueprint"
)

func run(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := blueprint.Provider().Commands()[0]
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	_ = cmd.Execute() // It prints the error.
	return out.String()
}

func written(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestBlueprintCommands(t *testing.T) {
	instances := "--instance=" + examples + "instances.yaml"
	for _, c := range []struct{ args, want []string }{
		{[]string{"check", sampleBlueprint, examples + "webapp.yaml", examples + "postgres.yaml", examples + "robots.yaml"},
			[]string{"greetings 1.0.0 is valid\nwebapps 1.0.0 is valid\ndatabases 1.0.0 is valid\nrobots 1.0.0 is valid\n"}},
		{[]string{"check", examples, "--crd=testdata/operators.yaml"}, []string{"wikis 1.0.0 is valid\nbackoffices 1.0.0 is valid\npostgresclusters 1.0.0 is valid\n"}},
		{[]string{"check", written(t, "\ufeff"+file(t, sampleBlueprint, "\n", "\r\n"))}, []string{"is valid"}},
		{[]string{"check", written(t, file(t, sampleBlueprint, "spec.who", "spec.whom", "card.data", "cart.data"))},
			[]string{`: Blueprint "greetings": spec.resources[0].template.data.text`, "spec.status.text"}},
		{[]string{"check", written(t, file(t, sampleBlueprint, "target:", "targt:"))}, []string{"spec.resources[0].targt: there is no such field"}},
		{[]string{"check", examples + "instances.yaml"}, []string{"found no Blueprint"}},
		{[]string{"render", sampleBlueprint, "--instance", written(t, greeting), "--tenant=root:acme"}, []string{"text: Hello, world\n  workspace: root:acme\n"}},
		{[]string{"render", sampleBlueprint, "--instance", written(t, greeting[:len(greeting)-1]+", spec: {whom: x}}")}, []string{"spec.whom: there is no such field"}},
		{[]string{"render", sampleBlueprint, "--instance", written(t, greeting[:len(greeting)-1]+", spec: {who: 1}}")}, []string{"spec.who in body must be of type string"}},
		{[]string{"render", sampleBlueprint, instances}, []string{"found no Greeting"}},
		{[]string{"render", examples + "webapp.yaml", instances}, []string{"# deployment, in the backend", "replicas: 2", "memory: 256Mi", "username: YWRtaW4="}},
		{[]string{"render", examples + "postgres.yaml", instances}, []string{"storage: 5Gi", "postgres://postgres:GENERATED@orders.backend-namespace.svc"}},
		{[]string{"render", examples + "robots.yaml", instances}, []string{"name: ci-live-webhook", "Bearer GENERATED"}},
	} {
		got := run(t, c.args...)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%v: want %q in:\n%s", c.args, want, got)
			}
		}
	}
}
