package blueprint

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

func command() *cobra.Command {
	parent := &cobra.Command{Use: "blueprint", Short: "Check and render Blueprints, without a server", Example: "  bindery blueprint check webapp.yaml"}
	check := &cobra.Command{
		Use: "check FILE...", Short: "Find the mistakes in Blueprints", Args: cobra.MinimumNArgs(1),
		Long: "Find the mistakes in Blueprints.\n\n" +
			"Only a server can tell whether a kind beyond Kubernetes' own exists, whether\nthe schema's validation rules compile, and whether a change is a breaking one.",
		Example: "  bindery blueprint check blueprints/*.yaml",
		RunE: func(cmd *cobra.Command, files []string) error {
			var errs []error
			for _, file := range files {
				graphs, _, err := load(file)
				for _, g := range graphs {
					fmt.Fprintf(cmd.OutOrStdout(), "%s %s is valid\n", g.Name, g.Version)
				}
				errs = append(errs, err)
			}
			return errors.Join(errs...)
		},
	}
	o := &renderOptions{}
	render := &cobra.Command{
		Use: "render FILE --instance FILE", Short: "Print the children of an instance", Args: cobra.ExactArgs(1),
		Long: "Print the children of an instance.\n\nThe ConfigMap of spec.config and required instances are taken from either file. Every readyWhen counts as\n" +
			"true, generated values are placeholders, and a child that needs what only a server fills in is left out with a note.",
		Example: "  bindery blueprint render webapp.yaml --instance shop.yaml --tenant root:acme",
		RunE:    func(cmd *cobra.Command, args []string) error { return o.render(cmd.OutOrStdout(), args[0]) },
	}
	render.Flags().StringVar(&o.instance, "instance", "", "`file` with the instance")
	render.Flags().StringVar(&o.path, "tenant", "root:tenant", "`path` of the tenant's workspace")
	cobra.CheckErr(render.MarkFlagRequired("instance"))
	parent.AddCommand(check, render)
	return parent
}

// load returns the Blueprints of a file that compile, and its other objects.
func load(file string) (graphs []*graph.Graph, others []provider.Object, _ error) {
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
	if len(graphs)+len(errs) == 0 {
		errs = append(errs, fmt.Errorf("%s: found no Blueprint", file))
	}
	return graphs, others, errors.Join(errs...)
}

func compile(obj *unstructured.Unstructured) (*graph.Graph, error) {
	if obj.GetAPIVersion() != v1alpha1.GroupVersion.String() {
		return nil, fmt.Errorf("apiVersion: it must be %s", v1alpha1.GroupVersion)
	}
	text, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var b v1alpha1.Blueprint
	if unknown, err := kjson.UnmarshalStrict(text, &b); err != nil || len(unknown) > 0 {
		return nil, errors.Join(append(unknown, err)...)
	}
	return graph.Compile(b.Name, b.Spec)
}
