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

// Files collects CRDs from YAML or JSON files. The zero value is ready to use.
type Files struct {
	// CRDs are the CRDs that have been read, in order.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Skipped has a message for each object that was ignored because it is not a CRD.
	Skipped []string
}

// Read adds the CRDs in r, which can hold several documents or a List. Messages refer to r by name.
func (f *Files) Read(name string, r io.Reader) error {
	objects, err := manifest.Read(name, r)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			message := fmt.Sprintf("%s: skipped %q of kind %q, which is not a CRD", obj.Source, obj.GetName(), obj.GetKind())
			f.Skipped = append(f.Skipped, message)
			continue
		}
		crd, err := toCRD(obj)
		if err != nil {
			return err
		}
		f.CRDs = append(f.CRDs, crd)
	}
	return nil
}

func toCRD(obj manifest.Object) (*apiextensionsv1.CustomResourceDefinition, error) {
	apiVersion := apiextensionsv1.SchemeGroupVersion.String()
	if obj.GetAPIVersion() != apiVersion {
		return nil, fmt.Errorf("%s: CRD %q has apiVersion %q; convert it to %s",
			obj.Source, obj.GetName(), obj.GetAPIVersion(), apiVersion)
	}

	// The status and the rest of the metadata are not published, and other tools leave fields in them that
	// strict decoding would refuse.
	obj.Object["metadata"] = map[string]any{"name": obj.GetName(), "annotations": obj.GetAnnotations()}
	delete(obj.Object, "status")

	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := manifest.Convert(obj.Object, crd); err != nil {
		return nil, fmt.Errorf("%s: CRD %q: %w", obj.Source, obj.GetName(), err)
	}
	return crd, nil
}

// ReadPath adds the CRDs in a file, or in all .yaml, .yml and .json files in a directory and its
// subdirectories. In a directory, it skips hidden entries and kustomize's own files.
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

// readTree reads the manifests in fsys. Messages refer to them as if fsys were at root.
func (f *Files) readTree(fsys fs.FS, root string) error {
	return fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Hidden entries are editors' backups, or the second copy of each file in a mounted ConfigMap.
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !isManifest(entry.Name()) {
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

func isManifest(fileName string) bool {
	// kustomize's own files need not have a kind, so reading them would fail.
	if strings.HasPrefix(fileName, "kustomization.") || strings.HasPrefix(fileName, "kustomizeconfig.") {
		return false
	}
	extension := strings.ToLower(path.Ext(fileName))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

// MustReadCRDs returns the CRDs in fsys. If kinds are given, it returns only the CRDs of those kinds, in
// that order. It is meant for files that are embedded in the program, so it panics if a file cannot be
// read, if there is no CRD, or if one of the kinds is missing.
func MustReadCRDs(fsys fs.FS, kinds ...string) []*apiextensionsv1.CustomResourceDefinition {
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

	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range kinds {
		i := slices.IndexFunc(files.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
			return crd.Spec.Names.Kind == kind
		})
		if i < 0 {
			panic("publish.MustReadCRDs: no file holds a CRD of the kind " + kind)
		}
		crds = append(crds, files.CRDs[i])
	}
	return crds
}
