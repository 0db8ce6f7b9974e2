package blueprint

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/lint"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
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
			crds, err := offline.ReadCRDs(crdPaths)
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
	objects, readErr := offline.ReadObjects(path)
	errs := []error{readErr}
	for _, obj := range objects {
		if !offline.IsMeantAs(obj.Object, v1alpha1.GroupVersion.WithKind("Blueprint").GroupKind(), "BlueprintRevision") {
			others = append(others, obj.Object)
			continue
		}
		g, mistakes := lint.Check(obj.Unstructured, crds...)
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
