package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
)

func TestFill(t *testing.T) {
	for reason, c := range map[string]struct {
		flag, variable, file string
		want, wantErr        string
	}{
		"the default":                      {file: "# nothing\n", want: "8 [default]"},
		"the file":                         {file: "workers: 3\nbackend: [a=x, b=y]\n", want: "3 [a=x b=y]"},
		"a variable overrides the file":    {variable: "2", file: "workers: 3", want: "2 [default]"},
		"a flag overrides a variable":      {flag: "1", variable: "2", file: "workers: 3", want: "1 [default]"},
		"another command's key is ignored": {file: "accept-claims: true", want: "8 [default]"},
		"a key without a value is ignored": {file: "workers:", want: "8 [default]"},
		"a file from Windows, with a mapping": {
			file: "\ufeff---\r\n# A comment\r\n---\r\nworkers: '3'\r\nbackend:\r\n  b: 'y'\r\n  a: x\r\n---\r\n",
			want: "3 [a=x b=y]",
		},
		"JSON with tabs": {
			file: "{\n\t\"workers\": 3.0,\n\t\"backend\": \"a=x,b=y\"\n}", want: "3 [a=x b=y]",
		},
		"an invalid value keeps the default": {
			variable: "x", want: "8 [default]", wantErr: `BINDERY_WORKERS: "x" is not a whole number`,
		},
		"an unknown key":            {file: "worker: 3", want: "8 [default]", wantErr: `the nearest is "workers"`},
		"a list for one value":      {file: "workers: [1]", want: "8 [default]", wantErr: "takes one value"},
		"a file that is no mapping": {file: "- a", want: "8 [default]", wantErr: "config:1: not a mapping"},
		"two documents": {
			file: "workers: 1\n---\nworkers: 2", want: "8 [default]", wantErr: "config:3: a second",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "config")
			checkError(t, os.WriteFile(file, []byte(c.file), 0o600), "")
			t.Setenv("BINDERY_WORKERS", c.variable)
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			flags.String(FileFlag, file, "")
			workers := flags.Int("workers", 8, "")
			backends := flags.StringSlice("backend", []string{"default"}, "")
			if c.flag != "" {
				checkError(t, flags.Set("workers", c.flag), "")
			}

			errs := Fill(flags, []string{"workers", "backend", "accept-claims"})

			checkError(t, errors.Join(errs...), c.wantErr)
			if got := fmt.Sprint(*workers, *backends); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEffectiveSettingsHoldNoSecret(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	var want []any
	for _, name := range []string{"cloud-token", "db-password", "api-key", "cloud-apikey", "db-dsn"} {
		flags.String(name, "hunter2", "")
		want = append(want, name, "[hidden]")
	}
	flags.String("server", "postgres://me:hunter2@db/x?password=hunter2", "")
	flags.Duration("token-lifetime", time.Second, "")
	want = append(want, "server", "postgres://[hidden]@db/x?[hidden]", "token-lifetime", "1s")

	if diff := cmp.Diff(want, Effective(flags)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestMisspeltVariablesIgnoresThoseOfAService(t *testing.T) {
	for _, name := range []string{"BINDERY_WORKER", "BINDERY_WORKERS", "BINDERY_PORT", "BINDERY_SERVICE_HOST"} {
		t.Setenv(name, "1")
	}
	want := []string{"BINDERY_WORKER is not a setting, and is ignored; the nearest is BINDERY_WORKERS"}
	if diff := cmp.Diff(want, MisspeltVariables([]string{"workers", "export"})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// checkError fails the test unless err contains want. An empty want stands for no error.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}
