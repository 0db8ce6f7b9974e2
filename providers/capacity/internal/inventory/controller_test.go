package inventory

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// A fixture has the instances a, b, c and d in its ledger, of which a is sold.
type fixture struct {
	*Controller
	request request
}

// newFixture returns a fixture whose file has an instance for each of the given YAML fields.
func newFixture(t *testing.T, fileAge time.Duration, entries ...string) fixture {
	t.Helper()
	text := "instances:"
	for _, fields := range entries {
		if !strings.Contains(fields, "offering") {
			fields += ", offering: small"
		}
		text += "\n- {" + fields + "}"
	}
	file := writeFile(t, text)
	must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-fileAge)))

	sold := ledgertest.Instance("a")
	ledgertest.Commit(ledgertest.Transaction("1", 1), v1alpha1.PhasePurchased, sold)
	inventory := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: inventoryName}}
	l, server := ledgertest.New(inventory, ledgertest.Offering(),
		sold, ledgertest.Instance("b"), ledgertest.Instance("c"), ledgertest.Instance("d"))
	return fixture{
		Controller: &Controller{Ledger: l, File: file, MaxRemoval: 25, FileRead: work.NewSignal()},
		request:    request{Object: inventory, Client: server},
	}
}

// run reconciles, and returns the reason of the outcome, which is empty for success.
func (f fixture) run(t *testing.T) string {
	t.Helper()
	_, err := f.reconcile(t.Context(), f.request)
	if retry, ok := errors.AsType[runtime.RetryError](err); ok {
		return retry.Reason
	}
	if waiting, ok := errors.AsType[runtime.WaitingError](err); ok {
		return waiting.Reason
	}
	must(t, err)
	return ""
}

// stock lists the IDs of the instances that are not removed.
func (f fixture) stock() string {
	var ids []string
	for _, i := range f.Ledger.Instances.All() {
		switch {
		case i.Spec.Removed:
			continue
		case i.Spec.Draining:
			ids = append(ids, i.Spec.ID+"(draining)")
		default:
			ids = append(ids, i.Spec.ID)
		}
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func TestReconcile(t *testing.T) {
	cases := map[string]struct {
		entries               []string
		fileAge               time.Duration
		wantReason, wantStock string
	}{
		"an addition is applied at once": {
			entries:   []string{"id: a", "id: b", "id: c", "id: d, draining: true", "id: e"},
			wantStock: "a b c d(draining) e",
		},
		"a removal waits until the file is stable": {
			entries:    []string{"id: a", "id: b", "id: c"},
			wantReason: "Settling",
			wantStock:  "a b c d",
		},
		"a removal at the limit is applied": {
			entries:   []string{"id: a", "id: b", "id: c"},
			fileAge:   time.Minute,
			wantStock: "a b c",
		},
		"a larger removal applies nothing": {
			entries:    []string{"id: a", "id: b", "id: e"},
			fileAge:    time.Minute,
			wantReason: "ConfirmationNeeded",
			wantStock:  "a b c d",
		},
		"an unknown offering applies nothing": {
			entries:    []string{"id: a", "id: b", "id: c", "id: d", "id: e, offering: large"},
			wantReason: "InvalidFile",
			wantStock:  "a b c d",
		},
		"a sold machine with a new ID is not sold again": {
			entries:   []string{"id: z, nodeName: a", "id: b", "id: c", "id: d"},
			fileAge:   time.Minute,
			wantStock: "b c d z(draining)",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.fileAge, tc.entries...)
			checkEqual(t, "reason", tc.wantReason, f.run(t))
			checkEqual(t, "stock", tc.wantStock, f.stock())

			upToDate, applied := f.State()
			checkEqual(t, "up to date", tc.wantReason != "Settling", upToDate)
			checkEqual(t, "applied", tc.wantReason == "", applied)
		})
	}
}

func TestAConfirmationIsUsedOnce(t *testing.T) {
	f := newFixture(t, time.Minute, "id: a")
	inventory := f.request.Object
	inventory.Spec.Confirm = "another code"
	checkEqual(t, "reason with a wrong code", "ConfirmationNeeded", f.run(t))

	inventory.Spec.Confirm = inventory.Status.Unconfirmed
	checkEqual(t, "reason with the right code", "", f.run(t))
	checkEqual(t, "stock", "a", f.stock())
	checkEqual(t, "spec.confirm", "", inventory.Spec.Confirm)
	checkEqual(t, "status", v1alpha1.InventoryStatus{Instances: 1}, inventory.Status)
}
