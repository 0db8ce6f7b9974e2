package program

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Checkout returns the root of the checkout.
func Checkout(t testing.TB) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	must(t, err)
	return filepath.Dir(strings.TrimSpace(string(out)))
}

var building sync.Mutex

// Tool returns the path of a pinned tool, and first builds it if need be.
func Tool(t testing.TB, name string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	root := Checkout(t)
	must(t, Finish(t, exec.CommandContext(t.Context(), "make", "-C", root, "bin/tools/"+name)).Is(0))
	return filepath.Join(root, "bin", "tools", name)
}
