package blueprint

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

type renderOptions struct{ instance, path string }

func (o *renderOptions) render(out io.Writer, file string) error {
	graphs, objects, err := load(file)
	if err != nil {
		return err
	}
	instances, err := provider.ReadFile(o.instance)
	if err != nil {
		return err
	}
	objects = slices.Concat(instances, objects)
	var text bytes.Buffer
	found := false
	for _, instance := range instances {
		for _, g := range graphs {
			if instance.GroupVersionKind().GroupKind() == g.Kind.GroupKind() {
				found = true
				if err := o.renderOne(&text, g, instance.DeepCopy(), objects); err != nil {
					return fmt.Errorf("%s: %s %q: %w", instance.Source, g.Kind.Kind, instance.GetName(), err)
				}
			}
		}
	}
	if !found {
		return fmt.Errorf("%s: found no %s of %s", o.instance, graphs[0].Kind.Kind, graphs[0].Kind.GroupVersion())
	}
	_, err = text.WriteTo(out)
	return err
}

func (o *renderOptions) renderOne(out io.Writer, g *graph.Graph, instance *unstructured.Unstructured, objects []provider.Object) error {
	instance.SetNamespace(cmp.Or(instance.GetNamespace(), metav1.NamespaceDefault))
	if err := g.DefaultAndValidate(instance); err != nil {
		return err
	}
	var config map[string]string
	if g.Spec.Config != nil {
		i := slices.IndexFunc(objects, func(obj provider.Object) bool {
			return obj.GetKind() == "ConfigMap" && obj.GetName() == g.Spec.Config.Name
		})
		if i < 0 {
			return fmt.Errorf("it needs the ConfigMap %q; put that into either file", g.Spec.Config.Name)
		}
		var err error
		if config, _, err = unstructured.NestedStringMap(objects[i].Object, "data"); err != nil {
			return fmt.Errorf("%s: the values of a ConfigMap must be strings; quote them", objects[i].Source)
		}
	}
	render := g.NewRenderer(instance, o.path, "cluster-id", config)
	render.AssumeReady = true
	for _, r := range g.Requires {
		name, err := render.RequiredName(r)
		if err != nil {
			return err
		}
		render.SetRequired(r, &unstructured.Unstructured{Object: map[string]any{}})
		for _, obj := range objects {
			if obj.GetName() == name && obj.GetKind() != "ConfigMap" && obj.GroupVersionKind() != g.Kind {
				render.SetRequired(r, obj.Unstructured)
			}
		}
	}
	if err := render.Run(printer{out, instance.GetNamespace()}); err != nil {
		return err
	}
	for _, note := range render.Pending {
		fmt.Fprintf(out, "# Left out: %+q\n", note)
	}
	return nil
}

// paper is a world that prints children.
type printer struct {
	out       io.Writer
	namespace string
}

func (printer) SecretData(r *graph.Resource, _ string) (map[string][]byte, error) {
	placeholders := map[string][]byte{}
	for key := range r.Generate {
		placeholders[key] = []byte("GENERATED")
	}
	return placeholders, nil
}

func (p printer) Apply(r *graph.Resource, child *unstructured.Unstructured) error {
	text, err := yaml.Marshal(child)
	fmt.Fprintf(p.out, "---\n# %s, in the %s\n%s", r.ID, map[bool]string{true: "backend", false: "tenant's workspace"}[r.InBackend()], text)
	// What follows is what a server would do, for the expressions of later resources.
	child.SetNamespace(map[bool]string{true: "backend-namespace", false: p.namespace}[r.InBackend()])
	plain, _, _ := unstructured.NestedStringMap(child.Object, "stringData")
	for key, value := range plain {
		err = cmp.Or(err, unstructured.SetNestedField(child.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key))
	}
	delete(child.Object, "stringData")
	return err
}
