package launcher

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func script(t *testing.T, name, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// A script stands in for the go command, because only the locking is tested here.
func TestConcurrentCallersBuildOnce(t *testing.T) {
	builds := filepath.Join(t.TempDir(), "builds")
	fakeGo := script(t, "go", `
		test -f go.sum && echo >>'`+builds+`'
		while [ "$1" != -o ]; do shift; done
		echo built >"$2"`)
	t.Setenv("PATH", filepath.Dir(fakeGo))
	t.Setenv("KCP_BINARY", "")
	t.Setenv("BINDERY_CACHE_DIR", t.TempDir())
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			binary, err := KCPBinary(t.Context(), io.Discard)
			_, missing := os.Stat(binary)
			return errors.Join(err, missing)
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if count, err := os.ReadFile(builds); len(count) != 1 {
		t.Errorf("%d builds, %v", len(count), err)
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ binary, state, want string }{
		{binary: "/no/such/kcp", want: "KCP_BINARY"},
		{binary: script(t, "kcp", "echo out of memory; exit 3"), want: "out of memory"},
		{binary: "/bin/sh", state: "{", want: "is damaged"},
		{binary: "/bin/sh", state: `{"format":2}`, want: "has format 2"},
	} {
		t.Setenv("KCP_BINARY", c.binary)
		dir := t.TempDir()
		if c.state != "" {
			if err := os.WriteFile(filepath.Join(dir, "state.json"), []byte(c.state), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := StartKCP(t.Context(), Options{Dir: dir})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want an error with %q, have %v", c.want, err)
		}
	}
}
