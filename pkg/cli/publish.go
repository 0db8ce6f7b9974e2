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

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

type publishOptions struct {
	connection
	publish.Options
	export                 publish.Export
	files, claims, binders []string
	claimsFile             string
}

func (a *app) publishCommand() *cobra.Command {
	o := &publishOptions{}
	cmd := &cobra.Command{
		Use:   "publish -f PATH --export NAME",
		Short: "Turn CRDs into an APIExport, without breaking its tenants",
		Long: "Turn CRDs into an APIExport, and wait until its tenants have them.\n\n" +
			"A change that would lose data or invalidate stored objects is refused.",
		Example: a.examples("publish -f config/crd --export widgets --claim secrets --claim configmaps=get,list,watch",
			"publish -f config/crd --export widgets --dry-run", "publish -f - --export widgets --allow-bind group:customers < crds.yaml"),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.publish(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	o.addFlags(flags, "provider")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "`path` of a file or folder with CRDs, or - for standard input; can be repeated")
	flags.StringVar(&o.export.Name, "export", "", "`name` of the APIExport")
	flags.StringVar(&o.export.Publisher, "publisher", "bindery", "`name` that tells apart several who publish to one export")
	flags.StringArrayVar(&o.claims, "claim", nil, "ask tenants for access to a `RESOURCE[.GROUP][@PATH:EXPORT][=VERB,...]`; can be repeated")
	flags.StringVar(&o.claimsFile, "claims-file", "", "YAML or JSON `file` with a list of claims")
	flags.BoolVar(&o.PruneClaims, "prune-claims", false, "remove the claims that this publisher has made before, and does not now")
	flags.StringArrayVar(&o.binders, "allow-bind", nil, "let a `user:NAME` or group:NAME bind the export; can be repeated")
	flags.BoolVar(&o.AllowBreaking, "allow-breaking", false, "publish changes that lose data or invalidate stored objects")
	flags.BoolVar(&o.NewIdentity, "new-identity", false, "make the export anew although its identity Secret is lost, and with it all tenants' data")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show the plan, and write nothing")
	flags.DurationVar(&o.Wait, "timeout", 5*time.Minute, "how long to wait for tenants to get a new schema")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("filename"), cmd.MarkFlagRequired("export")))
	a.checks[cmd] = o.check
	return cmd
}

func (o *publishOptions) check() error {
	found := mistakes{o.connection.check()}
	found.addIf(o.export.Name != "" && len(validation.IsDNS1123Subdomain(o.export.Name)) > 0, "%q cannot name an export; use lower-case letters, digits, dots and dashes", o.export.Name)
	found.addIf(o.Wait <= 0, "--timeout must be above zero")
	for _, text := range o.claims {
		claim, err := parseClaim(text)
		found.add(err)
		o.export.Claims = append(o.export.Claims, claim)
	}
	for _, text := range o.binders {
		switch kind, name, _ := strings.Cut(text, ":"); {
		case kind == "user" && name != "":
			o.export.BindUsers = append(o.export.BindUsers, name)
		case kind == "group" && name != "":
			o.export.BindGroups = append(o.export.BindGroups, name)
		default:
			found.add(fmt.Errorf("--allow-bind %q is not user:NAME or group:NAME", text))
		}
	}
	return errors.Join(found...)
}

func (a *app) publish(ctx context.Context, o *publishOptions) error {
	files, err := a.readCRDs(o.files)
	if err != nil {
		return err
	}
	claims, err := readClaims(o.claimsFile)
	if err != nil {
		return err
	}
	o.export.CRDs, o.export.Claims = files.CRDs, append(claims, o.export.Claims...)
	cfg, path, err := o.open(ctx)
	if err != nil {
		return err
	}
	result, err := o.Apply(ctx, cfg, o.export)
	a.printResult(result, o.DryRun)
	switch {
	case errors.Is(err, publish.ErrBreaking):
		return fmt.Errorf("nothing is published: %w; pass --allow-breaking if that is meant", publish.ErrBreaking)
	case errors.Is(err, publish.ErrNewIdentity):
		return fmt.Errorf("%w, or pass --new-identity", err)
	case err != nil:
		return err
	}
	outcome := "is up to date"
	if result.Changed {
		outcome = map[bool]string{true: "would be published", false: "is published"}[o.DryRun]
	}
	a.printf("Export %s:%s %s, with the schemas:\n  %s", path, o.export.Name, outcome, strings.Join(result.Schemas, "\n  "))
	return nil
}

func (a *app) printResult(result publish.Result, dryRun bool) {
	for _, step := range result.Steps {
		a.printf("%s: %s", map[bool]string{true: "Plan", false: "Done"}[dryRun], step)
	}
	for _, b := range result.Breaks {
		a.notef("Breaking: %s", b)
	}
	for _, warning := range result.Warnings {
		a.notef("Warning: %s", warning)
	}
	for _, resource := range slices.Sorted(maps.Keys(result.Unaccepted)) {
		a.printf("Yet to accept the claim on %s: %s", resource, terminal.Summarize(result.Unaccepted[resource]))
	}
}

func (a *app) readCRDs(names []string) (publish.Files, error) {
	var files publish.Files
	for _, name := range names {
		var err error
		if name == "-" {
			err = files.Read("standard input", a.stdin)
		} else {
			err = files.ReadPath(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return files, fmt.Errorf("%w; check the path given to -f", err)
		} else if err != nil {
			return files, err
		}
	}
	for _, note := range files.Skipped {
		a.notef("%s", note)
	}
	if len(files.CRDs) == 0 {
		return files, fmt.Errorf("found no CustomResourceDefinition in %s; check the path given to -f", strings.Join(names, ", "))
	}
	return files, nil
}

func parseClaim(text string) (publish.Claim, error) {
	name, verbs, limited := strings.Cut(text, "=")
	name, from, _ := strings.Cut(name, "@")
	resource := schema.ParseGroupResource(name)
	claim := publish.Claim{Group: resource.Group, Resource: resource.Resource, From: from}
	if limited {
		claim.Verbs = strings.FieldsFunc(verbs, func(r rune) bool { return r == ',' || r == ' ' })
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || limited && len(claim.Verbs) == 0 {
		return claim, fmt.Errorf("--claim %q is not RESOURCE[.GROUP][@PATH:EXPORT][=VERB,...], such as secrets or roles.rbac.authorization.k8s.io=get,list", text)
	}
	return claim, nil
}
