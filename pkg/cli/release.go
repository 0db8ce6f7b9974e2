package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/release"
)

type releaseOptions struct {
	connection
	export, tenant string
	finalizers     []string
	dryRun         bool
}

func (a *app) releaseCommand() *cobra.Command {
	o := &releaseOptions{}
	cmd := &cobra.Command{
		Use:   "release --export NAME",
		Short: "Remove Bindery's finalizers, so that a retired service blocks no deletion",
		Long: "Remove Bindery's finalizers, so that a retired service blocks no deletion.\n\n" +
			"Stop the service first, or it puts them back. What they would have cleaned up stays.",
		Example: a.examples("release --export widgets --dry-run", "release --export widgets --tenant root:acme"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.release(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	o.addFlags(flags, "provider")
	flags.StringVar(&o.export, "export", "", "`name` of the APIExport")
	flags.StringVar(&o.tenant, "tenant", "", "`path` or cluster ID of the one tenant to release (default: all)")
	flags.StringArrayVar(&o.finalizers, "finalizer", nil, "also remove the finalizer of this `name`, which a controller has chosen itself; can be repeated")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the objects, and write nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("export"))
	a.checks[cmd] = func() error {
		found := mistakes{o.check()}
		// That is what an unset shell variable looks like, and it must not mean all.
		found.addIf(flags.Changed("tenant") && o.tenant == "", "--tenant is empty; leave it out to release all tenants")
		return errors.Join(found...)
	}
	return cmd
}

func (a *app) release(ctx context.Context, o *releaseOptions) error {
	provider, err := o.survey(ctx)
	if err != nil {
		return err
	}
	export, err := provider.Export(ctx, o.export, exportNames(a.providers)...)
	if err != nil {
		return err
	}
	export.ResolvePaths(ctx)
	chosen := func(t *survey.Tenant) bool {
		return o.tenant == "" || slices.Contains([]string{t.Path.String(), t.Cluster.String()}, strings.TrimPrefix(o.tenant, ":"))
	}
	if o.tenant != "" && !slices.ContainsFunc(export.Tenants(), chosen) {
		return cmp.Or(export.Err(), fmt.Errorf("%q is not a tenant of export %q; \"%s status\" lists them", o.tenant, o.export, a.name))
	}
	held, errList := release.Find(ctx, export, o.finalizers)
	held = slices.DeleteFunc(held, func(h release.Target) bool { return !chosen(h.Tenant) })
	failures, verb := make([]error, len(held)), "Would release"
	if !o.dryRun {
		verb = "Released"
		workqueue.ParallelizeUntil(context.WithoutCancel(ctx), 8, len(held), func(i int) { failures[i] = held[i].Release(ctx) })
	}
	done := 0
	for i, h := range held {
		if failures[i] == nil {
			done++
			a.printf("%s %s from %s", verb, h, terminal.Summarize(h.Finalizers))
		} else if ctx.Err() == nil {
			a.notef("Cannot release %s: %s", h, terminal.Line(failures[i].Error()))
		}
	}
	a.printf("%s %d of %d objects", verb, done, len(held))
	if done < len(held) {
		return errors.New("some objects keep their finalizers; run it again")
	}
	return errList
}
