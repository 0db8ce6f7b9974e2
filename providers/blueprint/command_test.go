package blueprint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckReportsEachBlueprintOfAFile(t *testing.T) {
	valid := string(sample)
	for reason, c := range map[string]struct{ file, wantOutput, wantErr string }{
		"the sample is valid": {file: valid, wantOutput: "greetings 1.0.0 is valid\n", wantErr: "<nil>"},
		"a misspelt field does not hide a valid neighbour": {
			file:       valid + "---\n" + strings.Replace(valid, "resources:", "resorces:", 1),
			wantOutput: "greetings 1.0.0 is valid\n",
			wantErr:    "spec.resorces: there is no such field",
		},
		"another API version": {file: strings.Replace(valid, "bindery.dev/v1alpha1", "bindery.dev/v2", 1), wantErr: "apiVersion: it must be"},
		"no Blueprint":        {file: "apiVersion: v1\nkind: ConfigMap\n", wantErr: "found no Blueprint"},
	} {
		t.Run(reason, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "blueprints.yaml")
			if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			var output strings.Builder
			err := check(&output, []string{path})
			if output.String() != c.wantOutput || !strings.Contains(fmt.Sprint(err), c.wantErr) {
				t.Errorf("printed %q, and returned %v", output.String(), err)
			}
		})
	}
}
