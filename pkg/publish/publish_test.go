package publish

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func TestFirstApplyWritesInOrderAndASecondWritesNothing(t *testing.T) {
	server := newServer()
	cfg := server.Config(kcpfake.Provider)
	export := widgetsWith("a")
	export.BindGroups = []string{"customers"}

	dryRun, err := noWait(Options{DryRun: true}).Apply(t.Context(), cfg, export)
	checkError(t, err, "")
	checkLines(t, "writes of a dry run", nil, server.Writes())

	first, err := noWait(Options{}).Apply(t.Context(), cfg, export)
	checkError(t, err, "")
	if diff := cmp.Diff(dryRun, first); diff != "" {
		t.Errorf("-dry run +real run:\n%s", diff)
	}
	checkLines(t, "writes", []string{
		"create apiresourceschemas widgets.example.com",
		"create apiexports widgets",
		"patch apiresourceschemas widgets.example.com",
		"create apiexportendpointslices widgets",
		"create clusterroles bindery:bind:widgets",
		"create clusterrolebindings bindery:bind:widgets",
		"update clusterrolebindings bindery:bind:widgets",
	}, server.Writes())

	second, err := noWait(Options{}).Apply(t.Context(), cfg, export)
	checkError(t, err, "")
	checkLines(t, "writes of a second run", nil, server.Writes())
	if !first.Changed || second.Changed {
		t.Errorf("Changed is %t and then %t", first.Changed, second.Changed)
	}
}

func TestApplyRefusesAnInvalidExportWithoutWriting(t *testing.T) {
	for wantErr, edit := range map[string]func(*Export){
		"cannot name an export":   func(e *Export) { e.Name = "Widgets" },
		"no CRDs and no claims":   func(e *Export) { e.CRDs = nil },
		`cannot claim "Secret"`:   func(e *Export) { e.Claims = []Claim{{Resource: "Secret"}} },
		`unknown verb "read"`:     func(e *Export) { e.Claims = []Claim{{Resource: "secrets", Verbs: []string{"read"}}} },
		"does not name an export": func(e *Export) { e.Claims = []Claim{{Resource: "as", From: "x", IdentityHash: "h"}} },
		"cannot name a publisher": func(e *Export) { e.Publisher = "a.b" },
		"has no name":             func(e *Export) { e.BindUsers = []string{""} },
		"one of the CRDs is nil":  func(e *Export) { e.CRDs = append(e.CRDs, nil) },
		"two different CRDs":      func(e *Export) { e.CRDs = append(e.CRDs, crdWith("Widget", "")) },
		"needs spec.names.plural": func(e *Export) { e.CRDs[0].Spec.Versions = nil },
	} {
		t.Run(wantErr, func(t *testing.T) {
			server := newServer()
			export := widgetsWith("a")
			edit(&export)
			_, err := noWait(Options{}).Apply(t.Context(), server.Config(kcpfake.Provider), export)
			checkError(t, err, wantErr)
			checkLines(t, "writes", nil, server.Writes())
		})
	}
}

func TestApplyPlansResources(t *testing.T) {
	const move = "move widgets.example.com from the schema widgets.example.com to widgets.example.com"
	swap := []string{"create the schema widgets.example.com", move}

	for reason, c := range map[string]struct {
		live    []Export
		export  Export
		options Options

		wantSteps, wantWarnings []string
		wantErr                 string
	}{
		"a new field is compatible": {live: []Export{widgetsWith("a")}, export: widgetsWith("a", "b"), wantSteps: swap},
		"a removed field is refused": {
			live: []Export{widgetsWith("a", "b")}, export: widgetsWith("a"), wantErr: "spec.b: the field is removed",
		},
		"a dry run shows the plan that it refuses": {
			live: []Export{widgetsWith("a", "b")}, export: widgetsWith("a"), options: Options{DryRun: true},
			wantSteps: []string{move}, wantErr: "spec.b: the field is removed",
		},
		"AllowBreaking removes the field": {
			live: []Export{widgetsWith("a", "b")}, export: widgetsWith("a"), options: Options{AllowBreaking: true},
			wantSteps: swap,
		},
		"KeepNewer keeps what only adds": {
			live: []Export{widgetsWith("a", "b").withGadgets()}, export: widgetsWith("a"), options: Options{KeepNewer: true},
			wantWarnings: []string{
				"the live schema of widgets.example.com stays, since it only adds to this one",
				"the resource gadgets.example.com stays, although it is no longer published",
			},
		},
		"KeepNewer refuses a schema that has diverged": {
			live: []Export{widgetsWith("a")}, export: widgetsWith("b"), options: Options{KeepNewer: true},
			wantErr: "spec.a: the field is removed",
		},
		"leaving a resource out is a breaking change": {
			live: []Export{widgetsWith().withGadgets()}, export: widgetsWith(), wantErr: "the resource is removed",
		},
		"a resource that another publisher also owns stays": {
			live:   []Export{widgetsWith().withGadgets(), widgetsWith().withGadgets().by("other")},
			export: widgetsWith(), wantSteps: []string{"update the export's labels and annotations"},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			mustPublish(t, server, c.live...)

			result, err := noWait(c.options).Apply(t.Context(), server.Config(kcpfake.Provider), c.export)

			checkError(t, err, c.wantErr)
			checkLines(t, "steps", c.wantSteps, result.Steps)
			checkLines(t, "warnings", c.wantWarnings, result.Warnings)
			if err != nil {
				checkLines(t, "writes", nil, server.Writes())
			}
			if err != nil && !errors.Is(err, ErrBreaking) {
				t.Errorf("%v does not wrap ErrBreaking", err)
			}
		})
	}
}

func TestApplyPlansClaims(t *testing.T) {
	secrets := func(verbs ...string) Export {
		return widgetsWith().withClaims(Claim{Resource: "secrets", Verbs: verbs})
	}

	for reason, c := range map[string]struct {
		oldKCP  bool
		live    []Export
		export  Export
		options Options

		want         []string
		wantWarnings int
	}{
		"verbs are sorted": {export: secrets("list", "get", "get"), want: []string{"secrets (get, list)"}},
		"an old kcp cannot limit verbs": {
			oldKCP: true, export: secrets("get"), want: []string{"secrets (all verbs)"}, wantWarnings: 1,
		},
		"an old kcp gets no claim on events": {
			oldKCP: true, export: widgetsWith().withClaims(Claim{Resource: "events"}), wantWarnings: 1,
		},
		"a publisher narrows its own claim": {
			live: []Export{secrets()}, export: secrets("get"), want: []string{"secrets (get)"},
		},
		"KeepNewer keeps a wider claim": {
			live: []Export{secrets()}, export: secrets("get"), options: Options{KeepNewer: true},
			want: []string{"secrets (all verbs)"},
		},
		"another publisher's verbs stay": {
			live: []Export{secrets("list").by("other")}, export: secrets("get"), want: []string{"secrets (get, list)"},
		},
		"a claim that is left out stays": {
			live: []Export{secrets("get")}, export: widgetsWith(), want: []string{"secrets (get)"}, wantWarnings: 1,
		},
		"PruneClaims removes it, even in a later run": {
			live: []Export{secrets("get"), widgetsWith()}, export: widgetsWith(), options: Options{PruneClaims: true},
		},
		"PruneClaims keeps another publisher's claim": {
			live: []Export{secrets("get"), secrets("get").by("other")}, export: widgetsWith(),
			options: Options{PruneClaims: true}, want: []string{"secrets (get)"},
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			server.V1alpha2 = !c.oldKCP
			mustPublish(t, server, c.live...)

			result, err := noWait(c.options).Apply(t.Context(), server.Config(kcpfake.Provider), c.export)
			checkError(t, err, "")

			var got []string
			export := server.Get(kcpfake.Provider, "APIExport", "widgets")
			for _, claim := range binding.Claims(export, "spec", "permissionClaims") {
				got = append(got, claim.String())
			}
			checkLines(t, "claims", c.want, got)
			if len(result.Warnings) != c.wantWarnings {
				t.Errorf("got the warnings %q, want %d", result.Warnings, c.wantWarnings)
			}
		})
	}
}

func TestBreaksAreCounted(t *testing.T) {
	for reason, c := range map[string]struct{ denied, slicePatch, want string }{
		"only objects with the field count": {want: "it affects 2 objects in 1 tenant"},
		"a failed list is not zero":         {denied: "list widgets", want: "it affects an unknown number of objects"},
		"a new slice is not zero":           {slicePatch: "status: null", want: "it affects an unknown number of objects"},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			mustPublish(t, server, widgetsWith("a"))
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, c.slicePatch))
			server.Intercept = kcpfake.Deny(c.denied)
			server.AddTenant("x")
			server.AddTenant("y")
			server.Put("x", kcpfake.Patch(kcpfake.Widget, "spec: {a: a}"))
			server.Put("x", kcpfake.Patch(kcpfake.Widget, "{metadata: {name: second}, spec: {a: a}}"))
			server.Put("y", kcpfake.Widget)

			_, err := noWait(Options{}).Apply(t.Context(), server.Config(kcpfake.Provider), widgetsWith())
			checkError(t, err, "widgets.example.com v1 spec.a: the field is removed; "+c.want)
		})
	}
}

func TestApplyChecksAgainAfterAConflict(t *testing.T) {
	server := newServer()
	mustPublish(t, server, widgetsWith("a"))

	// Another publisher adds a field just before this one's update.
	server.Intercept = func(r kcpfake.Request) error {
		if r.Verb == "update" && !r.DryRun {
			server.Intercept = nil
			mustPublish(t, server, widgetsWith("a", "theirs"))
		}
		return nil
	}
	_, err := noWait(Options{}).Apply(t.Context(), server.Config(kcpfake.Provider), widgetsWith("a", "ours"))
	checkError(t, err, "spec.theirs: the field is removed")
}

func TestRecreatingADeletedExport(t *testing.T) {
	loseSecret := func(s *kcpfake.Server) { s.Delete(kcpfake.Provider, "Secret", "widgets") }
	changeSecret := func(s *kcpfake.Server) {
		s.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.IdentitySecret, "data: {key: b3RoZXI=}"))
	}

	for reason, c := range map[string]struct {
		change     func(*kcpfake.Server)
		export     Export
		options    Options
		wantErr    error
		wantSecret string
	}{
		"the Secret is reused":             {export: widgetsWith("a"), wantSecret: "widgets"},
		"the old schema is still compared": {export: widgetsWith(), wantErr: ErrBreaking},
		"the Secret is lost":               {change: loseSecret, export: widgetsWith("a"), wantErr: ErrNewIdentity},
		"the Secret is another one":        {change: changeSecret, export: widgetsWith("a"), wantErr: ErrNewIdentity},
		"NewIdentity starts afresh":        {change: loseSecret, export: widgetsWith(), options: Options{NewIdentity: true}},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			mustPublish(t, server, widgetsWith("a"))
			server.Delete(kcpfake.Provider, "APIExport", "widgets")
			if c.change != nil {
				c.change(server)
			}

			_, err := noWait(c.options).Apply(t.Context(), server.Config(kcpfake.Provider), c.export)
			if !errors.Is(err, c.wantErr) {
				t.Fatalf("got %v, want %v", err, c.wantErr)
			}
			if err != nil {
				checkLines(t, "writes", nil, server.Writes())
				return
			}
			export := server.Get(kcpfake.Provider, "APIExport", "widgets")
			got, _, _ := unstructured.NestedString(export.Object, "spec", "identity", "secretRef", "name")
			if got != c.wantSecret {
				t.Errorf("the export refers to the Secret %q, want %q", got, c.wantSecret)
			}
		})
	}
}

func TestApplyLeavesObjectsOfOthersAlone(t *testing.T) {
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "bindery:bind:widgets"}}`
	partitioned := kcpfake.Patch(kcpfake.Slice, "spec: {partition: west}")

	for reason, c := range map[string]struct {
		existing           []string
		wantErr, wantWrite string
	}{
		"a role that Bindery did not create": {existing: []string{role}, wantErr: "was not created by Bindery"},
		"a slice for a partition": {
			existing: []string{partitioned}, wantWrite: "create apiexportendpointslices widgets-all",
		},
		"both names of slices are taken": {
			existing: []string{partitioned, kcpfake.Patch(partitioned, "metadata: {name: widgets-all}")},
			wantErr:  "widgets and widgets-all exist",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			server.Put(kcpfake.Provider, c.existing...)
			export := widgetsWith()
			export.BindUsers = []string{"customer"}

			_, err := noWait(Options{}).Apply(t.Context(), server.Config(kcpfake.Provider), export)
			checkError(t, err, c.wantErr)
			if writes := server.Writes(); c.wantWrite != "" && !slices.Contains(writes, c.wantWrite) {
				t.Errorf("got the writes %q, want %q among them", writes, c.wantWrite)
			}
		})
	}
}
