package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"plain $ { }":       "plain $ { }",
		"${a}":              "<a>",
		"x${a}${b}y":        "x<a><b>y",
		"${{'a': {1: 2}}}}": "<{'a': {1: 2}}>}",
		`${"${"}HOME}`:      `<"${">HOME}`,
		`${"\"}" + '}'}`:    `<"\"}" + '}'>`,
		`${r"\"}`:           `<r"\">`,
		`${"""a"}"b"""}`:    `<"""a"}"b""">`,
		"${a":               "error",
		`${"}`:              "error",
	} {
		parts, err := split(text)
		got := map[bool]string{true: "error"}[err != nil]
		for _, p := range parts {
			got += fmt.Sprintf(map[bool]string{true: "<%s>", false: "%s"}[p.isExpression], p.text)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// Nothing is lost or invented, no expression hides in a literal part, and a quoted text is never taken for more than a text.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "a${b}c", `${"}"}`, "${{}}", `${r'\'}`, `${'''}'''}`, "${", "$${a}}", `${"\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := strconv.Quote(text)
		if parts, err := split("${" + quoted + "}!"); err != nil || !slices.Equal(parts, []part{{quoted, true}, {"!", false}}) {
			t.Errorf("quoted: got %v, %v", parts, err)
		}
		parts, err := split(text)
		var again string
		for _, p := range parts {
			if again += fmt.Sprintf(map[bool]string{true: "${%s}", false: "%s"}[p.isExpression], p.text); !p.isExpression && strings.Contains(p.text, "${") {
				t.Errorf("%q is literal", p.text)
			}
		}
		if err == nil && again != text {
			t.Errorf("got back %q", again)
		}
	})
}
