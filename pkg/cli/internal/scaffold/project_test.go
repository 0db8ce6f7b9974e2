package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"sigs.k8s.io/yaml"
)

func widgets() Project {
	return Project{Module: "example.com/widgets", Group: "example.com", Kind: "Widget", BinderyVersion: "v1.0.0"}
}

func TestValidateNamesTheFlag(t *testing.T) {
	for want, edit := range map[string]func(*Project){
		"--module":            func(p *Project) { p.Module = `a"; evil` },
		`--group "widgets"`:   func(p *Project) { p.Group = "widgets" },
		`--group "a.k8s.io"`:  func(p *Project) { p.Group = "a.k8s.io" },
		`--kind "widget"`:     func(p *Project) { p.Kind = "widget" },
		`--kind "CRDs"`:       func(p *Project) { p.Kind = "CRDs" },
		"pass --bindery-path": func(p *Project) { p.BinderyVersion = "" },
		"is not a clone":      func(p *Project) { p.BinderyPath = t.TempDir() },
	} {
		p := widgets()
		edit(&p)
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNamesFollowFromTheModule(t *testing.T) {
	for module, want := range map[string]string{
		"example.com/widgets":     `widgets "example.com/widgets"`,
		"example.com/My-Shop/v2":  `my-shop myshop "example.com/My-Shop/v2"`,
		"example.com/widgets_2.0": `widgets widgets "example.com/widgets_2.0"`,
		"example.com/go":          `go goprovider "example.com/go"`,
		"example.com/client":      `client clientprovider "example.com/client"`,
		"example.com/bindery":     `widgets widgets "example.com/bindery"`,
	} {
		p := Project{Module: module, Kind: "Widget"}
		if got := p.Program() + " " + p.Import(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestThePluralIsAResourceName(t *testing.T) {
	for kind, want := range map[string]string{"Widget": "widgets", "ShippingPolicy": "shippingpolicies", "DNS": "dnses", "TLS": "tlses"} {
		if got := (Project{Kind: kind}).Plural(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAKindStaysTextInYAML(t *testing.T) {
	p := widgets()
	p.Kind = "Null"
	files, err := p.render("x")
	if err != nil {
		t.Fatal(err)
	}
	var crd struct {
		Spec struct {
			Names struct{ Kind, Singular string }
		}
	}
	if err := yaml.Unmarshal(files["v1alpha1/example.com_nulls.yaml"], &crd); err != nil || crd.Spec.Names.Kind+crd.Spec.Names.Singular != "Nullnull" {
		t.Errorf("got %+v, %v", crd, err)
	}
}

func TestGoModFitsBindery(t *testing.T) {
	p := widgets()
	p.BinderyPath = "my clones/bindery"
	text, err := p.goMod("work/widgets")
	if err != nil || !strings.Contains(string(text), `=> "../../my clones/bindery"`) {
		t.Errorf("got %s, %v", text, err)
	}
	own, _ := os.ReadFile("../../../../go.mod")
	if file, err := modfile.Parse("go.mod", own, nil); err != nil || file.Go.Version != goVersion {
		t.Errorf("goVersion differs from Bindery's go.mod: %v", err)
	}
}

func TestWriteOverwritesNothing(t *testing.T) {
	for existing, isRefused := range map[string]bool{".git": false, ".gitignore": false, ".dockerignore": true, "notes.txt": true} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, existing), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		err := widgets().Write(dir)
		entries, _ := os.ReadDir(dir)
		kept, _ := os.ReadFile(filepath.Join(dir, existing))
		if (err != nil) != isRefused || (len(entries) == 1) != isRefused || !strings.HasPrefix(string(kept), "mine") {
			t.Errorf("beside %s: %d files, and %v", existing, len(entries), err)
		}
	}
}
