package pathfilter

import (
	"slices"
	"strings"
	"testing"
)

func TestCompile(t *testing.T) {
	paths := []string{"root", "root:a", "root:a:b", "root:test-1", "root:test-1:x"}
	for patterns, want := range map[string]string{
		"root:*":                "root:a root:test-1",
		"root:**":               "root:a root:a:b root:test-1 root:test-1:x",
		"root:**, !root:test-*": "root:a root:a:b root:test-1:x",
		"!root:test-**":         "root root:a root:a:b",
		"root,root:*:b":         "root root:a:b",
	} {
		filter, err := Compile(strings.Split(patterns, ","))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !filter(path) }), " "); got != want {
			t.Errorf("%s: got %q, want %q", patterns, got, want)
		}
	}
	for _, pattern := range []string{"!", "root:.*", "root::a", "Root", "root:(a|b)"} {
		if _, err := Compile([]string{pattern}); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}
