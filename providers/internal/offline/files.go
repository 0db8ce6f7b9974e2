package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

// ReadObjects reads a file, standard input, or the files below a folder. One that cannot be read does not stop the others.
func ReadObjects(path string) ([]provider.LocatedObject, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return provider.ReadFileWithLines(path)
	}

	var objects []provider.LocatedObject
	var errs []error
	walkErr := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		isHidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		if isManifest && !isHidden && !entry.IsDir() {
			inFile, err := provider.ReadFileWithLines(filepath.Join(path, name))
			objects = append(objects, inFile...)
			errs = append(errs, err)
		}
		return nil
	})
	return objects, errors.Join(append(errs, walkErr)...)
}

// ReadCRDs skips objects of other kinds, so that it can read all of an operator's manifests.
func ReadCRDs(paths []string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, path := range paths {
		objects, err := ReadObjects(path)
		if err != nil {
			return nil, err
		}
		countBefore := len(crds)
		for _, obj := range objects {
			if obj.GroupVersionKind() != apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
				continue
			}
			crd := &apiextensionsv1.CustomResourceDefinition{}
			if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(obj.UnstructuredContent(), crd); err != nil {
				return nil, fmt.Errorf("%s: %w", obj.Source, err)
			}
			crds = append(crds, crd)
		}
		if len(crds) == countBefore {
			return nil, fmt.Errorf("%s: found no CustomResourceDefinition", path)
		}
	}
	return crds, nil
}

// IsMeantAs reports whether an object is of a kind, even if its kind or its apiVersion is misspelt. otherKinds are the
// other kinds in the same group.
func IsMeantAs(obj provider.Object, kind schema.GroupKind, otherKinds ...string) bool {
	isInGroup := strings.EqualFold(obj.GroupVersionKind().Group, kind.Group)
	return strings.EqualFold(obj.GetKind(), kind.Kind) || (isInGroup && !slices.Contains(otherKinds, obj.GetKind()))
}
