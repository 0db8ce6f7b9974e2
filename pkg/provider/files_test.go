package provider

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "f")
	checkError(t, os.WriteFile(name, []byte(content), 0o600), "")
	return name
}

func TestReadFileGivesEachObjectItsLine(t *testing.T) {
	objects, err := ReadFile(writeFile(t, "{apiVersion: v1, kind: A}\n---\n{apiVersion: v1, kind: B}\n"))
	checkError(t, err, "")
	var got []string
	for _, obj := range objects {
		got = append(got, obj.GetKind()+" "+filepath.Base(obj.Source))
	}
	if diff := cmp.Diff([]string{"A f:1", "B f:3"}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestDecodeFile(t *testing.T) {
	for reason, c := range map[string]struct {
		content string
		want    int
		wantErr string
	}{
		"empty documents are skipped":   {content: "---\n---\nsize: 2\n---\n", want: 2},
		"an empty file changes nothing": {content: "# nothing\n", want: 1},
		"a wrong type":                  {content: "\nsize: big", wantErr: "line 2: cannot unmarshal"},
		"a duplicate key":               {content: "size: 2\nsize: 3", wantErr: `line 2: the key "size" is given twice`},
		"a second document":             {content: "size: 2\n---\nsize: 3", wantErr: "line 3: a second document"},
	} {
		t.Run(reason, func(t *testing.T) {
			value := struct{ Size int }{Size: 1}
			err := DecodeFile(writeFile(t, c.content), &value)
			checkError(t, err, c.wantErr)
			if err == nil && value.Size != c.want {
				t.Errorf("got %d, want %d", value.Size, c.want)
			}
		})
	}
}

// checkError fails the test unless err contains want. An empty want stands for no error.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}
