package instance

import (
	"io"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAnInstanceWaitsForABackendThatItMayBeIn(t *testing.T) {
	otherIsDown := map[string]error{"other": io.EOF}
	cases := map[string]struct {
		search    search
		installed string
		missing   []string
		wantWait  bool
	}{
		"it is new, and all backends answer":     {},
		"it looks new, but may have come back":   {search: search{unreadable: otherIsDown}, wantWait: true},
		"it is where its version says":           {search: search{found: "compute", unreadable: otherIsDown}, installed: "1.0.0"},
		"what was found may be left from a move": {search: search{found: "other", unreadable: map[string]error{"compute": io.EOF}}, installed: "1.0.0", wantWait: true},
		"it is new, and a backend was removed":   {missing: []string{"gone"}},
		"its version was in a removed backend":   {missing: []string{"gone"}, installed: "0.9.0", wantWait: true},
		"its record was found":                   {search: search{found: "other", isRecorded: true}, missing: []string{"gone"}, installed: "0.9.0"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			catalog := newCatalog(t, webApp, "1.0.0")
			catalog.AddBackend("other", func(schema.GroupVersionKind) bool { return true })
			catalog.MissingBackends = tc.missing
			f := newFixture(t, catalog)
			r := f.service.newReconciliation(f.request())
			r.status.InstalledVersion = tc.installed
			checkEqual(t, "it waits", tc.wantWait, r.checkSearchIsConclusive(tc.search) != nil)
		})
	}
}

func TestWhichClaimsBelongToAStatefulSet(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	for name, want := range map[string]bool{"data-db-0": true, "data-db-12": true, "data-db-2-0": false, "data-db-": false, "logs-db-0": false, "7": false} {
		checkEqual(t, name, want, isClaimOf(set, name))
	}
}

func TestAnOrphaningDeletionKeepsTheChildrenInTheWorkspace(t *testing.T) {
	f := newFixture(t, newCatalog(t, webApp, "1.0.0"))
	f.reconcile("", "Progressing")
	f.instance.SetFinalizers([]string{metav1.FinalizerOrphanDependents})
	for _, want := range []string{"Finalizing", ""} {
		_, err := f.service.finalize(t.Context(), f.request())
		checkEqual(t, "reason", want, reasonOf(err))
	}

	var configMaps corev1.ConfigMapList
	must(t, f.workspace.List(t.Context(), &configMaps))
	checkEqual(t, "ConfigMaps", 1, len(configMaps.Items))
}
