package pathfilter

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCompile(t *testing.T) {
	paths := []string{"root", "root:a", "root:a:b", "root:test-1", "root:test-1:x"}
	for reason, c := range map[string]struct{ patterns, want string }{
		"* stays within one name":      {"root:*", "root:a root:test-1"},
		"** crosses names":             {"root:**", "root:a root:a:b root:test-1 root:test-1:x"},
		"an exclusion wins":            {"root:**, !root:test-*", "root:a root:a:b root:test-1:x"},
		"exclusions alone include all": {"!root:test-**", "root root:a root:a:b"},
		"any one inclusion is enough":  {"root,root:*:b", "root root:a:b"},
	} {
		filter, err := Compile(strings.Split(c.patterns, ","))
		if err != nil {
			t.Fatalf("%s: %v", reason, err)
		}
		got := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !filter(path) })
		if diff := cmp.Diff(strings.Fields(c.want), got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", reason, diff)
		}
	}
}

func TestCompileRefusesInvalidPatterns(t *testing.T) {
	for _, pattern := range []string{"!", "root:.*", "root::a", "Root", "root:(a|b)"} {
		if _, err := Compile([]string{pattern}); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}

func TestBlankPatternsGiveNoFilter(t *testing.T) {
	if filter, err := Compile([]string{"", " "}); filter != nil || err != nil {
		t.Errorf("got a filter, or the error %v", err)
	}
}

// FuzzCompile compares a filter with a matcher that uses no regular expression, and checks that ! inverts it.
func FuzzCompile(f *testing.F) {
	f.Add("root:*", "root:a")
	f.Add("root:*", "root:a:b")
	f.Add("**:b", "root:a:b")
	f.Add("r***t", "root:t")
	f.Add("root:.*", "root:a")
	f.Add(" !root ", "root")
	f.Fuzz(func(t *testing.T, given, path string) {
		filter, err := Compile([]string{given})
		if err != nil || filter == nil || strings.Contains(path, "\n") {
			return // A workspace path has no newline.
		}
		pattern, excludes := strings.CutPrefix(strings.TrimSpace(given), "!")
		matches := globMatches(pattern, path)
		if got := filter(path); got != (matches != excludes) {
			t.Fatalf("%q on %q is %t", given, path, got)
		}

		inverse, err := Compile([]string{"!" + pattern})
		if err != nil || inverse(path) == matches {
			t.Fatalf("!%s does not invert %[1]s on %q: %v", pattern, path, err)
		}
	})
}

// globMatches tracks which prefixes of path the pattern has matched so far.
func globMatches(pattern, path string) bool {
	matched := make([]bool, len(path)+1)
	matched[0] = true
	for pattern != "" {
		token := pattern[:1]
		if strings.HasPrefix(pattern, "**") {
			token = "**"
		}
		pattern = pattern[len(token):]

		next := make([]bool, len(path)+1)
		next[0] = matched[0] && token[0] == '*'
		for i := range len(path) {
			switch token {
			case "**":
				next[i+1] = matched[i+1] || next[i]
			case "*":
				next[i+1] = matched[i+1] || (next[i] && path[i] != ':')
			default:
				next[i+1] = matched[i] && path[i] == token[0]
			}
		}
		matched = next
	}
	return matched[len(path)]
}

func TestAClusterIDDecidesAlone(t *testing.T) {
	filter, err := ForTenants([]string{"root:acme:**", "!root:acme:test", "guest", "!banned"})
	if err != nil {
		t.Fatal(err)
	}
	for tenant, want := range map[[2]string]bool{
		{"root:acme:shop", "any"}:    true,
		{"root:acme:shop", "banned"}: false,
		{"root:acme:test", "guest"}:  true,
		{"root:other", "any"}:        false,
	} {
		if got := filter(tenant[0], tenant[1]); got != want {
			t.Errorf("%v: got %t", tenant, got)
		}
	}
}
