// Package publish turns CustomResourceDefinitions into a kcp APIExport that
// tenants can bind and a manager can serve.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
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
	// BindUsers and BindGroups are allowed to bind it. Default: nobody but administrators.
	BindUsers, BindGroups []string
	// Publisher tells apart several who publish to one export. Leaving out a resource
	// that the same publisher has published removes it. Default: "bindery".
	Publisher string
}

// Claim asks each tenant for access to all objects of one resource.
type Claim struct {
	// Group is the API group, and empty for the core group.
	Group string `json:"group,omitempty"`
	// Resource is the plural, such as "secrets".
	Resource string `json:"resource"`
	// Verbs limit the access, on servers that can. Default: all verbs.
	Verbs []string `json:"verbs,omitempty"`
	// IdentityHash is that of the export that offers the resource, if any does. Default: it is looked
	// up in From, or else among the exports that the provider workspace has or binds.
	IdentityHash string `json:"identityHash,omitempty"`
	// From names that export, as PATH:EXPORT.
	From string `json:"from,omitempty"`
}

func (c Claim) resource() schema.GroupResource {
	return schema.GroupResource{Group: c.Group, Resource: c.Resource}
}

// Options loosen or tighten what Apply does.
type Options struct {
	// DryRun writes nothing.
	DryRun bool
	// AllowBreaking publishes changes that lose data or invalidate stored objects.
	AllowBreaking bool
	// KeepNewer keeps a live schema that only adds to the given one, and resources that are
	// not given, in place of refusing. It lets a program start after it was rolled back.
	KeepNewer bool
	// PruneClaims removes the claims that the same publisher has made before, and does not now.
	PruneClaims bool
	// NewIdentity makes an export anew although its identity Secret is lost, and with it all that tenants have stored.
	NewIdentity bool
	// Wait bounds the wait for tenants to get a new schema. Default: 5 minutes. If it is negative, there is none.
	Wait time.Duration
}

var claimVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "*"}

// Result says what Apply did, or in a dry run would do.
type Result struct {
	// Changed is false if everything was in place already.
	Changed bool
	// Steps has a line for each change.
	Steps []string
	// Schemas has the name of the APIResourceSchema of each CRD.
	Schemas []string
	// Breaks are the changes that lose data or invalidate stored objects.
	Breaks []Break
	// Unaccepted has, for each claim that was added, the tenants that have yet to accept it.
	Unaccepted map[string][]string
	// Warnings tell of what was asked for and left out, and of what could not be checked.
	Warnings []string
}

// Apply's error may wrap one of these.
var (
	// ErrBreaking means that nothing was written, because of the Result's Breaks.
	ErrBreaking = errors.New("the change would lose data or invalidate stored objects")
	// ErrNewIdentity means that nothing was written, because the export would get another identity than it had.
	ErrNewIdentity = errors.New("under a new identity, all that tenants have stored is out of reach")
	// ErrNotInForce means that the export is published, and some tenants may not have its schemas yet.
	ErrNotInForce = errors.New("it is published, but not in force everywhere")
)

// Apply is Options.Apply with the defaults.
func Apply(ctx context.Context, cfg *rest.Config, export Export) (Result, error) {
	return Options{}.Apply(ctx, cfg, export)
}

// Apply publishes export in the workspace of cfg: an APIResourceSchema for each CRD, named after its
// content; the APIExport; and an APIExportEndpointSlice. It returns once tenants have the schemas.
//
// It deletes no object, and keeps the resources and claims that others have put on the export. If
// nothing differs, nothing is written. It is safe to interrupt, to repeat, and to run twice at once.
func (o Options) Apply(ctx context.Context, cfg *rest.Config, export Export) (Result, error) {
	if cfg == nil {
		return Result{}, errors.New("publish.Apply needs a rest.Config for the provider workspace")
	}
	provider, err := survey.Open(cfg)
	if err != nil {
		return Result{}, err
	}
	schemas, err := export.validate()
	if err != nil {
		return Result{}, err
	}
	if err := kcpclient.CheckWorkspace(ctx, provider.Config); err != nil {
		return Result{}, err
	}
	export.Publisher = cmp.Or(export.Publisher, "bindery")
	p := publisher{Options: o, client: provider, export: export, schemas: schemas}
	for _, step := range []func(context.Context) error{p.resolveClaims, p.checkGrant, p.applyExport, p.recordIdentity, p.applySlice, p.applyGrant, p.awaitTenants} {
		if err = step(ctx); err != nil {
			err = fmt.Errorf("export %q in %s: %w", export.Name, provider.Path, apierror.Explain(err))
			break
		}
	}
	p.result.Changed = len(p.result.Steps) > 0
	return p.result, err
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
	if e.Publisher != "" && len(validation.IsDNS1123Label(e.Publisher)) > 0 {
		return nil, fmt.Errorf("%q cannot name a publisher; use lower-case letters, digits and dashes", e.Publisher)
	}
	if slices.Contains(slices.Concat(e.BindUsers, e.BindGroups), "") {
		return nil, fmt.Errorf("export %q: a user or group that may bind it has no name", e.Name)
	}
	return schemasOf(e.CRDs)
}

type publisher struct {
	Options
	client  *survey.Workspace
	export  Export
	schemas []*apisv1alpha1.APIResourceSchema
	// hasVerbs is set if the server has v1alpha2.
	hasVerbs bool
	// plan is the last that was made, and live the export afterwards. That is nil in a dry run of a new one.
	plan   *plan
	live   *apisv1alpha1.APIExport
	result Result
}

func (p *publisher) did(format string, args ...any) {
	p.result.Steps = append(p.result.Steps, fmt.Sprintf(format, args...))
}

func (p *publisher) warn(format string, args ...any) {
	p.result.Warnings = append(p.result.Warnings, fmt.Sprintf(format, args...))
}
