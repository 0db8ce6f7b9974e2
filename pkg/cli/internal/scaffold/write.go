package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"sigs.k8s.io/yaml"
)

// goVersion is that of Bindery's go.mod.
const goVersion = "1.26.3"

//go:embed template
var templates embed.FS

// templateOf returns the template of each file, by the file's path.
func (p Project) templateOf() map[string]string {
	return map[string]string{
		".dockerignore":                     "dockerignore",
		".gitignore":                        "gitignore",
		"Dockerfile":                        "Dockerfile",
		"Makefile":                          "Makefile",
		"README.md":                         "README.md",
		"cmd/" + p.Program() + "/main.go":   "main.go",
		"e2e_test.go":                       "e2e_test.go",
		"provider.go":                       "provider.go",
		"reconcile.go":                      "reconcile.go",
		"reconcile_test.go":                 "reconcile_test.go",
		"v1alpha1/types.go":                 "types.go",
		"v1alpha1/zz_generated.deepcopy.go": "deepcopy.go",
		"v1alpha1/" + p.Group + "_" + p.Plural() + ".yaml": "crd.yaml",
		"values.yaml": "values.yaml",
	}
}

// Write writes a valid project into dir, which may have only hidden files, such as a new repository's. It adds to a .gitignore.
func (p Project) Write(dir string) error {
	files, err := p.render(dir)
	if err != nil {
		return err
	}
	existing, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range existing {
		if entry.Name() == ".gitignore" {
			ignored, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return err
			}
			files[entry.Name()] = slices.Concat(ignored, []byte("\n"), files[entry.Name()])
		} else if _, isOurs := files[entry.Name()]; isOurs || !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already has %s; choose a new or empty folder", dir, entry.Name())
		}
	}

	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (p Project) render(dir string) (map[string][]byte, error) {
	parsed, err := template.New("").Funcs(template.FuncMap{"yaml": yamlScalar}).ParseFS(templates, "template/*")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for name, templateName := range p.templateOf() {
		var content bytes.Buffer
		if err := parsed.ExecuteTemplate(&content, templateName+".tmpl", p); err != nil {
			return nil, err
		}
		files[name] = content.Bytes()
		if strings.HasSuffix(name, ".go") {
			// The order of the imports depends on the module's path.
			if files[name], err = format.Source(content.Bytes()); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	files["go.mod"], err = p.goMod(dir)
	return files, err
}

// yamlScalar quotes a name that YAML would read as something else, such as "On".
func yamlScalar(name string) (string, error) {
	text, err := yaml.Marshal(name)
	return strings.TrimSpace(string(text)), err
}

func (p Project) goMod(dir string) ([]byte, error) {
	var file modfile.File
	errs := []error{file.AddModuleStmt(p.Module), file.AddGoStmt(goVersion)}
	if p.BinderyPath == "" {
		errs = append(errs, file.AddRequire(BinderyModule, p.BinderyVersion))
	} else {
		clone, err := p.cloneAsSeenFrom(dir)
		errs = append(errs, err, file.AddRequire(BinderyModule, "v0.0.0"), file.AddReplace(BinderyModule, "", clone, ""))
	}
	content, err := file.Format()
	return content, errors.Join(append(errs, err)...)
}

// cloneAsSeenFrom keeps a relative BinderyPath relative, so that the project and the clone can be moved together.
func (p Project) cloneAsSeenFrom(dir string) (string, error) {
	clone, err := filepath.Abs(p.BinderyPath)
	if err != nil || filepath.IsAbs(p.BinderyPath) {
		return clone, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	relative, err := filepath.Rel(dir, clone)
	if !modfile.IsDirectoryPath(relative) {
		relative = "./" + relative
	}
	return relative, err
}
