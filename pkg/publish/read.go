package publish

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/internal/manifest"
)

// Files is what was found in files of YAML or JSON.
type Files struct {
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Skipped has a note for each object of another kind.
	Skipped []string
}

// Read adds the CRDs in r. Errors call it name.
func (f *Files) Read(name string, r io.Reader) error {
	objects, err := manifest.Read(name, r)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			f.Skipped = append(f.Skipped, fmt.Sprintf("%s: skipped %q of kind %q, which is not a CRD", obj.Source, obj.GetName(), obj.GetKind()))
			continue
		}
		if want := apiextensionsv1.SchemeGroupVersion.String(); obj.GetAPIVersion() != want {
			return fmt.Errorf("%s: CRD %q has apiVersion %q; convert it to %s", obj.Source, obj.GetName(), obj.GetAPIVersion(), want)
		}
		// Neither is published, and other tools leave fields of their own in both.
		obj.Object["metadata"] = map[string]any{"name": obj.GetName(), "annotations": obj.GetAnnotations()}
		delete(obj.Object, "status")
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := manifest.Convert(obj.Object, crd); err != nil {
			return fmt.Errorf("%s: CRD %q: %w", obj.Source, obj.GetName(), err)
		}
		f.CRDs = append(f.CRDs, crd)
	}
	return nil
}

// ReadPath adds the CRDs in a file, or in the .yaml, .yml and .json files in
// and below a folder.
func (f *Files) ReadPath(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return f.readTree(os.DirFS(name), name)
	}
	return f.Read(name, file)
}

func (f *Files) readTree(fsys fs.FS, root string) error {
	return fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Hidden entries are editors' leftovers, or the second copy in a mounted ConfigMap.
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || isKustomization(entry.Name()) ||
			!slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) {
			return nil
		}
		file, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return f.Read(filepath.Join(root, name), file)
	})
}

// isKustomization recognises kustomize's own files, which need not name a kind.
func isKustomization(name string) bool {
	return strings.HasPrefix(name, "kustomization.") || strings.HasPrefix(name, "kustomizeconfig.")
}

// MustReadCRDs returns the CRDs in fsys, or only those of some kinds. It is for files that are
// embedded in the program, and panics if one cannot be read, or a kind or all CRDs are missing.
func MustReadCRDs(fsys fs.FS, kinds ...string) (crds []*apiextensionsv1.CustomResourceDefinition) {
	var files Files
	if err := files.readTree(fsys, ""); err != nil {
		panic(err)
	}
	if len(files.CRDs) == 0 {
		panic("publish.MustReadCRDs: no .yaml, .yml or .json file holds a CRD")
	}
	if len(kinds) == 0 {
		return files.CRDs
	}
	for _, kind := range kinds {
		i := slices.IndexFunc(files.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind == kind })
		if i < 0 {
			panic("publish.MustReadCRDs: no file holds a CRD of the kind " + kind)
		}
		crds = append(crds, files.CRDs[i])
	}
	return crds
}
