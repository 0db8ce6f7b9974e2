package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATenantsTextIsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"1.0.0-rc.1":        "1.0.0-rc.1",
		"=cmd|' /c calc'!A": "'=cmd|' /c calc'!A",
		"+1":                "'+1",
		"-1":                "'-1",
		"@SUM(A1)":          "'@SUM(A1)",
		" =1":               "' =1",
		"x;=1":              "x;'=1",
		"＝1":                "'＝1",
	} {
		if got := formatCSV([]string{"version"}, [][]string{{text}}); got != "version\n"+want+"\n" {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestAMistakeInTheBackendsFileIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "no list of backends",
		"backends: [{name: A, kubeconfig: a}]": `backend 1: "A" cannot be its name`,
		"backends: [{name: a}]":                "it needs a kubeconfig",
		"backends: [{name: fixed, kubeconfig: a}]":                 `another backend has the name "fixed"`,
		"backends: [{name: a, kubeconfig: a, cordon: true}]":       "cordon",
		"backends: [{name: a, kubeconfig: a, labels: {a: 'b c'}}]": "labels",
	} {
		f := &backendFlags{file: filepath.Join(t.TempDir(), "backends.yaml"), fixedNames: []string{"fixed"}}
		if err := os.WriteFile(f.file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := f.readFile(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
