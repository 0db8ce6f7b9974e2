package publish

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/migration"
)

// inVersions returns the export with its first CRD in the given versions. The first of them is the storage version.
func (e Export) inVersions(names ...string) Export {
	crd := e.CRDs[0].DeepCopy()
	template := crd.Spec.Versions[0]
	crd.Spec.Versions = nil
	for i, name := range names {
		version := *template.DeepCopy()
		version.Name = name
		version.Storage = i == 0
		crd.Spec.Versions = append(crd.Spec.Versions, version)
	}
	e.CRDs = []*apiextensionsv1.CustomResourceDefinition{crd}
	return e
}

func (e Export) withWebhook() Export {
	e.CRDs[0].Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: new("https://127.0.0.1/convert")},
			ConversionReviewVersions: []string{"v1"},
		},
	}
	return e
}

func apply(t *testing.T, server *kcpfake.Server, options Options, export Export) (Result, error) {
	t.Helper()
	return noWait(options).Apply(t.Context(), server.Config(kcpfake.Provider), export)
}

func putExport(t *testing.T, server *kcpfake.Server, export *unstructured.Unstructured) {
	t.Helper()
	text, err := export.MarshalJSON()
	checkError(t, err, "")
	server.Put(kcpfake.Provider, string(text))
}

func TestAcceptLetsOnlyItsChangeThrough(t *testing.T) {
	older, newer := widgetsWith("a", "b").withGadgets(), widgetsWith()
	offline, err := Options{}.Compare(older.CRDs, newer.CRDs)
	checkError(t, err, "spec.a: the field is removed")
	var ids []string
	for _, b := range offline.Breaks {
		ids = append(ids, b.ID)
	}

	for reason, c := range map[string]struct {
		options Options
		wantErr string
	}{
		"one change is left":          {options: Options{Accept: ids[1:]}, wantErr: "(ID " + ids[0] + ")"},
		"all are accepted":            {options: Options{Accept: ids}},
		"they are not for a rollback": {options: Options{Accept: ids, KeepNewer: true}},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			mustPublish(t, server, older)
			server.AddTenant("a")

			result, err := apply(t, server, c.options, newer)
			checkError(t, err, c.wantErr)
			if len(result.Breaks) != 3 || result.Changed != (err == nil) {
				t.Errorf("got the breaks %v and the steps %q", result.Breaks, result.Steps)
			}
			if err != nil && strings.Contains(err.Error(), ids[1]) {
				t.Errorf("the error names an accepted change: %v", err)
			}
		})
	}
}

func TestAChangeInSeveralVersionsCountsEachObjectOnce(t *testing.T) {
	server := newServer()
	mustPublish(t, server, widgetsWith("a").inVersions("v1", "v2"))
	server.AddTenant("x")
	server.Put("x", kcpfake.Patch(kcpfake.Widget, "spec: {a: a}"))

	result, err := apply(t, server, Options{}, widgetsWith().inVersions("v1", "v2"))
	checkError(t, err, "v1 spec.a: the field is removed; it affects 1 object in 1 tenant; the same change is in v2 spec.a")
	if len(result.Breaks) != 1 {
		t.Errorf("got %v, want one break", result.Breaks)
	}
}

func TestDroppingAVersion(t *testing.T) {
	in := widgetsWith().inVersions
	const storedInV0 = "status: {boundResources: [{group: example.com, resource: widgets, storageVersions: [v0]}]}"

	for reason, c := range map[string]struct {
		// A migration finishes after the exports in live are published, if migrated is set. Then come those in later.
		live, later []Export
		migrated    bool
		export      Export
		// tenant is a patch for the one tenant's binding.
		tenant, denied string
		noTenant       bool
		wantErr        string
	}{
		"the storage version": {
			live: []Export{in("v1")}, export: in("v2"), wantErr: "keeps v1 and has another storage version",
		},
		"an earlier storage version": {
			live: []Export{in("v1"), in("v2", "v1")}, export: in("v2"), wantErr: "migrate --export widgets",
		},
		"one that only a binding lists": {
			live: []Export{in("v1", "v0")}, export: in("v1"), tenant: storedInV0, wantErr: "v0; run",
		},
		"the tenants are not known": {
			live: []Export{in("v1")}, export: in("v2"), denied: "list apibindings", wantErr: "may still be stored",
		},
		"one that was never stored": {live: []Export{in("v1", "v2")}, export: in("v1")},
		"without tenants":           {live: []Export{in("v1")}, export: in("v2"), noTenant: true},
		"after a migration":         {live: []Export{in("v1", "v0")}, migrated: true, export: in("v1"), tenant: storedInV0},
		"the version that was migrated to": {
			live: []Export{in("v1", "v0")}, migrated: true, export: in("v0"), wantErr: "keeps v1",
		},
		"a migration outlasts a new field": {
			live: []Export{in("v1"), in("v2", "v1")}, migrated: true,
			later: []Export{widgetsWith("a").inVersions("v2", "v1")}, export: widgetsWith("a").inVersions("v2"),
		},
		"the storage version has moved back and forth": {
			live: []Export{in("v1"), in("v2", "v1")}, migrated: true,
			later: []Export{in("v1", "v2"), in("v2", "v1")}, export: in("v2"), wantErr: "v1; run",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			schemas := mustPublish(t, server, c.live...).Schemas
			if c.migrated {
				export := server.Get(kcpfake.Provider, "APIExport", "widgets")
				checkError(t, migration.Records{"widgets.example.com": {Schema: schemas[0], Done: true}}.WriteTo(export), "")
				putExport(t, server, export)
			}
			mustPublish(t, server, c.later...)
			if !c.noTenant {
				server.AddTenant("a", c.tenant)
			}
			server.Intercept = kcpfake.Deny(c.denied)

			_, err := apply(t, server, Options{AllowBreaking: true}, c.export)
			checkError(t, err, c.wantErr)
			if err == nil {
				return
			}
			checkLines(t, "writes", nil, server.Writes())
			if !errors.Is(err, ErrVersionInUse) || !errors.Is(err, ErrBreaking) {
				t.Errorf("%v does not wrap both ErrVersionInUse and ErrBreaking", err)
			}
		})
	}
}

func TestCompareRefusesToDropTheStorageVersion(t *testing.T) {
	_, err := Options{AllowBreaking: true}.Compare(widgetsWith().CRDs, widgetsWith().inVersions("v2").CRDs)
	if !errors.Is(err, ErrVersionInUse) {
		t.Errorf("got %v, want ErrVersionInUse", err)
	}
}

func TestA404DoesNotMakeTheLiveSchemaCountAsDeleted(t *testing.T) {
	server := newServer()
	mustPublish(t, server, widgetsWith("a"))
	server.Intercept = func(r kcpfake.Request) error {
		if r.Verb == "get" && r.Resource.Resource == "apiresourceschemas" {
			return apierrors.NewNotFound(r.Resource.GroupResource(), r.Name)
		}
		return nil
	}
	_, err := apply(t, server, Options{}, widgetsWith())
	checkError(t, err, "spec.a: the field is removed")
}

func TestAProgramWithoutTheConversionDoesNotKeepTheLiveSchema(t *testing.T) {
	server := newServer()
	mustPublish(t, server, widgetsWith().inVersions("v1", "v2").withWebhook())
	_, err := apply(t, server, Options{KeepNewer: true}, widgetsWith())
	checkError(t, err, "needs a conversion webhook for versions that this program lacks")
}

func TestWarningsOfWhatKCPCannotHold(t *testing.T) {
	selectable := widgetsWith("a")
	selectable.CRDs[0].Spec.Versions[0].SelectableFields = []apiextensionsv1.SelectableField{{JSONPath: ".spec.a"}}
	wider := widgetsWith("a").inVersions("v1", "v2")
	wider.CRDs[0].Spec.Versions[1].Schema = widgetsWith("a", "b").CRDs[0].Spec.Versions[0].Schema

	for want, export := range map[string]Export{
		`^widgets.example.com v1 has selectableFields.* \.spec\.a$`:                     selectable,
		`^widgets.example.com v2 has fields that the storage version lacks.*: spec\.b$`: wider,
	} {
		warnings := mustPublish(t, newServer(), widgetsWith("a"), export).Warnings
		if len(warnings) != 1 || !regexp.MustCompile(want).MatchString(warnings[0]) {
			t.Errorf("got the warnings %q, want one that matches %s", warnings, want)
		}
	}
}

func TestANewSchemaKeepsTheUnknownFieldsOfItsEntry(t *testing.T) {
	server := newServer()
	server.V1alpha2 = true
	entryOf := func(export *unstructured.Unstructured) map[string]any {
		entries, _, _ := unstructured.NestedSlice(export.Object, "spec", "resources")
		entry, _ := entries[0].(map[string]any)
		return entry
	}
	mustPublish(t, server, widgetsWith())
	export := server.Get(kcpfake.Provider, "APIExport", "widgets")
	want := entryOf(export)
	want["future"] = "kept"
	want["storage"] = map[string]any{"crd": map[string]any{"future": "kept"}}
	checkError(t, unstructured.SetNestedSlice(export.Object, []any{want}, "spec", "resources"), "")
	putExport(t, server, export)

	want["schema"] = mustPublish(t, server, widgetsWith("a")).Schemas[0]
	if diff := cmp.Diff(want, entryOf(server.Get(kcpfake.Provider, "APIExport", "widgets"))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestRemovingAResourceRemovesItsFinalizersFirst(t *testing.T) {
	finalized := kcpfake.Patch(kcpfake.Widget, "metadata: {finalizers: [widgets.finalizers.bindery.dev/a, example.com/own]}")
	onlyGadgets := Export{Name: "widgets"}.withGadgets()

	for reason, c := range map[string]struct {
		options        Options
		controllerRuns bool
		denied         string
		wantWrites     []string
		wantErr        string
	}{
		"the export is written last":  {wantWrites: []string{"patch widgets w", "patch widgets x", "update apiexports widgets"}},
		"a dry run writes nothing":    {options: Options{DryRun: true}},
		"a controller puts it back":   {controllerRuns: true, wantWrites: []string{"patch widgets w"}, wantErr: "stop that controller"},
		"an object cannot be written": {denied: "patch widgets", wantErr: "widgets.example.com stays"},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newServer()
				mustPublish(t, server, widgetsWith().withGadgets())
				server.AddTenant("a")
				server.Put("a", finalized, kcpfake.Patch(finalized, "metadata: {name: x}"))
				server.Intercept = kcpfake.Deny(c.denied)
				if c.controllerRuns {
					time.AfterFunc(time.Second, func() { server.Put("a", finalized) })
				}

				c.options.AllowBreaking = true
				_, err := apply(t, server, c.options, onlyGadgets)
				checkError(t, err, c.wantErr)
				checkLines(t, "writes", c.wantWrites, server.Writes())
				if !slices.Contains(server.Get("a", "Widget", "w").GetFinalizers(), "example.com/own") {
					t.Error("the tenant's own finalizer is gone")
				}
			})
		})
	}
}

func TestCountTrustsOnlyAFilledSliceForAllShards(t *testing.T) {
	const validWithoutURL = `status: {endpoints: null, conditions: [{type: APIExportValid, status: "True"}]}`
	ofPartition := kcpfake.Patch(kcpfake.Slice, "{metadata: {name: west}, spec: {partition: west}}", validWithoutURL)

	t.Run("kcp writes the URL after the conditions", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.AddTenant("a")
			server.Put("a", kcpfake.Widget)
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, validWithoutURL))
			time.AfterFunc(time.Second, func() { server.Put(kcpfake.Provider, kcpfake.Slice) })

			holdings, err := Count(t.Context(), server.Config(kcpfake.Provider), "widgets")
			if len(holdings) != 1 || err != nil {
				t.Errorf("got %v, %v, want one tenant", holdings, err)
			}
		})
	})
	t.Run("only a partition's slice is filled", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.Put(kcpfake.Provider, ofPartition, kcpfake.Patch(kcpfake.Slice, "status: null"))
			_, err := Count(t.Context(), server.Config(kcpfake.Provider), "widgets")
			checkError(t, err, "has not filled it in")
		})
	})
}
