package blueprint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

type renderOptions struct {
	instanceFile string
	tenantPath   string
}

func newRenderCommand() *cobra.Command {
	o := &renderOptions{}
	cmd := &cobra.Command{
		Use:   "render FILE --instance FILE",
		Short: "Print the children of an instance",
		Long: `Print the children of an instance.

Put the ConfigMap of spec.config, any required instances, and the objects that
an externalRef reads into either file.
Every readyWhen counts as true, and generated values are placeholders. A child
that needs a field which only a server fills in is left out, with a note.`,
		Example: "  bindery blueprint render webapp.yaml --instance shop.yaml --tenant root:acme",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.render(cmd.OutOrStdout(), args[0])
		},
	}
	cmd.Flags().StringVar(&o.instanceFile, "instance", "", "`file` with the instance")
	cmd.Flags().StringVar(&o.tenantPath, "tenant", "root:tenant", "`path` of the tenant's workspace")
	cobra.CheckErr(cmd.MarkFlagRequired("instance"))
	return cmd
}

// render prints the children of every instance in the instance file. It prints nothing if any instance fails.
func (o *renderOptions) render(out io.Writer, blueprintFile string) error {
	graphs, others, err := load(blueprintFile)
	if err != nil {
		return err
	}
	instances, err := provider.ReadFile(o.instanceFile)
	if err != nil {
		return err
	}
	objects := slices.Concat(instances, others)

	var buffer bytes.Buffer
	found := false
	for _, instance := range instances {
		for _, g := range graphs {
			if instance.GroupVersionKind().GroupKind() != g.Kind.GroupKind() {
				continue
			}
			found = true
			if err := o.renderInstance(&buffer, g, instance.DeepCopy(), objects); err != nil {
				return fmt.Errorf("%s: %s %q: %w", instance.Source, g.Kind.Kind, instance.GetName(), err)
			}
		}
	}
	if !found {
		kind := graphs[0].Kind
		return fmt.Errorf("%s: found no %s of %s", o.instanceFile, kind.Kind, kind.GroupVersion())
	}

	_, err = buffer.WriteTo(out)
	return err
}

// renderInstance prints the children of one instance. It looks for the ConfigMap and required instances in objects.
func (o *renderOptions) renderInstance(
	out io.Writer, g *graph.Graph, instance *unstructured.Unstructured, objects []provider.Object,
) error {
	instance.SetNamespace(cmp.Or(instance.GetNamespace(), metav1.NamespaceDefault))
	if g.IsClusterScoped() {
		instance.SetNamespace("")
	}
	if err := g.DefaultAndValidate(instance); err != nil {
		return err
	}
	config, err := findConfig(g, objects)
	if err != nil {
		return err
	}

	p := printer{out: out, namespace: instance.GetNamespace(), objects: objects}
	inputs := graph.Inputs{Path: o.tenantPath, Cluster: "cluster-id", Config: config, BackendNamespaceOf: p.backendNamespaceOf}
	if err := p.printBackendNamespace(g, inputs); err != nil {
		return err
	}

	renderer := g.NewRenderer(context.Background(), instance, inputs)
	renderer.AssumeReady = true
	for _, required := range g.Requires {
		name, err := renderer.RequiredName(required)
		if err != nil {
			return err
		}
		renderer.SetRequired(required, findRequired(g, name, objects))
	}

	if err := renderer.Run(p); err != nil {
		return err
	}
	for _, message := range renderer.Pending {
		fmt.Fprintf(out, "# Left out: %+q\n", message)
	}

	status, failures := renderer.Status()
	if len(status) > 0 {
		text, err := json.Marshal(status)
		fmt.Fprintf(out, "# Status: %s\n", text)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// findConfig returns the data of the ConfigMap that spec.config names, or nil if the Blueprint has none.
func findConfig(g *graph.Graph, objects []provider.Object) (map[string]string, error) {
	if g.Spec.Config == nil {
		return nil, nil
	}
	for _, obj := range objects {
		if obj.GetKind() != "ConfigMap" || obj.GetName() != g.Spec.Config.Name {
			continue
		}
		data, _, err := unstructured.NestedStringMap(obj.Object, "data")
		if err != nil {
			return nil, fmt.Errorf("%s: the values of a ConfigMap must be strings; quote them", obj.Source)
		}
		return data, nil
	}
	return nil, fmt.Errorf("it needs the ConfigMap %q; put that into either file", g.Spec.Config.Name)
}

// findRequired returns the last object with the given name that could be an instance of another Blueprint.
// Without one it returns an empty object, so that only the resources which read it are left out.
func findRequired(g *graph.Graph, name string, objects []provider.Object) *unstructured.Unstructured {
	for _, obj := range slices.Backward(objects) {
		isOtherKind := obj.GetKind() != "ConfigMap" && obj.GroupVersionKind() != g.Kind
		if isOtherKind && obj.GetName() == name {
			return obj.Unstructured
		}
	}
	return &unstructured.Unstructured{Object: map[string]any{}}
}
