package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const (
	clean  = "apiVersion: v1\nkind: ConfigMap\ndata:\n  count: 3\n  text: |\n    a/b\n    c\n"
	asJSON = `{"apiVersion":"v1","kind":"ConfigMap","data":{"count":3,"text":"a\/b\nc\n"}}`
)

func TestSavedFormsReadAlike(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"data":       map[string]any{"count": int64(3), "text": "a/b\nc\n"},
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n\n---\n",
		"JSON":            "\ufeff\t" + asJSON,
		"JSON list":       `{"apiVersion":"v1","kind":"List","items":[` + asJSON + `]}`,
		"JSON array":      "[" + asJSON + "]",
	} {
		objects, err := Read("f", strings.NewReader(text))
		if err != nil || len(objects) != 1 {
			t.Errorf("%s: %d objects, %v", name, len(objects), err)
		} else if diff := cmp.Diff(want, objects[0].Object); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func TestBadInputIsRefusedWithItsLine(t *testing.T) {
	exponential := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		exponential += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}

	for reason, c := range map[string]struct{ text, want string }{
		"bad indentation":        {clean + "---\na: b\n c: d\n", "f: line 10"},
		"no kind":                {clean + "---\na: b\n", "f:9: not a Kubernetes object"},
		"a missing separator":    {clean + clean, `f: line 8: the key "apiVersion" is given twice`},
		"aliases that expand":    {exponential, "with aliases expanded"},
		"an alias of itself":     {"a: &a [*a]\n", "nested deeper"},
		"deep JSON":              {strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
		"a large file":           {strings.Repeat(" ", MaxSize+1), "larger than the limit of 32 MiB"},
		"a Markdown fence":       {"```yaml\na: 1", "f: line 1: "},
		"an unknown anchor":      {"a: 1\nb: *c", "f: line 2: "},
		"a character in Latin-1": {"a: 1\nb: 2\nc: caf\xe9 x", "f: line 3: "},
		"a control character":    {"a: 1\nb: \x1b", "f: line 2: "},
	} {
		_, err := Read("f", strings.NewReader(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", reason, err, c.want)
		}
	}
}
