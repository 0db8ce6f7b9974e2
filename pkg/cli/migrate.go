package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/internal/migration"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

type migrateOptions struct {
	connection connectionFlags
	export     string
	dryRun     bool
}

func (a *app) migrateCommand() *cobra.Command {
	o := &migrateOptions{}
	cmd := &cobra.Command{
		Use:   "migrate --export NAME",
		Short: "Rewrite tenants' objects in the storage version, so that older versions can be dropped",
		Long: "Rewrite tenants' objects in the storage version, so that older versions can be dropped.\n\n" +
			"Keep the service running if it has webhooks. After an interruption, the command continues where it stopped.",
		Example: a.examples("migrate --export widgets --dry-run", "migrate --export widgets"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.migrate(cmd.Context(), o) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	flags.StringVar(&o.export, "export", "", "`name` of the APIExport")
	flags.BoolVar(&o.dryRun, "dry-run", false, "count the objects, and write nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("export"))
	a.validators[cmd] = o.connection.validate
	return cmd
}

func (a *app) migrate(ctx context.Context, o *migrateOptions) error {
	workspace, export, err := a.openExport(ctx, &o.connection, o.export)
	if err != nil {
		return err
	}

	finished := true
	for _, schemaName := range export.Spec.LatestResourceSchemas {
		m, err := migration.New(ctx, workspace, export, schemaName)
		if err != nil {
			return err
		}
		if err := a.migrateResource(ctx, m, o.dryRun); err != nil {
			finished = false
			a.printStderr("Cannot finish %s: %s", m.Resource, terminal.Line(err.Error()))
		}
	}
	if !finished {
		return fmt.Errorf("export %q is not fully migrated; run the command again to continue", o.export)
	}
	return nil
}

func (a *app) migrateResource(ctx context.Context, m *migration.Migration, dryRun bool) error {
	if m.IsNeeded() && dryRun {
		result, err := m.DryRun(ctx)
		a.printf("Would rewrite %d objects of %s in %s", result.Pending, m.Resource, m.Version)
		return err
	}

	if m.IsNeeded() {
		a.printf("Migrating %s to %s", m.Resource, m.Version)
		result, err := m.Run(ctx)
		for _, failure := range result.Failures {
			a.printStderr("Cannot rewrite %s", terminal.Line(failure.Error()))
		}
		a.printf("Rewrote %d of %d objects", result.Rewritten, result.Pending)
		if err != nil {
			return err
		}
	}
	a.printf("All objects of %s are stored in %s", m.Resource, m.Version)
	return nil
}
