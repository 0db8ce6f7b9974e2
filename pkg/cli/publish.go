package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/pkg/publish"
)

type publishOptions struct {
	connection
	export        string
	files, claims []string
}

func (a *app) publishCommand() *cobra.Command {
	o := &publishOptions{}
	cmd := &cobra.Command{
		Use:     "publish -f PATH --export NAME",
		Short:   "Turn CRDs into an APIExport",
		Example: "  " + a.name + " publish -f config/crd --export widgets --claim secrets --claim configmaps=get,list,watch",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.publish(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	o.addFlags(flags, "provider")
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "`path` of a file or folder with CRDs, or - for standard input; can be repeated")
	flags.StringVar(&o.export, "export", "", "`name` of the APIExport")
	flags.StringArrayVar(&o.claims, "claim", nil, "ask tenants for access to a `RESOURCE[.GROUP][=VERB,...]`; can be repeated")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("filename"), cmd.MarkFlagRequired("export")))
	a.checks[cmd] = o.check
	return cmd
}

func (a *app) publish(ctx context.Context, o *publishOptions) error {
	if len(validation.IsDNS1123Subdomain(o.export)) > 0 {
		return usagef("%q cannot name an export; use lower-case letters, digits, dots and dashes", o.export)
	}
	export := publish.Export{Name: o.export}
	for _, text := range o.claims {
		claim, err := parseClaim(text)
		if err != nil {
			return err
		}
		export.Claims = append(export.Claims, claim)
	}
	files, err := a.readCRDs(o.files)
	if err != nil {
		return err
	}
	export.CRDs = files.CRDs
	cfg, path, err := o.open(ctx)
	if err != nil {
		return err
	}
	result, err := publish.Apply(ctx, cfg, export)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		a.notef("Warning: %s", warning)
	}
	outcome := "is up to date"
	if result.Changed {
		outcome = "is published"
	}
	a.printf("Export %s:%s %s, with the schemas:\n  %s", path, export.Name, outcome, strings.Join(result.Schemas, "\n  "))
	return nil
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
	resource := schema.ParseGroupResource(name)
	claim := publish.Claim{Group: resource.Group, Resource: resource.Resource}
	if limited {
		claim.Verbs = strings.FieldsFunc(verbs, func(r rune) bool { return r == ',' || r == ' ' })
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || limited && len(claim.Verbs) == 0 {
		return claim, usagef("--claim %q is not RESOURCE[.GROUP][=VERB,...], such as secrets or roles.rbac.authorization.k8s.io=get,list", text)
	}
	return claim, nil
}
