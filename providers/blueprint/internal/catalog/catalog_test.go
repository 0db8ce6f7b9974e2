package catalog

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

func TestChooseBackend(t *testing.T) {
	cases := map[string]struct {
		overlay, accepted string
		available         []string
		want, wantErr     string
	}{
		"none is needed":              {overlay: tenantConfigMap, available: []string{"a"}},
		"the only one is the default": {overlay: backendConfigMap, available: []string{"a"}, want: "a"},
		"the spec chooses": {
			overlay:   backendConfigMap + "\nbackend: b",
			available: []string{"a", "b"},
			want:      "b",
		},
		"a version keeps its backend": {overlay: backendConfigMap, accepted: "b", available: []string{"a", "b"}, want: "b"},
		"even if that is gone": {
			overlay:   backendConfigMap,
			accepted:  "b",
			available: []string{"a"},
			wantErr:   `there is no "b"`,
		},
		"there is none":         {overlay: backendConfigMap, wantErr: "there is none"},
		"several need a choice": {overlay: backendConfigMap, available: []string{"a", "b"}, wantErr: "one of a, b"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			got, err := chooseBackend(tc.available, compile(t, newBlueprint(t, "App", tc.overlay)), tc.accepted)
			checkError(t, tc.wantErr, err)
			checkEqual(t, "backend", tc.want, got)
		})
	}
}

func TestResolve(t *testing.T) {
	events := publish.Claim{Resource: "events", Verbs: []string{"create", "patch"}}
	sameKind := newBlueprint(t, "App", "")
	sameKind.Name = "others"
	unpublished := newBlueprint(t, "Database", "")

	cases := map[string]struct {
		overlay string
		others  []client.Object
		want    []publish.Claim
		wantErr string
	}{
		"events are always claimed": {want: []publish.Claim{events}},
		"a child's kind is claimed": {overlay: tenantConfigMap, want: []publish.Claim{{Resource: "configmaps"}, events}},
		"another Blueprint's kind is claimed from its export": {
			overlay: withChild("Database"),
			others:  inService(t, newBlueprint(t, "Database", "")),
			want:    []publish.Claim{{Group: "example.com", Resource: "databases", From: "root:provider:databases"}, events},
		},
		"an unknown kind": {
			overlay: withChild("Nothing"),
			wantErr: "the kind Nothing of example.com/v1 is unknown",
		},
		"a cluster-scoped kind": {overlay: withChild("Global"), want: []publish.Claim{events, {Group: "example.com", Resource: "globals"}}},
		"a kind that is only read": {
			overlay: "resources: [{id: a, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}]",
			want:    []publish.Claim{{Resource: "configmaps", Verbs: []string{"get", "list", "watch"}}, events},
		},
		"a kind that is written and read": {
			overlay: "resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}, " +
				"{id: b, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}]",
			want: []publish.Claim{{Resource: "configmaps"}, events},
		},
		"a kind that is offered already": {others: inService(t, sameKind), wantErr: "the Blueprint others offers it"},
		"a revision alone is not in service": {
			overlay: "requires: [{blueprint: databases}]",
			others:  []client.Object{unpublished, revisionOf(t, unpublished)},
			wantErr: `no Blueprint "databases" is in service`,
		},
		"a cycle through a requirement and a child": {
			overlay: "requires: [{blueprint: databases}]",
			others:  inService(t, newBlueprint(t, "Database", withChild("App"))),
			wantErr: "apps needs databases needs apps",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			r := reconciler{manager: newFakeClients(t, tc.others...)}
			g := compile(t, newBlueprint(t, "App", tc.overlay))
			got, err := r.resolve(t.Context(), logicalcluster.NewPath("root:provider"), g, "")
			checkError(t, tc.wantErr, err)
			checkEqual(t, "claims", tc.want, got)
		})
	}
}

func TestReconcileRefusesBeforeItPublishes(t *testing.T) {
	cases := map[string]struct {
		overlay  string
		existing []client.Object
		want     string
	}{
		"a mistake in the spec": {overlay: "version: one", want: "Invalid"},
		"a changed spec with an old version": {
			overlay:  tenantConfigMap,
			existing: []client.Object{revisionOf(t, newBlueprint(t, "App", ""))},
			want:     "VersionExists",
		},
		"somebody else's export": {
			existing: []client.Object{&apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: "apps"}}},
			want:     "ExportTaken",
		},
		"a missing backend": {overlay: backendConfigMap, want: "Unavailable"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := newFakeClients(t, tc.existing...)
			b := newBlueprint(t, "App", tc.overlay)
			_, err := reconciler{manager: c}.reconcile(t.Context(), request{Object: b, Client: c, APIReader: c})
			checkEqual(t, "reason", tc.want, reasonOf(err))
			checkEqual(t, "version in service", "", b.Status.Version)
		})
	}
}

func TestFinalizeWithoutAnExport(t *testing.T) {
	cases := map[string]struct {
		versionInService, wantErr string
		wantRevisions             int
	}{
		"a published Blueprint waits, as it may have instances": {
			versionInService: "1.0.0",
			wantErr:          "cannot be counted",
			wantRevisions:    2,
		},
		"an unpublished one deletes only its own revisions": {wantRevisions: 1},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			b := newBlueprint(t, "App", "")
			b.Status.Version = tc.versionInService
			c := newFakeClients(t, revisionOf(t, b), revisionOf(t, newBlueprint(t, "Database", "")))

			_, err := reconciler{manager: c}.finalize(t.Context(), request{Object: b, Client: c, APIReader: c})
			checkError(t, tc.wantErr, err)
			var revisions v1alpha1.BlueprintRevisionList
			must(t, c.List(t.Context(), &revisions))
			checkEqual(t, "revisions", tc.wantRevisions, len(revisions.Items))
		})
	}
}

func TestPublishOptions(t *testing.T) {
	cases := map[string]struct {
		inService, annotation string
		wantAllow, wantKeep   bool
	}{
		"the first version":                 {},
		"an upgrade replaces the schema":    {inService: "0.9.0"},
		"a rollback keeps the newer schema": {inService: "2.0.0", wantKeep: true},
		"so does a later reconcile of it":   {inService: "1.0.0", wantKeep: true},
		"the annotation allows a break":     {inService: "2.0.0", annotation: "1.0.0", wantAllow: true},
		"but only for the version it names": {inService: "0.9.0", annotation: "0.9.0"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			b := newBlueprint(t, "App", "")
			b.Status.Version = tc.inService
			b.Annotations = map[string]string{v1alpha1.AllowBreakingAnnotation: tc.annotation}
			got := publishOptions(b, compile(t, b))
			checkEqual(t, "AllowBreaking", tc.wantAllow, got.AllowBreaking)
			checkEqual(t, "KeepNewer", tc.wantKeep, got.KeepNewer)
		})
	}
}

func TestNewCatalogWithAMissingBackend(t *testing.T) {
	versions := graphsByVersion{
		"1.0.0": compile(t, newBlueprint(t, "App", backendConfigMap+"\nbackend: gone")),
		"2.0.0": compile(t, newBlueprint(t, "App", backendConfigMap+"\nversion: 2.0.0")),
	}
	cases := map[string]struct {
		latest string
		want   []string
	}{
		"an old version is left out":              {latest: "2.0.0", want: []string{"2.0.0"}},
		"the version in service gives no catalog": {latest: "1.0.0"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			latest := map[string]*graph.Graph{"apps": versions[tc.latest]}
			catalog, err := newCatalog("apps", latest, versions, func(g *graph.Graph) (string, error) {
				return chooseBackend([]string{"compute"}, g, "")
			})
			checkError(t, `version 1.0.0: spec.backend: there is no "gone"`, err)
			var got []string
			if catalog != nil {
				got = slices.Sorted(maps.Keys(catalog.ByVersion))
			}
			checkEqual(t, "versions", tc.want, got)
		})
	}
}

func TestLoaderCompilesEachRevisionOnce(t *testing.T) {
	valid := revisionOf(t, newBlueprint(t, "App", backendConfigMap))
	valid.UID = "valid"
	valid.Spec.Backend = "compute"
	broken := v1alpha1.BlueprintRevision{ObjectMeta: metav1.ObjectMeta{Name: "broken", UID: "broken"}}
	l := newLoader(nil)

	first, errs := l.compile([]v1alpha1.BlueprintRevision{broken, *valid})
	checkError(t, "the revision broken", errors.Join(errs...))
	checkEqual(t, "backend", "compute", first["apps"]["1.0.0"].Spec.Backend)

	second, errs := l.compile([]v1alpha1.BlueprintRevision{*valid})
	checkError(t, "", errors.Join(errs...))
	if first["apps"]["1.0.0"] != second["apps"]["1.0.0"] {
		t.Error("the revision was compiled again, which would enqueue every instance")
	}
	checkEqual(t, "cached revisions", 1, len(l.compiled))
}

func TestEveryAPIVersionStaysServed(t *testing.T) {
	withAPIVersion := func(version string) *v1alpha1.Blueprint {
		b := newBlueprint(t, "App", "")
		b.Spec.API.Version = version
		return b
	}
	storedInV2 := &apisv1alpha1.APIResourceSchema{}
	storedInV2.Spec.Versions = []apisv1alpha1.APIResourceVersion{{Name: "v2", Storage: true}}

	cases := map[string]struct {
		live      *apisv1alpha1.APIResourceSchema
		revisions []v1alpha1.BlueprintRevision
		want      []string
	}{
		"the first version": {want: []string{"v1 stored"}},
		"a revision's version, without an export": {
			revisions: []v1alpha1.BlueprintRevision{*revisionOf(t, withAPIVersion("v1alpha1"))},
			want:      []string{"v1alpha1 stored", "v1"},
		},
		"the live version, without its revision": {live: storedInV2, want: []string{"v1", "v2 stored"}},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, version := range withEarlierAPIVersions(compile(t, withAPIVersion("v1")), tc.live, tc.revisions).Spec.Versions {
				if version.Storage {
					version.Name += " stored"
				}
				got = append(got, version.Name)
			}
			checkEqual(t, "versions", tc.want, got)
		})
	}
}

func TestAVersionIsUntriedUntilTheLeaderHasReconciledIt(t *testing.T) {
	for name, tc := range map[string]struct {
		status v1alpha1.BlueprintStatus
		want   bool
	}{
		"applied again after a restore": {status: v1alpha1.BlueprintStatus{Version: "1.0.0", ObservedGeneration: 1}, want: true},
		"refused":                       {status: v1alpha1.BlueprintStatus{Version: "1.0.0", ObservedGeneration: 2}},
		"in service":                    {status: v1alpha1.BlueprintStatus{Version: "2.0.0", ObservedGeneration: 1}},
	} {
		b := &v1alpha1.Blueprint{Spec: v1alpha1.BlueprintSpec{Version: "2.0.0"}, Status: tc.status}
		b.Generation = 2
		checkEqual(t, name, tc.want, hasUntriedVersion(b))
	}
}

type clientsWithBackend struct{ fakeClients }

func (clientsWithBackend) Backends() []string { return []string{"compute"} }

func TestABlueprintIsNotDeletedWhileItsInstancesDataIsHeld(t *testing.T) {
	b := newBlueprint(t, "App", "")
	for name, tc := range map[string]struct {
		held    orphan.Orphan
		wantErr string
	}{
		"the children of an instance": {held: orphan.Orphan{Export: b.Name, Kind: "App"}, wantErr: "orphans list"},
		"a whole namespace":           {held: orphan.Orphan{Export: b.Name}},
		"those of another export":     {held: orphan.Orphan{Export: "other", Kind: "App"}},
	} {
		t.Run(name, func(t *testing.T) {
			reports := fake.NewClientBuilder().WithObjects(tc.held.WithID().ConfigMap("default")).Build()
			err := reconciler{manager: clientsWithBackend{}}.checkNoOrphans(t.Context(), request{Object: b, APIReader: reports})
			checkError(t, tc.wantErr, err)
		})
	}
}
