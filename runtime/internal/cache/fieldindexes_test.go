package cache

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestFieldIndexes(t *testing.T) {
	var indexes FieldIndexes
	var log fakekcp.Journal
	indexes.Add(log.Logger(), widgets, "value", func(client.Object) []string { return []string{"first"} })
	indexes.Add(log.Logger(), widgets, "value", func(client.Object) []string { return []string{"second"} })
	indexes.Add(log.Logger(), widgets, "broken", func(client.Object) []string { panic("boom") })

	for field, want := range map[string][]string{
		"value":              {"first"},
		"broken":             nil,
		"metadata.name":      {"w"},
		"metadata.namespace": {"default"},
	} {
		extract, err := indexes.Get(widgets, field)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, extract(fakekcp.NewWidget("w", ""))); diff != "" {
			t.Errorf("%s: %s", field, diff)
		}
	}
	if log.Count("An index function panicked") != 1 {
		t.Error("the panic was not logged")
	}
	_, err := indexes.Get(widgets, "unknown")
	fakekcp.ExpectError(t, err, "add one with IndexField")
}
