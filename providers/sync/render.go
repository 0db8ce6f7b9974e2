package sync

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
)

type renderOptions struct {
	crdPaths   []string
	objectFile string
	tenantPath string
}

func newRenderCommand() *cobra.Command {
	o := &renderOptions{}
	cmd := &cobra.Command{
		Use:   "render FILE --crd FILE [--object FILE]",
		Short: "Print the tenants' CRD, or the backend's copy of an object",
		Long: `Print the CRD that tenants get. It needs no server.

With --object, print the backend's copy of each tenant's object in that file
instead, and which related objects travel with it. Defaults are not filled in.`,
		Example: "  bindery sync render certificates.yaml --crd cert-manager.crds.yaml --object web.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.render(cmd.Context(), cmd.OutOrStdout(), args[0])
		},
	}
	addCRDFlag(cmd, &o.crdPaths)
	cmd.Flags().StringVar(&o.objectFile, "object", "", "`file` with a tenant's objects")
	cmd.Flags().StringVar(&o.tenantPath, "tenant", "root:tenant", "`path` of the tenant's workspace")
	return cmd
}

// render prints nothing if anything fails.
func (o *renderOptions) render(ctx context.Context, out io.Writer, path string) error {
	crds, err := offline.ReadCRDs(o.crdPaths)
	if err != nil {
		return err
	}
	offers, err := load(path, crds)
	if err != nil {
		return err
	}

	var buffer bytes.Buffer
	if o.objectFile == "" {
		err = printCRDs(&buffer, offers)
	} else {
		err = o.printCopies(ctx, &buffer, offers)
	}
	if err != nil {
		return err
	}
	_, err = buffer.WriteTo(out)
	return err
}

func printCRDs(out io.Writer, offers []loadedOffer) error {
	for _, offer := range offers {
		fields, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(offer.CRD)
		delete(fields, "status")
		if err := errors.Join(err, printYAML(out, fields)); err != nil {
			return err
		}
	}
	return nil
}

func printYAML(out io.Writer, fields map[string]any) error {
	text, err := yaml.Marshal(fields)
	fmt.Fprintf(out, "---\n%s", text)
	return err
}

func (o *renderOptions) printCopies(ctx context.Context, out *bytes.Buffer, offers []loadedOffer) error {
	objects, err := provider.ReadFile(o.objectFile)
	if err != nil {
		return err
	}
	for _, obj := range objects {
		for _, offer := range offers {
			kind := schema.GroupKind{Group: offer.CRD.Spec.Group, Kind: offer.CRD.Spec.Names.Kind}
			if obj.GroupVersionKind().GroupKind() != kind {
				continue
			}
			if err := o.printCopy(ctx, out, offer.Offer, obj.DeepCopy()); err != nil {
				return fmt.Errorf("%s: %s %q: %w", obj.Source, kind.Kind, obj.GetName(), err)
			}
		}
	}
	if out.Len() == 0 {
		return fmt.Errorf("%s: found no %s of %s", o.objectFile, offers[0].CRD.Spec.Names.Kind, offers[0].CRD.Spec.Group)
	}
	return nil
}

func (o *renderOptions) printCopy(ctx context.Context, out io.Writer, offer *mapping.Offer, obj *unstructured.Unstructured) error {
	obj.SetGeneration(1)
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
	if offer.CRD.Spec.Scope == apiextensionsv1.ClusterScoped {
		obj.SetNamespace("")
	}
	inputs := mapping.Inputs{
		Object:             obj,
		Path:               o.tenantPath,
		Cluster:            "cluster-id",
		BackendNamespaceOf: func(namespace string) string { return strings.TrimSuffix("backend-namespace-"+namespace, "-") },
	}
	copied, err := offer.Down(ctx, inputs)
	if err != nil {
		return err
	}
	if obj.GetNamespace() == "" {
		copied.SetName(obj.GetName() + "-tenant-suffix")
	} else {
		copied.SetNamespace(inputs.BackendNamespaceOf(obj.GetNamespace()))
	}
	if err := printYAML(out, copied.Object); err != nil {
		return err
	}

	inputs.BackendObject = copied
	for _, related := range offer.Related {
		query, selects, err := related.Query(ctx, inputs)
		if err != nil {
			return err
		}
		selection := strconv.Quote(query.Name)
		if query.Selector != nil {
			selection = fmt.Sprintf("with the labels %q", query.Selector)
		}
		if selects {
			fmt.Fprintf(out, "# Related, from the %s: %s %s\n", strings.ToLower(string(related.From)), related.Kind, selection)
		}
	}
	return nil
}
