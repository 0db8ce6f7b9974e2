package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// change releases one state, and tries the next twice: a refusal must not have changed what is released.
func change[T any](t *testing.T, keep func(string, T) error, before, after T, breaks bool) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "released")
	must(t, os.WriteFile(file, nil, 0o600))
	must(t, keep(file, before))
	for range 2 {
		if err := keep(file, after); (err != nil) != breaks {
			t.Errorf("got %v", err)
		}
	}
}

func TestChangesOfTheGoAPI(t *testing.T) {
	const source = `package runtime
const Max = 3
type Options struct{ Name string "json:\"name\""; hidden int }
type Tenant struct{ ID string }
type GatewayServiceClient interface{ Call() }
type Doer interface{ Do() }
func (Options) Check(strict bool) error { return nil }
func New[T any](o Options, each func(name string)) {}`
	facts := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", source, 0)
		must(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		must(t, err)
		return packageFacts(pkg)
	}
	for _, c := range []struct {
		from, to string
		breaks   bool
	}{
		{"hidden int", "More int", false}, {"strict bool", "exact bool", false}, {"name string)", "id string)", false},
		{"hidden int", "More []int", false}, {"Call()", "Call(); More()", false}, {"Call()", "Call(int)", true}, {`:\"name`, `:\"title`, true},
		{"Name string", "Title string", true}, {"ID string", "ID string; Tags []string", true}, {"= 3", "= 4", true}, {"Do()", "Do(); Undo()", true},
		{"(Options) Check", "(*Options) Check", true}, {"strict bool", "strict int", true}, {"T any", "T comparable", true}, {"func New", "func build", true},
	} {
		t.Run(c.to, func(t *testing.T) {
			change(t, keepFacts, facts(source), facts(strings.Replace(source, c.from, c.to, 1)), c.breaks)
		})
	}
}

func TestChangesOfFlags(t *testing.T) {
	facts := func(workers int, more ...string) []string {
		root, serve := &cobra.Command{Use: "root"}, &cobra.Command{Use: "serve"}
		root.AddCommand(serve)
		serve.Flags().Int("workers", workers, "")
		for _, name := range more {
			if serve.Flags().String(name, "", ""); name == "needed" {
				must(t, serve.MarkFlagRequired(name))
			}
		}
		return flagFacts(root)
	}
	change(t, keepFacts, facts(8), facts(8, "new"), false)
	change(t, keepFacts, facts(8, "old"), facts(8), true)
	change(t, keepFacts, facts(8), facts(4), true)
	change(t, keepFacts, facts(8), facts(8, "needed"), true)
}

func TestChangesOfSchemas(t *testing.T) {
	grown := allKinds()
	grown[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["more"] = schema{Type: "string"}
	change(t, keepSchemas, allKinds(), grown, false)
	change(t, keepSchemas, grown, allKinds(), true)
	change(t, keepSchemas, allKinds(), allKinds()[1:], true)
}

func TestEveryFieldIsDescribedAndChecked(t *testing.T) {
	for _, k := range allKinds() {
		for _, version := range k.Spec.Versions {
			if len(version.AdditionalPrinterColumns) < 3 {
				t.Errorf("%s has too few printer columns", k.Name)
			}
			for _, f := range fieldsOf(*version.Schema.OpenAPIV3Schema, "") {
				if f.Description == "" || !checked(f.schema) {
					t.Errorf("%s %s lacks a description or validation", k.Name, f.path)
				}
			}
		}
	}
}

// checked leaves an object to its fields, and a template or a schema to "blueprint check".
func checked(s schema) bool {
	if inner, step := element(s); step != "" {
		return s.MaxItems != nil || s.MaxProperties != nil || checked(inner)
	}
	return s.Type == "object" || s.Type == "boolean" || s.Format == "date-time" || s.Pattern != "" || len(s.Enum) > 0 || s.MinLength != nil || s.MaxLength != nil || s.Minimum != nil
}
