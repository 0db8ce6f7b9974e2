package sync

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run runs "bindery sync" with the sample's CRD, and returns its output followed by its error.
func run(args ...string) string {
	var out bytes.Buffer
	cmd := newCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs(append(args, "--crd", "sample-crd.yaml"))
	err := cmd.Execute()
	return fmt.Sprint(out.String(), err)
}

func expectParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func TestCheckPointsAtTheLine(t *testing.T) {
	for _, c := range []struct {
		old, new string
		line     int
		want     string
	}{
		{"kind: SyncedResource", "kind: Syncedresource", 2, "must be SyncedResource"},
		{"export: backups", "export: Back_ups", 6, "spec.export"},
		{"kind: Backup}", "kind: Backups}", 7, "none of the given CRDs"},
		{"storage.example.com", "nodots", 8, "kcp would refuse"},
		{"hide:", "hidde:", 9, "there is no such field"},
		{"[spec.bucket]", "[spec.buckt]", 9, "has no field spec.buckt"},
		{"tenant.cluster", "tenant.clustr", 11, "clustr"},
		{"spec.bucket: backups-${tenant.cluster}", "spec.schedule: daily", 9, "warning: the backend requires spec.bucket"},
	} {
		t.Run(c.new, func(t *testing.T) {
			path := writeFile(t, strings.Replace(string(sample), c.old, c.new, 1))
			expectParts(t, run("check", path), fmt.Sprintf("%s:%d: ", path, c.line), c.want)
		})
	}
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON(sample)
	if err != nil {
		t.Fatal(err)
	}
	want := run("render", "sample.yaml")
	expectParts(t, want, "name: backups.storage.example.com", "<nil>")
	for reason, text := range map[string]string{
		"CRLF and a byte-order mark":   "\ufeff" + strings.ReplaceAll(string(sample), "\n", "\r\n"),
		"comments and empty documents": "---\n# A comment\n---\n" + string(sample) + "---\n",
		"JSON":                         string(asJSON),
	} {
		if got := run("render", writeFile(t, text)); got != want {
			t.Errorf("%s: got\n%s", reason, got)
		}
	}
}

func TestRenderPrintsTheBackendsCopy(t *testing.T) {
	offer := writeFile(t, string(sample)+"  related: [{apiVersion: v1, kind: Secret, from: Backend, name: '${object.metadata.name}-key'}]\n")
	backup := writeFile(t, "apiVersion: storage.example.com/v1\nkind: Backup\nmetadata: {name: a}\nspec: {schedule: daily, bucket: forged}")
	expectParts(t, run("render", offer, "--object", backup),
		"apiVersion: operator.example.com/v1", "bucket: backups-cluster-id", `# Related, from the backend: Secret "a-key"`)
	expectParts(t, run("render", offer, "--object", offer), "found no Backup of storage.example.com")
}

func TestTheBackendsRulesAllowWritingOnlyWhatIsCopiedThere(t *testing.T) {
	objects, err := provider.ReadFile(writeFile(t, string(sample)+`  related:
  - {apiVersion: v1, kind: Secret, from: Backend, name: a}
  - {apiVersion: v1, kind: ConfigMap, from: Tenant, name: a}
`))
	if err != nil {
		t.Fatal(err)
	}
	rules, err := backendRules(objects)
	var got strings.Builder
	for _, rule := range rules {
		fmt.Fprintln(&got, rule.Resources, rule.Verbs)
	}
	const want = `[customresourcedefinitions] [get list watch]
[backups] [get list watch create patch delete]
[secrets] [get list watch]
[configmaps] [get list watch create patch delete]
`
	if err != nil || got.String() != want {
		t.Errorf("got %v, and\n%s", err, &got)
	}
}
