package orphan

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestAReportReadsBackAndIsTiedToItsHolding(t *testing.T) {
	held := Orphan{Backend: "compute", BackendNamespace: "bindery-1", Kind: "App.example.com", Name: "shop"}
	held.HeldSince = time.Date(2026, time.May, 1, 0, 0, 0, 0, time.UTC)
	held = held.WithID()

	report := held.ConfigMap("default")
	got, ok := Read(report)
	if diff := cmp.Diff(held, got); !ok || diff != "" {
		t.Errorf("read %t: %s", ok, diff)
	}
	report.Name = "a-copy"
	if _, ok := Read(report); ok {
		t.Error("a report under another name was believed")
	}

	heldAgain := held
	heldAgain.HeldSince = held.HeldSince.Add(time.Hour)
	if heldAgain.WithID().ID == held.ID {
		t.Error("a request to delete the first holding would apply to the second")
	}
}

func TestStoredReportsStayReadable(t *testing.T) {
	stored := &corev1.ConfigMap{Data: map[string]string{"orphan.json": `{"id":"3f9a1c07b2e4","export":"apps","cluster":"abc",` +
		`"workspace":"root:acme","backend":"compute","backendNamespace":"bindery-1",` +
		`"heldSince":"2026-05-01T00:00:00Z","heldUntil":"2026-05-08T00:00:00Z","deletionRequested":true}`}}
	stored.Name = "bindery-orphan-3f9a1c07b2e4"
	held, ok := Read(stored)
	if diff := cmp.Diff(stored.Data, held.ConfigMap("default").Data); !ok || diff != "" {
		t.Errorf("read %t: %s", ok, diff)
	}
}
