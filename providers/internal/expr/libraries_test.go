package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func evaluateSource(t *testing.T, source string) (any, error) {
	t.Helper()
	template, err := testScope(t).Compile("x", "${"+source+"}", nil)
	if err != nil {
		return nil, err
	}
	variables := map[string]any{"name": strings.Repeat("a", 20_000), "count": 2, "free": map[string]any{}}
	return NewEvaluator(t.Context(), variables).Value(template)
}

func TestEveryValueHasAJSONForm(t *testing.T) {
	cases := map[string]any{
		`["a", free.?missing, null, omit()]`:                       []any{"a"},
		`{"a": [[free.?missing, optional.of(1)]]}`:                 map[string]any{"a": []any{[]any{int64(1)}}},
		`timestamp("2026-01-02T04:04:05+01:00") + duration("24h")`: "2026-01-03T03:04:05Z",
		`[{"a": duration("90m")}]`:                                 []any{map[string]any{"a": "1h30m0s"}},
		`b"hi"`:                                                    "aGk=",
		`quantity("1Gi").add(quantity("1Gi"))`:                     "2Gi",
		`url("https://example.com/a?b=c")`:                         "https://example.com/a?b=c",
		`[ip("10.0.0.1"), cidr("10.0.0.0/8"), semver("1.2.3")]`:    []any{"10.0.0.1", "10.0.0.0/8", "1.2.3"},
		`url("https://example.com:80").getHostname()`:              "example.com",
		`"a1 b22".findAll("[0-9]+") + ["x9".find("[0-9]")]`:        []any{"1", "22", "9"},
		`[[1, 2, 3].sum(), [1, 2].indexOf(2), "ab".indexOf("b")]`:  []any{int64(6), int64(1), int64(1)},
		`json.marshal({"b": 1, "a": [true]})`:                      `{"a":[true],"b":1}`,
		`json.unmarshal('{"a": "b"}').a`:                           "b",
		`hash.md5("")`:                                             "1B2M2Y8AsgTpgAmY7PhCfg==",
		`{"a": 1, "b": 1}.merge({"b": 2})`:                         map[string]any{"a": int64(1), "b": int64(2)},
		`cel.bind(double_, count * 2, double_ + double_)`:          int64(8),
	}
	for source, want := range cases {
		t.Run(source, func(t *testing.T) {
			got, err := evaluateSource(t, source)
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("%v (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestWhatJSONCannotHoldIsFoundBeforeEvaluation(t *testing.T) {
	for _, source := range []string{`{1: "a"}`, `[{"a": {true: 1}}]`, `type(1)`, `optional.of([int])`} {
		if _, err := testScope(t).Compile("x", "${"+source+"}", nil); !errors.Is(err, ErrNoJSONForm) {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestTheLibrariesAreLimited(t *testing.T) {
	for _, source := range []string{
		`quantity("1e-999999999")`, `isQuantity(name)`, `name.findAll("a*b|a")`, `name.find("(a{1000}){1}b{1000}")`,
		`random.seededString(1000000000, "seed")`,
	} {
		if _, err := evaluateSource(t, source); !errors.Is(err, ErrLimit) {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestAShellVariableGetsAHint(t *testing.T) {
	for source, wantHint := range map[string]bool{
		"HOME": true, "port:-80": true, "#ARGS[@]": true, "FILE%.txt": true, "@": true, "1:-a": true,
		"schema.spec.missing": false, "count+name": false,
	} {
		_, err := evaluateSource(t, source)
		if hasHint := strings.Contains(fmt.Sprint(err), `write ${"${`+source+`}"}`); hasHint != wantHint {
			t.Errorf("%s gives %v", source, err)
		}
	}
}

func TestRewriteVariablesLeavesFieldsFunctionsAndStrings(t *testing.T) {
	got := RewriteVariables(`map.a.map(x, x.?map + "map" + 'it\'s map') + [map]`, func(name string) string { return strings.ToUpper(name) })
	if want := `MAP.a.map(X, X.?map + "map" + 'it\'s map') + [MAP]`; got != want {
		t.Errorf("got %s", got)
	}
}
