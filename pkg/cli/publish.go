package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

type publishOptions struct {
	connection connectionFlags
	options    publish.Options
	// export is set by flags, directly or through validate. Its CRDs are read when the command runs.
	export publish.Export

	// providers say what to publish if there are no files.
	providers providerFlags

	files      []string
	against    []string
	claims     []string
	claimsFile string
	allowBind  []string
}

func (a *app) publishCommand() *cobra.Command {
	o := &publishOptions{}
	cmd := &cobra.Command{
		Use:   "publish [-f PATH --export NAME]",
		Short: "Turn CRDs into an APIExport, without breaking its tenants",
		Long: "Turn CRDs into an APIExport, and wait until its tenants have the new schemas.\n\n" +
			"Without -f, it publishes the program's own exports, and installs its providers' CRDs.\n" +
			"A change that would lose data or invalidate stored objects is refused.",
		Example: a.examples(
			"publish --dry-run",
			"publish -f config/crd --export widgets --claim secrets --claim configmaps=get,list,watch",
			"publish -f config/crd --export widgets --dry-run",
			"publish -f config/crd --against released/crd",
			"publish -f - --export widgets --allow-bind group:customers < crds.yaml",
		),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(o.files) == 0 {
				return a.publishOwn(cmd.Context(), o, cmd.Flags())
			}
			return a.publish(cmd.Context(), o)
		},
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	flags.StringArrayVarP(&o.files, "filename", "f", nil,
		"`path` of a file or folder with CRDs, or - for standard input; can be repeated")
	flags.StringArrayVar(&o.against, "against", nil,
		"only compare with the older CRDs at this `path`, without a server or --export; can be repeated")
	flags.StringVar(&o.export.Name, "export", "", "`name` of the APIExport; required with -f")
	o.providers.addNamesFlag(flags, a.providers, "without -f, `names` of the providers to publish")
	flags.StringVar(&o.export.Publisher, "publisher", "bindery",
		"`name` of this publisher, if several publish to one export; each removes only its own resources")
	flags.StringArrayVar(&o.claims, "claim", nil,
		"add a permission claim, as `RESOURCE[.GROUP][@PATH:EXPORT][=VERB,...]`; can be repeated")
	flags.StringVar(&o.claimsFile, "claims-file", "", "YAML or JSON `file` with a list of claims")
	flags.BoolVar(&o.options.PruneClaims, "prune-claims", false,
		"remove the claims that this publisher made earlier and no longer makes")
	flags.StringArrayVar(&o.allowBind, "allow-bind", nil,
		"grant `user:NAME` or group:NAME the RBAC to bind the export; can be repeated")
	flags.BoolVar(&o.options.AllowBreaking, "allow-breaking", false,
		"publish changes even if they lose data or invalidate stored objects")
	addAcceptFlag(flags, &o.options.Accept)
	flags.BoolVar(&o.options.NewIdentity, "new-identity", false,
		"recreate a deleted export whose identity Secret is lost; its tenants' data becomes unreachable")
	flags.BoolVar(&o.options.DryRun, "dry-run", false, "show the plan, and write nothing")
	flags.DurationVar(&o.options.Wait, "timeout", 5*time.Minute, "how long to wait for tenants to get a new schema")
	a.validators[cmd] = func() error { return errors.Join(o.validate(), o.validateSource(flags), o.validateAgainst(flags)) }
	return cmd
}

func (o *publishOptions) validate() error {
	errs := errorList{o.connection.validate()}
	if o.export.Name != "" && len(validation.IsDNS1123Subdomain(o.export.Name)) > 0 {
		errs.addf("%q cannot name an export; use lower-case letters, digits, dots and dashes", o.export.Name)
	}
	if o.options.Wait <= 0 {
		errs.addf("--timeout must be above zero")
	}

	for _, text := range o.claims {
		claim, err := parseClaim(text)
		errs.add(err)
		o.export.Claims = append(o.export.Claims, claim)
	}

	for _, text := range o.allowBind {
		kind, name, _ := strings.Cut(text, ":")
		switch {
		case kind == "user" && name != "":
			o.export.BindUsers = append(o.export.BindUsers, name)
		case kind == "group" && name != "":
			o.export.BindGroups = append(o.export.BindGroups, name)
		default:
			errs.addf("--allow-bind %q is not user:NAME or group:NAME", text)
		}
	}
	return errs.join()
}

func (a *app) publish(ctx context.Context, o *publishOptions) error {
	crds, err := a.readCRDs("-f", o.files)
	if err != nil {
		return err
	}
	if len(o.against) > 0 {
		return a.compareAgainst(o, crds)
	}
	claimsFromFile, err := readClaimsFile(o.claimsFile)
	if err != nil {
		return err
	}
	export := o.export
	export.CRDs = crds
	export.Claims = append(claimsFromFile, export.Claims...)

	cfg, path, err := o.connection.connect(ctx)
	if err != nil {
		return err
	}
	return a.publishExport(ctx, o, cfg, path, export)
}

func (a *app) publishExport(ctx context.Context, o *publishOptions, cfg *rest.Config, path logicalcluster.Path, export publish.Export) error {
	result, err := o.options.Apply(ctx, cfg, export)
	a.printPublishResult(result, o.options.DryRun)
	a.warnOfUnusedIDs(o.options.Accept, result, err)
	switch {
	case errors.Is(err, publish.ErrBreaking):
		return fmt.Errorf("nothing is published: %w", explainRefusal(err))
	case errors.Is(err, publish.ErrNewIdentity):
		return fmt.Errorf("%w, or pass --new-identity", err)
	case err != nil:
		return err
	}

	outcome := "is published"
	if !result.Changed {
		outcome = "is up to date"
	} else if o.options.DryRun {
		outcome = "would be published"
	}
	a.printf("Export %s:%s %s, with the schemas:\n  %s", path, export.Name, outcome, strings.Join(result.Schemas, "\n  "))
	return nil
}

func (a *app) printPublishResult(result publish.Result, dryRun bool) {
	label := "Done"
	if dryRun {
		label = "Plan"
	}
	for _, step := range result.Steps {
		a.printf("%s: %s", label, step)
	}
	for _, b := range result.Breaks {
		if b.Accepted {
			a.printStderr("Breaking, but accepted: %s", b)
		} else {
			a.printStderr("Breaking: %s", b)
		}
	}
	for _, warning := range result.Warnings {
		a.printStderr("Warning: %s", warning)
	}
	for _, line := range describeUnaccepted(result) {
		a.printf("%s", line)
	}
}

// describeUnaccepted returns a line for each new claim that some tenants have not accepted.
func describeUnaccepted(result publish.Result) []string {
	var lines []string
	for _, resource := range slices.Sorted(maps.Keys(result.Unaccepted)) {
		tenants := terminal.Summarize(result.Unaccepted[resource])
		lines = append(lines, fmt.Sprintf("These tenants have not accepted the claim on %s: %s", resource, tenants))
	}
	return lines
}

// readCRDs reads the paths of a flag, and warns of the objects in them that are not CRDs.
func (a *app) readCRDs(flag string, paths []string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	var files publish.Files
	for _, path := range paths {
		var err error
		if path == "-" {
			err = files.Read("standard input", a.stdin)
		} else {
			err = files.ReadPath(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w; check the path given to %s", err, flag)
		}
		if err != nil {
			return nil, err
		}
	}

	for _, message := range files.Skipped {
		a.printStderr("%s", message)
	}
	if len(files.CRDs) == 0 {
		return nil, fmt.Errorf("found no CustomResourceDefinition in %s; check the path given to %s",
			strings.Join(paths, ", "), flag)
	}
	return files.CRDs, nil
}
