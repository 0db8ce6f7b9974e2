package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const twoInstances = "instances:\n- {id: 007, offering: small}\n- {id: GPU_1, offering: small, draining: true}\n"

// equivalentFiles all have the content of twoInstances.
var equivalentFiles = map[string]string{
	"an ID is text, not a number": twoInstances,
	"as Windows saves it":         "\ufeff# stock\r\n---\r\n" + strings.ReplaceAll(twoInstances, "\n", "\r\n") + "---\r\n",
	"JSON with tabs": "{\n\t\"instances\": [\n\t\t" + `{"id": "007", "offering": "small", "nodeName": null},` +
		"\n\t\t" + `{"id": "GPU_1", "offering": "small", "draining": true}]}`,
	"anchors": "count: 2\ninstances:\n- &a {id: 007, offering: &o small}\n- {<<: *a, id: GPU_1, offering: *o, draining: yes}",
}

var invalidFiles = map[string]struct{ text, want string }{
	"only a comment":      {"# soon\n", "line 1: the file is empty"},
	"cut after the key":   {"instances:\n", `line 1: "instances" is not a list`},
	"cut in an entry":     {"instances:\n- id: a\n", "line 2: an instance needs an id and an offering"},
	"cut in a line":       {twoInstances + "- {id: m", "line 4: did not find expected ',' or '}'"},
	"cut between entries": {"count: 3\n" + twoInstances, `line 1: the count is "3", but there are 2`},
	"a misspelt key":      {"instances:\n- id: a\n  offering: s\n  drain: true", `line 4: the key "drain" is unknown`},
	"no boolean": {
		"instances: [{id: a, offering: s, draining: soon}]",
		`line 1: the draining "soon" is not true or false`,
	},
	"no time zone":       {"instances: [{id: a, offering: s, cleanedAt: 2030-01-01}]", "not a time with its zone"},
	"control characters": {`instances: [{id: "a\e[2J", offering: s}]`, `the id "a\x1b[2J" is not`},
	"two documents":      {twoInstances + "---\n" + twoInstances, "line 5: a second document"},
	"too deep":           {"instances: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
	"a wrong indent far down": {
		"# stock\n" + twoInstances + "- id: a\n  offering: s\n offering: t\n- {id: b, offering: s}\n",
		"line 7: did not find expected key",
	},
	"one ID twice": {
		twoInstances + "- {id: GPU_1, offering: small}",
		`line 4: the ID "GPU_1" is given twice, first in line 3`,
	},
	"one Node twice": {
		twoInstances + "- {id: b, offering: small, nodeName: '007'}",
		`line 4: the node name "007" is given twice, first in line 2`,
	},
	"one provider ID twice": {
		twoInstances + "- {id: b, offering: small, providerID: 'bindery://007'}",
		`line 4: the provider ID "bindery://007" is given twice`,
	},
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "inventory.yaml")
	must(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func readSpecs(t *testing.T, text string) ([]v1alpha1.InstanceSpec, error) {
	t.Helper()
	entries, err := Read(writeFile(t, text))
	specs := []v1alpha1.InstanceSpec{}
	for _, e := range entries {
		specs = append(specs, e.InstanceSpec)
	}
	return specs, err
}

func TestReadAcceptsManySpellings(t *testing.T) {
	want := []v1alpha1.InstanceSpec{{ID: "007", Offering: "small"}, {ID: "GPU_1", Offering: "small", Draining: true}}
	for name, text := range equivalentFiles {
		t.Run(name, func(t *testing.T) {
			got, err := readSpecs(t, text)
			must(t, err)
			checkEqual(t, "instances", want, got)
		})
	}
}

func TestReadAcceptsCommonFormatsOfTime(t *testing.T) {
	want := metav1.NewMicroTime(time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC))
	for _, text := range []string{"2030-01-01T09:00:00Z", "2030-01-01 10:00:00+01:00", "2030-01-01T10:00:00+0100"} {
		got, err := readSpecs(t, "instances: [{id: a, offering: s, cleanedAt: '"+text+"'}]")
		must(t, err)
		checkEqual(t, text, &want, got[0].CleanedAt)
	}
}

func TestReadNamesTheMistakeAndItsLine(t *testing.T) {
	for name, tc := range invalidFiles {
		t.Run(name, func(t *testing.T) {
			if _, err := readSpecs(t, tc.text); !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}

// FuzzRead checks that a refused file yields no instances, that the instances of an accepted one can be stored and
// are distinct machines, and that they are read the same again after they have been written as JSON.
func FuzzRead(f *testing.F) {
	for _, text := range equivalentFiles {
		f.Add(text)
	}
	for _, tc := range invalidFiles {
		f.Add(tc.text)
	}
	f.Add("instances: [{id: a/b, offering: s, nodeName: n.example.com, providerID: 'x://1', cleanedAt: 2030-01-01T10:00:00.5Z}]")

	f.Fuzz(func(t *testing.T, text string) {
		specs, err := readSpecs(t, text)
		if err != nil {
			checkEqual(t, "instances of a refused file", 0, len(specs))
			return
		}

		names, nodeNames, providerIDs := sets.New[string](), sets.New[string](), sets.New[string]()
		for _, spec := range specs {
			name := ledger.InstanceName(spec.ID)
			checkEqual(t, "problems of the name", []string(nil), validation.IsDNS1123Subdomain(name))
			names.Insert(name)
			nodeNames.Insert(ledger.NodeName(spec))
			providerIDs.Insert(ledger.ProviderID(spec))
		}
		checkEqual(t, "distinct identifiers", len(specs), min(names.Len(), nodeNames.Len(), providerIDs.Len()))

		encoded, err := json.Marshal(map[string]any{"count": len(specs), "instances": specs})
		must(t, err)
		again, err := readSpecs(t, string(encoded))
		must(t, err)
		checkEqual(t, "instances after a round trip", specs, again)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestAHugeMappingIsRefusedBeforeItIsDecoded(t *testing.T) {
	var keys strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&keys, "m-%d: small, ", i)
	}
	for _, format := range []string{"{%s}", "instances: [{%s}]", "instances: [{<<: [{%s}]}]"} {
		name := filepath.Join(t.TempDir(), "inventory.yaml")
		if err := os.WriteFile(name, fmt.Appendf(nil, format, keys.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(name); err == nil || !strings.Contains(err.Error(), "limit of 32 keys") {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
