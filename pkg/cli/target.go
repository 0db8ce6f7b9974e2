package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// targetFlags select an export, a tenant in all of its exports, or one tenant of one export.
type targetFlags struct {
	connection connectionFlags
	export     string
	tenant     string
}

// A target is an export, and one of its tenants or nil for all.
type target struct {
	export *survey.Export
	tenant *survey.Tenant
}

func (t target) String() string {
	if t.tenant == nil {
		return "all tenants of " + t.export.Name
	}
	return t.tenant.String() + " in " + t.export.Name
}

func (f *targetFlags) addFlags(flags *pflag.FlagSet) {
	f.connection.addFlags(flags, "provider")
	flags.StringVar(&f.export, "export", "", "`name` of the APIExport")
	flags.StringVar(&f.tenant, "tenant", "", "`path` or cluster ID of the tenant")
}

func (f *targetFlags) validate(flags *pflag.FlagSet) error {
	errs := errorList{f.connection.validate()}
	f.tenant = trimRootColon(f.tenant)
	// An empty value usually comes from an unset shell variable, and must not select everything.
	if (flags.Changed("tenant") && f.tenant == "") || (flags.Changed("export") && f.export == "") {
		errs.addf("--export and --tenant cannot be empty")
	}
	return errs.join()
}

// validateSelection is validate for a command that needs at least one of the two flags.
func (f *targetFlags) validateSelection(flags *pflag.FlagSet) error {
	errs := errorList{f.validate(flags)}
	if f.export == "" && f.tenant == "" {
		errs.addf("pass --export, --tenant or both")
	}
	return errs.join()
}

// selectedExports returns --export, or else all exports.
func (f *targetFlags) selectedExports(ctx context.Context, workspace *survey.Workspace, known []string) ([]string, error) {
	if f.export != "" {
		return []string{f.export}, nil
	}
	return workspace.ExportNames(ctx, known)
}

// find returns at least one target, or an error. It returns both if it cannot read some of the exports.
func (f *targetFlags) find(ctx context.Context, workspace *survey.Workspace, known []string) ([]target, error) {
	names, err := f.selectedExports(ctx, workspace, known)
	if err != nil {
		return nil, err
	}
	var targets []target
	var errs []error
	for _, name := range names {
		var found target
		found.export, err = workspace.Export(ctx, name, known...)
		if err == nil && f.tenant != "" {
			found.export.ResolvePaths(ctx)
			found.tenant, err = found.export.FindTenant(ctx, f.tenant)
		}
		if err == nil {
			targets = append(targets, found)
		} else if !errors.Is(err, survey.ErrNoSuchTenant) {
			errs = append(errs, err)
		}
	}

	switch {
	case len(targets) > 0 || len(errs) > 0:
		return targets, errors.Join(errs...)
	case len(names) == 0:
		return nil, errNoExport(workspace)
	default:
		return nil, fmt.Errorf("%q is not a tenant of %s; \"status\" lists the tenants", f.tenant, cmp.Or(f.export, "any export"))
	}
}

func errNoExport(workspace *survey.Workspace) error {
	return fmt.Errorf("there is no export in %s; name the provider workspace with --workspace", workspace.Path)
}
