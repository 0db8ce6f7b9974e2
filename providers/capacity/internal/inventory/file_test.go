package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	const plain, want = "instances:\n- {id: 007, offering: small}\n- {id: GPU_1, offering: small, draining: true}\n", "007 small false;GPU_1 small true;"
	for _, c := range []struct{ why, text, want string }{
		{"an ID is text", plain, want},
		{"as Windows saves it", "\ufeff# stock\r\n---\r\n" + strings.ReplaceAll(plain, "\n", "\r\n") + "---\r\n", want},
		{"JSON with tabs", "{\n\t\"instances\": [\n\t\t{\"id\": \"007\", \"offering\": \"small\", \"nodeName\": null},\n\t\t{\"id\": \"GPU_1\", \"offering\": \"small\", \"draining\": true}]}", want},
		{"anchors", "count: 2\ninstances:\n- &a {id: 007, offering: &o small}\n- {<<: *a, id: GPU_1, offering: *o, draining: yes}", want},
		{"only a comment", "# soon\n", "line 1: the file is empty"},
		{"cut after the key", "instances:\n", `line 1: "instances" is not a list`},
		{"cut in an entry", "instances:\n- id: a\n", "line 2: an instance needs an id and an offering"},
		{"cut in a line", plain + "- {id: m", "line 4: did not find expected ',' or '}'"},
		{"a wrong indent far down", "# stock\n" + plain + "- id: a\n  offering: s\n offering: t\n- {id: b, offering: s}\n", "line 7: did not find expected key"},
		{"cut between entries", "count: 3\n" + plain, `line 1: the count is "3", but there are 2`},
		{"a misspelt key", "instances:\n- id: a\n  offering: s\n  drain: true", `line 4: the key "drain" is unknown`},
		{"one ID twice", plain + "- {id: GPU_1, offering: small}", `line 4: the ID "GPU_1" is given twice, first in line 3`},
		{"one Node twice", plain + "- {id: b, offering: small, nodeName: '007'}", `line 4: the node name "007" is given twice, first in line 2`},
		{"one provider ID twice", plain + "- {id: b, offering: small, providerID: 'bindery://007'}", `line 4: the provider ID "bindery://007" is given twice`},
		{"no boolean", "instances: [{id: a, offering: s, draining: soon}]", `line 1: the draining "soon" is not true or false`},
		{"a zone without a colon", "instances: [{id: a, offering: s, cleanedAt: 2030-01-01T10:00:00+0100}]", "a s false;"},
		{"no zone", "instances: [{id: a, offering: s, cleanedAt: 2030-01-01}]", "not a time with its zone"},
		{"control characters", `instances: [{id: "a\e[2J", offering: s}]`, `the id "a\x1b[2J" is not`},
		{"two documents", plain + "---\n" + plain, "line 5: a second document"},
		{"too deep", "instances: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
	} {
		name := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(name, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		entries, err := Read(name)
		got := fmt.Sprint(err)
		for _, e := range entries {
			got += fmt.Sprintf("%s %s %t;", e.ID, e.Offering, e.Draining)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
}
