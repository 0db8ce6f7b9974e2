package expr

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func testScope(t testing.TB) *Scope {
	t.Helper()
	scope, err := NewScope(map[string]*Type{"name": String, "count": Int, "free": nil})
	if err != nil {
		t.Fatal(err)
	}
	return scope
}

func TestEvaluate(t *testing.T) {
	cases := map[string]struct {
		template   any
		skipFailed bool
		want       any
		wantErr    string
	}{
		"a whole expression keeps its type":     {template: "${count + 1}", want: int64(3)},
		"scalars are formatted inside a string": {template: "${name}/${count}/${0.5}/${true}", want: "shop/2/0.5/true"},
		"null is empty inside a string":         {template: "a${null}b", want: "ab"},
		"null leaves out a list item":           {template: []any{"${null}", "${name}"}, want: []any{"shop"}},
		"an empty optional leaves out a field": {
			template: map[string]any{"a": "${free.?missing}", "b": true},
			want:     map[string]any{"b": true},
		},
		"a failed field fails its object": {template: map[string]any{"a": "${free.missing}"}, wantErr: "x.a: no such key"},
		"unless failed fields are skipped": {
			template:   map[string]any{"a": "${free.missing}", "b": "${name}"},
			skipFailed: true,
			want:       map[string]any{"b": "shop"},
		},
		"JSON has no infinity":          {template: "${1.0 / 0.0}", wantErr: "JSON cannot hold this double"},
		"JSON has only string keys":     {template: "${dyn({1: 2})}", wantErr: "must be strings"},
		"an object cannot be formatted": {template: "a${free}", wantErr: "cannot be part of a string"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			template, err := testScope(t).Compile("x", tc.template, nil)
			if err != nil {
				t.Fatal(err)
			}
			e := NewEvaluator(t.Context(), map[string]any{"name": "shop", "count": 2, "free": map[string]any{}})
			if tc.skipFailed {
				e.OnFailedField = func(error) {}
			}

			got, err := e.Value(template)
			if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Fatalf("got the error %v, want %q", err, tc.wantErr)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("value (-want +got):\n%s", diff)
			}
		})
	}
}

// FuzzStringsSurvive checks that any string comes out unchanged, whether it is escaped as the reference says,
// written as a CEL literal, or given as the value of a variable. A tenant's value must never be evaluated.
func FuzzStringsSurvive(f *testing.F) {
	for _, seed := range []string{"", "plain", "${name}", "$${", "${${}}", `"}`, `\`, "$", "é\n"} {
		f.Add(seed)
	}
	scope := testScope(f)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 500 {
			t.Skip("JSON has only valid UTF-8, and long expressions are refused")
		}
		escaped := strings.ReplaceAll(text, "${", `${"${"}`)
		for _, source := range []string{escaped, "${" + strconv.Quote(text) + "}", "${name}"} {
			template, err := scope.Compile("x", source, String)
			if err != nil {
				t.Fatalf("%q: %v", source, err)
			}
			e := NewEvaluator(t.Context(), map[string]any{"name": text})
			if got, err := e.Value(template); err != nil || got != text {
				t.Errorf("%q gives %q, %v", source, got, err)
			}
		}
	})
}
