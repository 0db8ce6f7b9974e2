package blueprint

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "blueprint",
		Short:   "Check and render Blueprints, without a server",
		Example: "  bindery blueprint check webapp.yaml",
	}
	cmd.AddCommand(newCheckCommand(), newRenderCommand())
	return cmd
}

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE...",
		Short: "Find the mistakes in Blueprints",
		Long: `Find the mistakes in Blueprints.

Three checks need a server, and are made only when you apply the Blueprint:
whether a custom kind exists, whether the schema's validation rules compile,
and whether a change of the schema is a breaking one.`,
		Example: "  bindery blueprint check blueprints/*.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			return check(cmd.OutOrStdout(), files)
		},
	}
}

// check prints a line for each valid Blueprint in the files, and returns the mistakes in the others.
func check(out io.Writer, files []string) error {
	var errs []error
	for _, file := range files {
		graphs, _, err := load(file)
		for _, g := range graphs {
			fmt.Fprintf(out, "%s %s is valid\n", g.Name, g.Version)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// load returns the valid Blueprints of a file, compiled, and the file's objects of other kinds.
// Its error has one line for each mistake in an invalid Blueprint.
func load(file string) (graphs []*graph.Graph, others []provider.Object, err error) {
	objects, err := provider.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}

	var errs []error
	for _, obj := range objects {
		if obj.GetKind() != "Blueprint" {
			others = append(others, obj)
			continue
		}
		g, err := compile(obj.Unstructured)
		if err == nil {
			graphs = append(graphs, g)
			continue
		}
		for line := range strings.Lines(err.Error()) {
			errs = append(errs, fmt.Errorf("%s: Blueprint %q: %s", obj.Source, obj.GetName(), strings.TrimSpace(line)))
		}
	}

	if len(graphs) == 0 && len(errs) == 0 {
		return nil, others, fmt.Errorf("%s: found no Blueprint", file)
	}
	return graphs, others, errors.Join(errs...)
}

// compile decodes a Blueprint strictly, so that a misspelt field is an error, and compiles it.
func compile(obj *unstructured.Unstructured) (*graph.Graph, error) {
	if obj.GetAPIVersion() != v1alpha1.GroupVersion.String() {
		return nil, fmt.Errorf("apiVersion: it must be %s", v1alpha1.GroupVersion)
	}
	text, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}

	var b v1alpha1.Blueprint
	strictErrs, err := kjson.UnmarshalStrict(text, &b)
	if err != nil || len(strictErrs) > 0 {
		return nil, errors.Join(append(strictErrs, err)...)
	}
	return graph.Compile(b.Name, b.Spec)
}
