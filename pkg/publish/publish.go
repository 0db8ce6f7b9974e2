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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const defaultPublisher = "bindery"

var claimVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "*"}

// Apply calls [Options.Apply] with the default options.
func Apply(ctx context.Context, cfg *rest.Config, export Export) (Result, error) {
	return Options{}.Apply(ctx, cfg, export)
}

// Apply publishes export in the workspace of cfg. It creates an APIResourceSchema for each CRD, creates or
// updates the APIExport, and creates an APIExportEndpointSlice. It returns once the tenants have the schemas.
//
// Before it removes a resource, Apply removes Bindery's default finalizers from the tenants' objects of it.
//
// Apply deletes no object, and keeps the resources and claims that others have added to the export. If
// nothing has changed, it writes nothing. It is safe to interrupt, to repeat, and to run concurrently.
// The Result is filled in as far as Apply got, even if there is an error.
func (o Options) Apply(ctx context.Context, cfg *rest.Config, export Export) (Result, error) {
	if cfg == nil {
		return Result{}, errors.New("publish.Apply needs a rest.Config for the provider workspace")
	}
	workspace, err := survey.Open(cfg)
	if err != nil {
		return Result{}, err
	}
	if err := export.validate(); err != nil {
		return Result{}, err
	}
	schemas, err := schemasOf(export.CRDs)
	if err != nil {
		return Result{}, err
	}
	if err := kcpclient.CheckWorkspace(ctx, workspace.Config); err != nil {
		return Result{}, err
	}

	export.Publisher = cmp.Or(export.Publisher, defaultPublisher)
	p := &publisher{Options: o, workspace: workspace, export: export, schemas: schemas}
	p.result.Warnings = unsupportedFeatures(export.CRDs)
	err = p.run(ctx)
	p.result.Changed = len(p.result.Steps) > 0
	if err != nil {
		return p.result, fmt.Errorf("export %q in %s: %w", export.Name, workspace.Path, apierror.Explain(err))
	}
	return p.result, nil
}

func (e Export) validate() error {
	if len(validation.IsDNS1123Subdomain(e.Name)) > 0 {
		return fmt.Errorf("%q cannot name an export; use lower-case letters, digits, dots and dashes", e.Name)
	}
	if len(e.CRDs) == 0 && len(e.Claims) == 0 {
		return fmt.Errorf("export %q has no CRDs and no claims; give it at least one", e.Name)
	}
	for _, claim := range e.Claims {
		if err := claim.validate(); err != nil {
			return fmt.Errorf("export %q: %w", e.Name, err)
		}
	}
	if e.Publisher != "" && len(validation.IsDNS1123Label(e.Publisher)) > 0 {
		return fmt.Errorf("%q cannot name a publisher; use lower-case letters, digits and dashes", e.Publisher)
	}
	if slices.Contains(e.BindUsers, "") || slices.Contains(e.BindGroups, "") {
		return fmt.Errorf("export %q: a user or group that may bind it has no name", e.Name)
	}
	return nil
}

func (c Claim) validate() error {
	if len(validation.IsDNS1123Label(c.Resource)) > 0 {
		return fmt.Errorf("cannot claim %q; name a resource by its lower-case plural, such as secrets", c.Resource)
	}
	if _, err := metav1.LabelSelectorAsSelector(c.DefaultSelector); err != nil {
		return fmt.Errorf("the default selector of the claim on %s: %w", c.Resource, err)
	}
	for _, verb := range c.Verbs {
		if !slices.Contains(claimVerbs, verb) {
			return fmt.Errorf("the claim on %s has the unknown verb %q; use %s",
				c.Resource, verb, strings.Join(claimVerbs, ", "))
		}
	}
	return nil
}

// A publisher holds the state of one call of Apply.
type publisher struct {
	Options
	workspace *survey.Workspace
	export    Export
	// schemas are made from export.CRDs.
	schemas []*apisv1alpha1.APIResourceSchema

	// hasV1alpha2 is true if the server has apis.kcp.io/v1alpha2. The export is then written in that version.
	hasV1alpha2 bool
	// plan is the plan of the latest attempt to write the export.
	plan *plan
	// published is the export after it was written. It is nil in a dry run for an export that does not exist.
	published *apisv1alpha1.APIExport

	result Result
}

// run does the steps of Apply in order. The first two write nothing.
func (p *publisher) run(ctx context.Context) error {
	steps := []func(context.Context) error{
		p.resolveClaims,
		p.checkBindRole,
		p.applyExport,
		p.readPublished,
		p.recordIdentity,
		p.applySlice,
		p.applyBindRole,
		p.waitForTenants,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// getOrCreate reads the object of obj's name into obj. If there is none, it creates obj and records that
// as a step. description is what the step calls the object's kind.
func (p *publisher) getOrCreate(ctx context.Context, description string, obj client.Object) error {
	key := client.ObjectKeyFromObject(obj)
	if err := p.workspace.Get(ctx, key, obj); !apierrors.IsNotFound(err) {
		return err
	}

	if !p.DryRun {
		err := p.workspace.Create(ctx, obj)
		if apierrors.IsAlreadyExists(err) {
			return p.workspace.Get(ctx, key, obj)
		}
		if err != nil {
			return err
		}
	}
	p.addStep("create the %s %s", description, key.Name)
	return nil
}

func (p *publisher) addStep(format string, args ...any) {
	p.result.Steps = append(p.result.Steps, fmt.Sprintf(format, args...))
}

func (p *publisher) addWarning(format string, args ...any) {
	p.result.Warnings = append(p.result.Warnings, fmt.Sprintf(format, args...))
}

// retryOnRace calls write again if another publisher has created or updated the object in the meantime.
func retryOnRace(write func() error) error {
	backoff := wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 1}
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(backoff, isRace, write)
}

// firstError returns the first of errs that is not nil.
func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
