package services

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

const storedFolder = "testdata/stored/"

func samples(t testing.TB, path string) []manifest.Object {
	t.Helper()
	objects, err := manifest.Read(path, strings.NewReader(file(t, path)))
	must(t, err)
	return objects
}

// A restore puts samples into new workspaces, as if those had had them all along.
// It has the old text, and then the new, of each path, cluster ID and UID that it has met.
type restore []string

// file creates the samples of a file, and fails if the server refuses, drops or changes any part of them.
func (r *restore) file(p *place, name string, options ...client.CreateOption) {
	p.t.Helper()
	for _, sample := range samples(p.t, storedFolder+name) {
		*r = append(*r, logicalcluster.From(sample).String(), p.Cluster.String())
		text, err := sample.MarshalJSON()
		want := &unstructured.Unstructured{}
		must(p.t, errors.Join(err, want.UnmarshalJSON([]byte(strings.NewReplacer(*r...).Replace(string(text))))))
		for _, field := range []string{"uid", "creationTimestamp", "generation"} {
			unstructured.RemoveNestedField(want.Object, "metadata", field)
		}
		got := want.DeepCopy()
		kcptest.Eventually(p.t, func() error { return p.client.Create(p.t.Context(), got, options...) })
		if status := want.Object["status"]; lacks(got.Object["status"], status, "") != nil {
			patch := client.MergeFrom(got.DeepCopy())
			got.Object["status"] = status
			must(p.t, p.client.Status().Patch(p.t.Context(), got, patch))
		}
		must(p.t, lacks(got.Object, want.Object, want.GetKind()))
		*r = append(*r, string(sample.GetUID()), string(got.GetUID()))
	}
}

// lacks names each field of want that got does not have. A later release may add fields.
func lacks(got, want any, path string) (err error) {
	switch want := want.(type) {
	case nil:
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key := range want {
			err = errors.Join(err, lacks(fields[key], want[key], path+"."+key))
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return fmt.Errorf("%s has %d items, want %d", path, len(items), len(want))
		}
		for i := range want {
			err = errors.Join(err, lacks(items[i], want[i], fmt.Sprintf("%s[%d]", path, i)))
		}
	default:
		if got != want && !sameDuration(got, want) {
			return fmt.Errorf("%s is %v, want %v", path, got, want)
		}
	}
	return err
}

// sameDuration is for a type that writes 1h as 1h0m0s.
func sameDuration(a, b any) bool {
	first, errFirst := time.ParseDuration(fmt.Sprint(a))
	second, errSecond := time.ParseDuration(fmt.Sprint(b))
	return errFirst == nil && errSecond == nil && first == second
}

// recode passes a value through JSON.
func recode(t testing.TB, from, into any) {
	t.Helper()
	text, err := json.Marshal(from)
	must(t, errors.Join(err, json.Unmarshal(text, into)))
}
