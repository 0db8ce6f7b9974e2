package dropped

import (
	"errors"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestDroppedFieldsAreThoseWithAValue(t *testing.T) {
	const (
		renderedText = `{kind: A, stringData: {a: b}, spec: {gone: 1, zero: 0, empty: {a: ""}, list: [{kept: a, gone: b}], longer: [{a: 1}]}}`
		storedText   = `{kind: A, spec: {list: [{kept: c}], longer: [{b: 1}, {a: 1}]}}`
	)
	var rendered, stored unstructured.Unstructured
	if err := errors.Join(yaml.Unmarshal([]byte(renderedText), &rendered), yaml.Unmarshal([]byte(storedText), &stored)); err != nil {
		t.Fatal(err)
	}
	if got, want := Fields(&rendered, &stored), []string{"spec.gone", "spec.list[0].gone"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
