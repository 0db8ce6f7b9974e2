package blueprint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/offline"
)

func newCheckCommand() *cobra.Command {
	var crdPaths []string
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find the mistakes in Blueprints",
		Long: `Find the mistakes in Blueprints, and print the line of each.

A FILE may be a folder, whose YAML and JSON files are read at any depth, or "-"
for standard input. Templates and expressions are checked against Kubernetes'
own kinds, and against the kinds of the CRDs that --crd gives.

What depends on a server is checked only when you apply the Blueprint: whether
its backend, other kinds and required Blueprints exist, whether its version is
new, and whether a change of the schema is a breaking one.`,
		Example: "  bindery blueprint check blueprints --crd crds",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			crds, err := readCRDs(crdPaths)
			if err != nil {
				return err
			}
			return check(cmd.OutOrStdout(), paths, crds...)
		},
	}
	cmd.Flags().StringArrayVar(&crdPaths, "crd", nil, "`file` or folder with the CRDs of the resources' kinds; can be repeated")
	return cmd
}

// check prints a line for each valid Blueprint in the files and folders, and returns the mistakes in the others.
func check(out io.Writer, paths []string, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	var errs []error
	for _, path := range paths {
		graphs, _, err := load(path, crds...)
		for _, g := range graphs {
			fmt.Fprintf(out, "%s %s is valid\n", g.Name, g.Version)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// load returns the valid Blueprints of a file or a folder, compiled, and its objects of other kinds.
// Its error has one line for each mistake in an invalid Blueprint.
func load(path string, crds ...*apiextensionsv1.CustomResourceDefinition) (graphs []*graph.Graph, others []provider.Object, err error) {
	objects, readErr := readObjects(path)
	errs := []error{readErr}
	for _, obj := range objects {
		if !isMeantAsBlueprint(obj.Object) {
			others = append(others, obj.Object)
			continue
		}
		g, mistakes := offline.Check(obj.Unstructured, crds...)
		if len(mistakes) == 0 {
			graphs = append(graphs, g)
		}
		for _, mistake := range mistakes {
			errs = append(errs, fmt.Errorf("%s: Blueprint %q: %w", obj.SourceOf(mistake.Field), obj.GetName(), mistake))
		}
	}

	err = errors.Join(errs...)
	if len(graphs) == 0 && err == nil {
		return nil, others, fmt.Errorf("%s: found no Blueprint", path)
	}
	return graphs, others, err
}

// isMeantAsBlueprint also recognizes a Blueprint whose kind or apiVersion is misspelt.
func isMeantAsBlueprint(obj provider.Object) bool {
	isInGroup := strings.EqualFold(obj.GroupVersionKind().Group, v1alpha1.GroupVersion.Group)
	return strings.EqualFold(obj.GetKind(), "Blueprint") || (isInGroup && obj.GetKind() != "BlueprintRevision")
}

// readObjects reads a file, standard input, or the files below a folder. One that cannot be read does not stop the others.
func readObjects(path string) ([]provider.LocatedObject, error) {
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

// readCRDs skips objects of other kinds, so that it can read all of an operator's manifests.
func readCRDs(paths []string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, path := range paths {
		objects, err := readObjects(path)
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
