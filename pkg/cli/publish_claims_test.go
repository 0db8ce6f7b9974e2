package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/pkg/publish"
)

func TestParseClaim(t *testing.T) {
	for text, want := range map[string]publish.Claim{
		"secrets":                        {Resource: "secrets"},
		"jobs.batch=get, list":           {Group: "batch", Resource: "jobs", Verbs: []string{"get", "list"}},
		"widgets.example.com@root:a:b=*": {Group: "example.com", Resource: "widgets", From: "root:a:b", Verbs: []string{"*"}},
	} {
		got, err := parseClaim(text)
		checkError(t, err, "")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: -want +got:\n%s", text, diff)
		}
	}
	for _, text := range []string{"", "Secrets", "secrets=", "secrets=,", "=get", "a/b", "secrets@"} {
		_, err := parseClaim(text)
		checkError(t, err, "is not RESOURCE")
	}
}

// FuzzParseClaim checks that a claim survives being written out and parsed again, and that a claim with
// "=" never ends up with all verbs by default.
func FuzzParseClaim(f *testing.F) {
	for _, seed := range []string{"secrets", "jobs.batch=get, list", "a.b@root:c:d=*", "secrets=", "a@@b==c", "a@=,b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		claim, err := parseClaim(text)
		if err != nil {
			return
		}
		if claim.Resource == "" || strings.Contains(text, "=") != (len(claim.Verbs) > 0) {
			t.Fatalf("%q is parsed as %+v", text, claim)
		}

		written := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}.String()
		if claim.From != "" {
			written += "@" + claim.From
		}
		if len(claim.Verbs) > 0 {
			written += "=" + strings.Join(claim.Verbs, ",")
		}
		again, err := parseClaim(written)
		checkError(t, err, "")
		if diff := cmp.Diff(claim, again); diff != "" {
			t.Fatalf("%q, -first +second:\n%s", text, diff)
		}
	})
}

func TestReadClaimsFile(t *testing.T) {
	secrets := []publish.Claim{{Resource: "secrets"}}
	for reason, c := range map[string]struct {
		content string
		want    []publish.Claim
		wantErr string
	}{
		"a list":                     {content: "- resource: secrets", want: secrets},
		"a list from an APIExport":   {content: "permissionClaims: [{resource: secrets, all: true}]", want: secrets},
		"a claim that is not listed": {content: "resource: secrets", wantErr: "file.yaml:1: not a list of claims"},
		"a misspelt key":             {content: "[{resource: a}, {verb: [get]}]", wantErr: `claim 2: unknown field "verb"`},
	} {
		t.Run(reason, func(t *testing.T) {
			got, err := readClaimsFile(writeFile(t, c.content))
			checkError(t, err, c.wantErr)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}
