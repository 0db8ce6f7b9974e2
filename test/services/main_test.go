// Package services proves the built-in providers on a real kcp. Its tests share one server, and each has workspaces of its own.
package services

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for kcp, so several run at once. With more than four, kcp falls behind on a small machine.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// file returns a file's text, with each old text replaced by the new one after it.
func file(t testing.TB, path string, edits ...string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.NewReplacer(edits...).Replace(string(text))
}
