package records

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// stored returns a record as a release has written it. Never edit the samples below.
func stored(name, recordType, text string) *corev1.ConfigMap {
	labels := map[string]string{"bindery.dev/record": recordType, "bindery.dev/cluster": "c8zbwpzj7jrf5qp1"}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels},
		Data:       map[string]string{"record.json": text},
	}
}

func TestAStoredPlacementStaysReadable(t *testing.T) {
	sample := stored("bindery-placement-ef40158b81bab159d1661746e967b0a9", "placement",
		`{"export":"signs","cluster":"c8zbwpzj7jrf5qp1","namespace":"default",`+
			`"installation":"890vyenbhlvmrhdk","workspace":"root:tenant-a","backends":["sample"]}`)

	placement, ok := ReadPlacement(sample)
	if !ok || placement.Backends[0] != "sample" {
		t.Fatalf("got %+v, %t", placement, ok)
	}
	if diff := cmp.Diff(sample, placement.ConfigMap("default")); diff != "" {
		t.Errorf("it is written differently:\n%s", diff)
	}
}

func TestAStoredLimitStaysReadable(t *testing.T) {
	sample := stored("bindery-limit-af5a60de8dddb49bcb3744b6c1e504bf", "limit",
		`{"export":"signs","kind":"Sign.stored.example.com","cluster":"c8zbwpzj7jrf5qp1","limit":2,"admitted":["61b60640ed27"]}`)

	limit, ok := ReadLimit(sample)
	if !ok || !limit.Admits("77ccf2fb-eb62-4f07-a44e-b144389ed1bc") || limit.Admits("another") {
		t.Fatalf("got %+v, %t", limit, ok)
	}
	if diff := cmp.Diff(sample, limit.ConfigMap("default")); diff != "" {
		t.Errorf("it is written differently:\n%s", diff)
	}
}
