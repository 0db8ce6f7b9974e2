package publish

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func TestSchemaNameDependsOnlyOnContent(t *testing.T) {
	original, err := schemaOf(crdWith("Widget", ""))
	checkError(t, err, "")

	for reason, c := range map[string]struct {
		edit     func(*apiextensionsv1.CustomResourceDefinition)
		wantSame bool
	}{
		"defaults that a cluster has filled in": {edit: apiextensionsv1.SetDefaults_CustomResourceDefinition, wantSame: true},
		"a label": {
			edit:     func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Labels = map[string]string{"a": "b"} },
			wantSame: true,
		},
		"a short name": {
			edit: func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Names.ShortNames = []string{"w"} },
		},
	} {
		crd := crdWith("Widget", "")
		c.edit(crd)
		edited, err := schemaOf(crd)
		checkError(t, err, "")
		if (edited.Name == original.Name) != c.wantSame {
			t.Errorf("%s: the name goes from %s to %s", reason, original.Name, edited.Name)
		}
	}
}

func TestCheckConversion(t *testing.T) {
	for webhook, wantErr := range map[string]string{
		`{clientConfig: {url: "https://a"}, conversionReviewVersions: [v1]}`: "",
		`{clientConfig: {url: "https://a"}, conversionReviewVersions: [v2]}`: "add v1",
		`{clientConfig: {url: "http://a"}}`:                                  "only over TLS",
		`{clientConfig: {service: {name: a}}}`:                               "is a Service",
		`{clientConfig: {}}`:                                                 "has no address",
		`null`:                                                               "has no address",
	} {
		var conversion apiextensionsv1.CustomResourceConversion
		checkError(t, yaml.Unmarshal([]byte("{strategy: Webhook, webhook: "+webhook+"}"), &conversion), "")
		checkError(t, checkConversion(&conversion), wantErr)
	}
}

func TestCompareSchemasRecognizesARollback(t *testing.T) {
	const (
		plain    = "a: " + textField
		withRule = "a: {type: string, x-kubernetes-validations: [{rule: x}]}"
		newField = ", b: " + textField
	)
	for reason, c := range map[string]struct {
		live, desired string
		want          bool
	}{
		"the live schema has a new field":            {live: plain + newField, desired: plain, want: true},
		"the live schema has a new field and a rule": {live: withRule + newField, desired: plain, want: true},
		"a rule was edited":                          {live: withRule, desired: strings.Replace(withRule, "x}", "z}", 1)},
		"the type was changed":                       {live: plain, desired: "a: {type: integer}"},
	} {
		breaks, got, err := Options{}.compareCRDs(crdWith("Widget", c.live), crdWith("Widget", c.desired))
		if got != c.want || len(breaks) == 0 || err != nil {
			t.Errorf("%s: got %t with %d breaks, %v, want %t", reason, got, len(breaks), err, c.want)
		}
	}
}

func TestInstall(t *testing.T) {
	const (
		a       = "a: " + textField
		ab      = a + ", b: " + textField
		managed = "metadata: {labels: {app.kubernetes.io/managed-by: bindery}}"
	)
	update := []string{"update customresourcedefinitions widgets.example.com"}
	installed := func(properties string, patches ...string) []string {
		established := `status: {conditions: [{type: Established, status: "True"}]}`
		return []string{kcpfake.Patch(crdText("Widget", properties), append(patches, established)...)}
	}

	for reason, c := range map[string]struct {
		existing   []string
		properties string
		options    Options
		wantWrites []string
		wantErr    string
	}{
		"a new CRD is created": {
			properties: a, wantWrites: []string{"create customresourcedefinitions widgets.example.com"},
		},
		"a dry run writes nothing": {properties: a, options: Options{DryRun: true}},
		"a new field is added":     {existing: installed(a, managed), properties: ab, wantWrites: update},
		"a newer CRD stays":        {existing: installed(ab, managed), properties: a},
		"a breaking change is refused": {
			existing: installed(a, managed), properties: "a: {type: integer}", wantErr: "the type changes",
		},
		"somebody else's CRD is kept": {existing: installed(a), properties: ab, wantErr: "somebody else has installed"},
		"AllowBreaking removes a field": {
			existing: installed(ab, managed), properties: a, options: Options{AllowBreaking: true}, wantWrites: update,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			server.Put(kcpfake.Provider, c.existing...)
			err := c.options.Install(t.Context(), server.Config(kcpfake.Provider), crdWith("Widget", c.properties))
			checkError(t, err, c.wantErr)
			checkLines(t, "writes", c.wantWrites, server.Writes())
		})
	}
}

func TestFilesRead(t *testing.T) {
	widget := crdText("Widget", "")
	for reason, c := range map[string]struct {
		text                  string
		wantCRDs, wantSkipped int
		wantErr               string
	}{
		"other kinds are skipped":         {text: widget + "---\n" + kcpfake.Widget, wantCRDs: 1, wantSkipped: 1},
		"other tools' fields are dropped": {text: kcpfake.Patch(widget, "{metadata: {x: 1}, status: {x: 1}}"), wantCRDs: 1},
		"a misspelt field is refused": {
			text: kcpfake.Patch(widget, "spec: {scop: x}"), wantErr: `unknown field "spec.scop"`,
		},
		"an old version is refused": {
			text: kcpfake.Patch(widget, "apiVersion: apiextensions.k8s.io/v1beta1"), wantErr: "convert it",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			var files Files
			checkError(t, files.Read("f", strings.NewReader(c.text)), c.wantErr)
			if len(files.CRDs) != c.wantCRDs || len(files.Skipped) != c.wantSkipped {
				t.Errorf("got %d CRDs, and skipped %q", len(files.CRDs), files.Skipped)
			}
		})
	}
}

func TestMustReadCRDsReadsOnlyManifests(t *testing.T) {
	notAManifest := &fstest.MapFile{Data: []byte("[")}
	fsys := fstest.MapFS{
		"a.yaml":             {Data: []byte(crdText("Widget", ""))},
		"sub/b.YML":          {Data: []byte(crdText("Gadget", ""))},
		"README.md":          notAManifest,
		"kustomization.yaml": notAManifest,
		".a.yaml":            notAManifest,
		"..data/a.yaml":      notAManifest,
	}
	var got []string
	for _, crd := range slices.Concat(MustReadCRDs(fsys), MustReadCRDs(fsys, "Gadget")) {
		got = append(got, crd.Spec.Names.Kind)
	}
	checkLines(t, "kinds", []string{"Widget", "Gadget", "Gadget"}, got)
}
