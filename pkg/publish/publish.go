// Package publish turns CustomResourceDefinitions into a kcp APIExport that
// tenants can bind and a manager can serve.
package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/workspace"
)

// Export describes an APIExport.
type Export struct {
	// Name is the name of the APIExport. Required.
	Name string
	// CRDs are the kinds that tenants get by binding it.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Claims ask for access to other resources in the tenants' workspaces.
	Claims []Claim
	// Labels are set on the APIExport.
	Labels map[string]string
}

// Claim asks each tenant for access to all objects of one resource.
type Claim struct {
	// Group is the API group, and empty for the core group.
	Group string
	// Resource is the plural, such as "secrets".
	Resource string
	// Verbs limit the access, on servers that can. Default: all verbs.
	Verbs []string
	// IdentityHash is needed for a resource that comes from another APIExport.
	IdentityHash string
}

var claimVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "*"}

// Result says what Apply did.
type Result struct {
	// Changed is false if everything was in place already.
	Changed bool
	// Schemas has the name of the APIResourceSchema of each CRD.
	Schemas []string
	// Warnings tell of what was asked for and left out.
	Warnings []string
}

// Apply publishes export in the workspace of cfg: an APIResourceSchema for each
// CRD, named after its content; the APIExport; and an APIExportEndpointSlice.
// It returns once the export can be bound.
//
// Apply deletes nothing. Resources and claims that the live export has, and
// export does not name, stay. If nothing differs, nothing is written.
func Apply(ctx context.Context, cfg *rest.Config, export Export) (Result, error) {
	if cfg == nil {
		return Result{}, errors.New("publish.Apply needs a rest.Config for the provider workspace")
	}
	cfg, path, err := workspace.Config(cfg, "")
	if err != nil {
		return Result{}, err
	}
	schemas, err := export.validate()
	if err != nil {
		return Result{}, err
	}
	if err := workspace.Check(ctx, cfg); err != nil {
		return Result{}, err
	}
	c, err := workspace.NewClient(cfg, workspace.NewScheme())
	if err != nil {
		return Result{}, err
	}
	p := publisher{client: c, export: export, schemas: schemas}
	for _, step := range []func(context.Context) error{p.applySchemas, p.applyExport, p.awaitIdentity, p.applySlice} {
		if err := step(ctx); err != nil {
			return p.result, fmt.Errorf("export %q in %s: %w", export.Name, path, workspace.Explain(err))
		}
	}
	return p.result, nil
}

func (e Export) validate() ([]*apisv1alpha1.APIResourceSchema, error) {
	if problems := validation.IsDNS1123Subdomain(e.Name); len(problems) > 0 {
		return nil, fmt.Errorf("%q cannot name an export; use lower-case letters, digits, dots and dashes", e.Name)
	}
	if len(e.CRDs) == 0 && len(e.Claims) == 0 {
		return nil, fmt.Errorf("export %q has no CRDs and no claims; give it at least one", e.Name)
	}
	for _, claim := range e.Claims {
		if len(validation.IsDNS1123Label(claim.Resource)) > 0 {
			return nil, fmt.Errorf("export %q: cannot claim %q; name a resource by its lower-case plural, such as secrets", e.Name, claim.Resource)
		}
		for _, verb := range claim.Verbs {
			if !slices.Contains(claimVerbs, verb) {
				return nil, fmt.Errorf("export %q: the claim on %s has the unknown verb %q; use %s", e.Name, claim.Resource, verb, strings.Join(claimVerbs, ", "))
			}
		}
	}
	return schemasOf(e.CRDs)
}

type publisher struct {
	client  client.Client
	export  Export
	schemas []*apisv1alpha1.APIResourceSchema
	result  Result
}

func (p *publisher) awaitIdentity(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return workspace.Await(ctx, func(ctx context.Context) error {
		var export apisv1alpha1.APIExport
		if err := p.client.Get(ctx, client.ObjectKey{Name: p.export.Name}, &export); err != nil {
			return err
		}
		if export.Status.IdentityHash == "" {
			return errors.New("kcp has not given it an identity; see the conditions of the APIExport")
		}
		return nil
	})
}

func (p *publisher) applySlice(ctx context.Context) error {
	var export apisv1alpha1.APIExport
	if err := p.client.Get(ctx, client.ObjectKey{Name: p.export.Name}, &export); err != nil {
		return err
	}
	// The second name is for when a slice of a partition, or of another export, has the first.
	names := []string{export.Name, export.Name + "-all"}
	for _, name := range names {
		slice := &apisv1alpha1.APIExportEndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: apisv1alpha1.APIExportEndpointSliceSpec{APIExport: apisv1alpha1.ExportBindingReference{
				Path: workspace.PathOf(&export).String(), Name: export.Name,
			}},
		}
		if err := p.ensure(ctx, slice); err != nil {
			return fmt.Errorf("endpoint slice %q: %w", name, err)
		}
		if workspace.RefersTo(slice.Spec.APIExport, &export) && slice.Spec.Partition == "" {
			return nil
		}
	}
	return fmt.Errorf("the endpoint slices %s exist and are for something else; remove one", strings.Join(names, " and "))
}

// ensure creates obj, or replaces it with the object of that name if there is one.
func (p *publisher) ensure(ctx context.Context, obj client.Object) error {
	key := client.ObjectKeyFromObject(obj)
	if err := p.client.Get(ctx, key, obj); !apierrors.IsNotFound(err) {
		return err
	}
	err := p.client.Create(ctx, obj)
	if apierrors.IsAlreadyExists(err) {
		return p.client.Get(ctx, key, obj)
	}
	p.result.Changed = p.result.Changed || err == nil
	return err
}
