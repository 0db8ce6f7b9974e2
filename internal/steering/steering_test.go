package steering

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This sample is the stored format, so it must never change.
const storedPauses = `{"tenants":{"2k7":{"workspace":"root:acme","since":"2030-01-02T03:04:05Z","note":"an incident"}}}`

func TestStoredPausesAreReadAndWrittenUnchanged(t *testing.T) {
	pauses := PausesOf(&metav1.ObjectMeta{Annotations: map[string]string{"bindery.dev/paused": storedPauses}})
	var written metav1.ObjectMeta
	pauses.WriteTo(&written)
	if !pauses.Covers("2k7") || pauses.Covers("9p3") || written.Annotations[PausesAnnotation] != storedPauses {
		t.Errorf("got %+v, written as %v", pauses, written.Annotations)
	}
	Pauses{}.WriteTo(&written)
	if len(written.Annotations) != 0 {
		t.Errorf("without a pause, there is %v", written.Annotations)
	}
}

func TestADamagedAnnotationPausesEverything(t *testing.T) {
	if !PausesOf(&metav1.ObjectMeta{Annotations: map[string]string{PausesAnnotation: "true"}}).Covers("any") {
		t.Error("the tenant is not paused")
	}
}

func TestOnlyTheLatestRetriesAreKept(t *testing.T) {
	var export metav1.ObjectMeta
	for i := range 2 * maxRetries {
		Retry{Name: strconv.Itoa(i)}.AddTo(&export)
	}
	if retries := RetriesOf(&export); len(retries) != maxRetries || retries[0].Name != "20" || retries[0].ID == retries[1].ID {
		t.Errorf("got %+v", retries)
	}
}
