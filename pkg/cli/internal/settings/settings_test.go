package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEffectiveSettingsHoldNoSecret(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range []string{"cloud-token", "db-password", "api-key", "cloud-apikey", "db-dsn"} {
		flags.String(name, "hunter2", "")
	}
	flags.String("server", "postgres://me:hunter2@db/x?password=hunter2", "")
	flags.Int("workers", 3, "")
	got := fmt.Sprintln(Effective(flags)...)
	if strings.Contains(got, "hunter2") || !strings.Contains(got, "@db/x") || !strings.Contains(got, "workers 3") {
		t.Error(got)
	}
}

func TestFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	for _, text := range []string{
		"workers: 3\nbackend: [a=x, b=y]\n",
		"\ufeff---\r\n# A comment\r\n---\r\nworkers: '3'\r\nbackend:\r\n  b: 'y'\r\n  a: x\r\n---\r\n",
		"{\n\t\"workers\": 3.0,\n\t\"backend\": \"a=x,b=y\"\n}",
	} {
		file := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.String(FileFlag, file, "")
		workers, backends := flags.Int("workers", 8, ""), flags.StringSlice("backend", []string{"default"}, "")
		if mistakes := Fill(flags, []string{"workers", "backend"}); len(mistakes) > 0 || *workers != 3 || !slices.Equal(*backends, []string{"a=x", "b=y"}) {
			t.Errorf("%q: got %d, %q, %v", text, *workers, *backends, mistakes)
		}
	}
}
