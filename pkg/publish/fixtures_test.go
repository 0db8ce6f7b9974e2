package publish

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

const textField = "{type: string}"

// crdWith returns a CRD for a kind of the group example.com, whose spec has the given properties, as YAML.
func crdWith(kind, properties string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	utilruntime.Must(yaml.UnmarshalStrict([]byte(crdText(kind, properties)), crd))
	return crd
}

func crdText(kind, properties string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s}}}}}
`, kind, strings.ToLower(kind)+"s", properties)
}

// widgetsWith returns the export "widgets", whose one kind has a text field of each name.
func widgetsWith(fields ...string) Export {
	var properties []string
	for _, field := range fields {
		properties = append(properties, field+": "+textField)
	}
	crd := crdWith("Widget", strings.Join(properties, ", "))
	return Export{Name: "widgets", CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}}
}

func (e Export) withGadgets() Export {
	e.CRDs = append(slices.Clone(e.CRDs), crdWith("Gadget", ""))
	return e
}

func (e Export) withClaims(claims ...Claim) Export {
	e.Claims = claims
	return e
}

func (e Export) by(publisher string) Export {
	e.Publisher = publisher
	return e
}

// newServer returns a fake that gives each export its identity, fills each slice in, and establishes each CRD.
func newServer() *kcpfake.Server {
	server := &kcpfake.Server{}
	server.Put(kcpfake.Provider, kcpfake.IdentitySecret)
	server.OnWrite = func(obj *unstructured.Unstructured) {
		switch obj.GetKind() {
		case "APIExport":
			obj.Object["status"] = kcpfake.Parse(kcpfake.Export).Object["status"]
		case "APIExportEndpointSlice":
			obj.Object["status"] = kcpfake.Parse(kcpfake.Slice).Object["status"]
		case "CustomResourceDefinition":
			kcpfake.Merge(obj, `status: {conditions: [{type: Established, status: "True"}]}`)
		}
	}
	return server
}

// noWait keeps a test from waiting for tenants, whose bindings the fake never updates.
func noWait(options Options) Options {
	options.Wait = -1
	return options
}

// mustPublish publishes exports in turn, and forgets the writes. It returns the last result.
func mustPublish(t *testing.T, server *kcpfake.Server, exports ...Export) Result {
	t.Helper()
	var result Result
	for _, export := range exports {
		var err error
		result, err = noWait(Options{}).Apply(t.Context(), server.Config(kcpfake.Provider), export)
		checkError(t, err, "")
	}
	server.Writes()
	return result
}

var schemaHash = regexp.MustCompile(`v[0-9a-f]{12}\.`)

// withoutHashes drops the hashes from the names of schemas.
func withoutHashes(lines []string) []string {
	var cleaned []string
	for _, line := range lines {
		cleaned = append(cleaned, schemaHash.ReplaceAllString(line, ""))
	}
	return cleaned
}

func checkLines(t *testing.T, what string, want, got []string) {
	t.Helper()
	if diff := cmp.Diff(want, withoutHashes(got)); diff != "" {
		t.Errorf("%s, -want +got:\n%s", what, diff)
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
