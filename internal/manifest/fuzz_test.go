package manifest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// FuzzRead checks that an error names the file, and that whatever is read is a Kubernetes object that
// reads the same after it has been saved as JSON.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		clean,
		asJSON,
		"[" + asJSON + ", null]",
		"\ufeff---\r\n" + clean + "---\n" + clean,
		"apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: A, x: [yes, 010, 1e3, ~]}\n- <<: *a\n  kind: B\n",
		"apiVersion: v1\nkind: A\ntext: >\n  a\n\n   b\n",
		"a: &a [*a]\n",
		"a: 1\nb: *c",
		"\xff\xfea\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := Read("f", bytes.NewReader(data))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error does not start with the file: %q", err)
			}
			return
		}
		for _, obj := range objects {
			if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
				t.Fatalf("%v is not a Kubernetes object", obj.Object)
			}
			saved := marshal(t, obj)
			again, err := Read("f", strings.NewReader(saved))
			if err != nil || len(again) != 1 {
				t.Fatalf("%s reads as %d objects, %v", saved, len(again), err)
			}
			if diff := cmp.Diff(asPlainJSON(t, saved), asPlainJSON(t, marshal(t, again[0]))); diff != "" {
				t.Fatalf("-first +second:\n%s", diff)
			}
		}
	})
}

func marshal(t *testing.T, obj Object) string {
	t.Helper()
	text, err := json.Marshal(obj.Object)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// asPlainJSON decodes all numbers as floats, so that 1.0 equals 1.
func asPlainJSON(t *testing.T, text string) any {
	t.Helper()
	var content any
	if err := json.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}
