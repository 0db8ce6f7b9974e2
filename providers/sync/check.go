package sync

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
)

func newCheckCommand() *cobra.Command {
	var crdPaths []string
	cmd := &cobra.Command{
		Use:   "check FILE... --crd FILE",
		Short: "Find the mistakes in SyncedResources",
		Long: `Find the mistakes in SyncedResources, and print the line of each. It needs no server.

A FILE may be a folder, or "-" for standard input. The command also warns of
fields that look like references to another namespace. Warnings do not make it fail.`,
		Example: "  bindery sync check certificates.yaml --crd cert-manager.crds.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return check(cmd.OutOrStdout(), paths, crdPaths)
		},
	}
	addCRDFlag(cmd, &crdPaths)
	return cmd
}

func addCRDFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "crd", nil, "`file` or folder with the operator's CRDs; can be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("crd"))
}

// A loadedOffer is a valid SyncedResource from a file.
type loadedOffer struct {
	*mapping.Offer
	file provider.LocatedObject
}

func check(out io.Writer, paths, crdPaths []string) error {
	crds, err := offline.ReadCRDs(crdPaths)
	if err != nil {
		return err
	}
	var errs []error
	for _, path := range paths {
		offers, err := load(path, crds)
		for _, offer := range offers {
			for _, warning := range offer.Warnings() {
				fmt.Fprintf(out, "%s: warning: %s\n", offer.file.SourceOf(warning.Field), warning.Err)
			}
			fmt.Fprintf(out, "%s is valid\n", offer.file.GetName())
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// load returns the valid SyncedResources of a file or a folder. Its error has one line for each mistake in the others.
func load(path string, crds []*apiextensionsv1.CustomResourceDefinition) ([]loadedOffer, error) {
	objects, readErr := offline.ReadObjects(path)
	errs := []error{readErr}
	var offers []loadedOffer
	for _, obj := range objects {
		if !offline.IsMeantAs(obj.Object, syncedResourceKind.GroupKind()) {
			continue
		}
		offer, mistakes := checkOne(obj.Unstructured, crds)
		if len(mistakes) == 0 {
			offers = append(offers, loadedOffer{Offer: offer, file: obj})
		}
		for _, mistake := range mistakes {
			errs = append(errs, fmt.Errorf("%s: SyncedResource %q: %w", obj.SourceOf(mistake.Field), obj.GetName(), mistake))
		}
	}

	err := errors.Join(errs...)
	if len(offers) == 0 && err == nil {
		return nil, fmt.Errorf("%s: found no SyncedResource", path)
	}
	return offers, err
}

// decode returns the spec of a SyncedResource from a file, and what kcp would refuse that for.
func decode(obj *unstructured.Unstructured) (v1alpha1.SyncedResourceSpec, []*expr.Error) {
	var resource v1alpha1.SyncedResource
	own := publish.MustReadCRDs(v1alpha1.CRDs)[0]
	if mistakes := offline.Decode(obj, own, &resource); len(mistakes) > 0 {
		return resource.Spec, mistakes
	}
	return resource.Spec, offline.Validate(obj, own)
}

func checkOne(obj *unstructured.Unstructured, crds []*apiextensionsv1.CustomResourceDefinition) (*mapping.Offer, []*expr.Error) {
	spec, mistakes := decode(obj)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	index := slices.IndexFunc(crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Group == spec.Source.Group && crd.Spec.Names.Kind == spec.Source.Kind
	})
	if index < 0 {
		return nil, offline.Mistakes(expr.Errorf("spec.source", "none of the given CRDs defines the kind %s in %s", spec.Source.Kind, spec.Source.Group))
	}
	offer, err := mapping.NewOffer(spec, crds[index], "")
	if err != nil {
		return nil, offline.Mistakes(err)
	}

	refusals := offline.ValidateCRD(offer.CRD)
	if len(refusals) == 0 {
		return offer, nil
	}
	if inSource := offline.ValidateCRD(crds[index]); len(inSource) > 0 {
		return nil, offline.Mistakes(expr.Errorf("spec.source", "the given CRD for it is not valid: %w", inSource[0]))
	}
	for _, mistake := range refusals {
		field := "spec.projection"
		if strings.Contains(mistake.Field, "openAPIV3Schema") {
			field = "spec.source"
		}
		mistakes = append(mistakes, &expr.Error{Field: field, Err: fmt.Errorf("kcp would refuse the tenants' CRD: %w", mistake)})
	}
	return offer, mistakes
}
