package graph

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/compat"
)

func readStored(t *testing.T, name string, into any) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err := errors.Join(err, json.Unmarshal(text, into)); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// The samples are a revision's definition with every field, and the schema that was published for it.
// If either came out differently, an upgrade would refuse Blueprints that nobody has changed.
func TestAStoredRevisionKeepsItsDefinitionAndItsSchema(t *testing.T) {
	var spec v1alpha1.BlueprintSpec
	var published apisv1alpha1.APIResourceSchemaSpec
	stored := readStored(t, "definition.json", &spec)
	readStored(t, "schema.json", &published)
	if definition, err := Definition(spec); err != nil || definition != stored {
		t.Errorf("the definition is now %s: %v", definition, err)
	}
	g, err := Compile("apps", spec)
	if err != nil {
		t.Fatal(err)
	}
	now, err := apisv1alpha1.CRDToAPIResourceSchema(g.CRD, "now")
	if err != nil {
		t.Fatal(err)
	}
	if breaks, err := compat.Compare(&published, &now.Spec); err != nil || len(breaks) > 0 {
		t.Errorf("the gate would refuse the schema: %v, %v", breaks, err)
	}
}

func TestNamesForLaterReleasesAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		"status: {lifecycle: x}":                   "spec.status.lifecycle",
		"resources:" + resource("bindery", "", ""): "reserved",
	} {
		if _, err := compile(t, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
