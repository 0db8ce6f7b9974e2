package expr

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func literal(text string) part { return part{text: text} }

func expression(source string) part { return part{text: source, isExpression: true} }

func TestSplit(t *testing.T) {
	cases := map[string]struct {
		text    string
		want    []part
		wantErr bool
	}{
		"a dollar sign and braces alone are literal": {text: "plain $ { }", want: []part{literal("plain $ { }")}},
		"one expression": {text: "${a}", want: []part{expression("a")}},
		"expressions can be adjacent": {
			text: "x${a}${b}y",
			want: []part{literal("x"), expression("a"), expression("b"), literal("y")},
		},
		"braces nest": {
			text: "${{'a': {1: 2}}}}",
			want: []part{expression("{'a': {1: 2}}"), literal("}")},
		},
		"a string can hold the opening marker": {
			text: `${"${"}HOME}`,
			want: []part{expression(`"${"`), literal("HOME}")},
		},
		"an escaped quote does not end a string":   {text: `${"\"}" + '}'}`, want: []part{expression(`"\"}" + '}'`)}},
		"a raw string has no escapes":              {text: `${r"\"}`, want: []part{expression(`r"\"`)}},
		"a triple-quoted string can hold quotes":   {text: `${"""a"}"b"""}`, want: []part{expression(`"""a"}"b"""`)}},
		"an expression must be closed":             {text: "${a", wantErr: true},
		"a brace in an open string closes nothing": {text: `${"}`, wantErr: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := split(tc.text)
			if (err != nil) != tc.wantErr {
				t.Fatalf("got the error %v, want one: %t", err, tc.wantErr)
			}
			if diff := cmp.Diff(tc.want, got, cmp.AllowUnexported(part{})); diff != "" {
				t.Errorf("parts (-want +got):\n%s", diff)
			}
		})
	}
}

// FuzzSplit checks that the parts add up to the input, that no literal part hides an expression,
// and that a quoted string never ends the expression around it.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "a${b}c", `${"}"}`, "${{}}", `${r'\'}`, `${'''}'''}`, "${", "$${a}}", `${"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := strconv.Quote(text)
		got, err := split("${" + quoted + "}!")
		want := []part{expression(quoted), literal("!")}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(part{})); err != nil || diff != "" {
			t.Errorf("the quoted input gives the error %v and the parts (-want +got):\n%s", err, diff)
		}

		parts, err := split(text)
		if err != nil {
			return
		}
		var joined strings.Builder
		for _, p := range parts {
			if p.isExpression {
				joined.WriteString("${" + p.text + "}")
				continue
			}
			if strings.Contains(p.text, "${") {
				t.Errorf("the literal part %q contains an expression", p.text)
			}
			joined.WriteString(p.text)
		}
		if joined.String() != text {
			t.Errorf("the parts add up to %q", joined.String())
		}
	})
}
