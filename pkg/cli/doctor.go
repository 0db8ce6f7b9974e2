package cli

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

const defaultStuckAfter = 2 * time.Minute

type doctorOptions struct {
	connection connectionFlags
	providers  providerFlags
	deployment deploymentFlags
	exports    []string
	stuckAfter time.Duration
}

func (a *app) doctorCommand() *cobra.Command {
	o := &doctorOptions{}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why an export is not served, and how to fix that",
		Long: "Find out why an export is not served, and how to fix that.\n\n" +
			"Run it with the same credentials and the same --config, or provider and replica flags, as \"serve\".\n" +
			"It skips the checks that those credentials may not make, so also run it as an administrator.\n" +
			"It exits with 1 if a check fails.",
		Example: a.examples("doctor --config bindery.yaml", "doctor --workspace root:provider --export widgets"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), o, cmd.Flags()) },
	}

	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	o.providers.addFlags(flags, a.providers)
	o.deployment.addFlags(flags, programName(a.providers))
	flags.StringSliceVar(&o.exports, "export", nil,
		"check the exports of these `names` (default: those of --providers if that is given, or else all)")
	flags.DurationVar(&o.stuckAfter, "stuck-after", defaultStuckAfter,
		"how long an object may wait for its finalizers, or to become ready, before that is reported")
	a.validators[cmd] = o.validate
	return cmd
}

func (o *doctorOptions) validate() error {
	return errors.Join(o.connection.validate(), o.providers.validate(), o.deployment.validate())
}

func (a *app) doctor(ctx context.Context, o *doctorOptions, flags *pflag.FlagSet) error {
	failures := 0
	a.runChecks(ctx, o, flags, func(finding doctor.Finding) {
		a.printFinding(finding)
		if finding.Verdict == doctor.Failed {
			failures++
		}
	})
	if failures > 0 {
		return fmt.Errorf("%d of the checks failed", failures)
	}
	return nil
}

func (a *app) runChecks(ctx context.Context, o *doctorOptions, flags *pflag.FlagSet, report func(doctor.Finding)) {
	// --publish defaults to true, but many deployments publish separately. So the RBAC for publishing is
	// checked only if the flag is given.
	deployment := o.deployment.summary()
	deployment.Publish = deployment.Publish && flags.Changed("publish")

	knownExports := exportNames(o.providers.chosen)
	providersGiven := flags.Changed("providers")
	exports := o.exports
	var alsoChecks func(export string) bool
	if providersGiven && len(exports) == 0 {
		exports = knownExports
		if slices.ContainsFunc(o.providers.chosen, servesAnyExport) {
			alsoChecks = func(export string) bool { return !slices.Contains(exportNames(o.providers.all), export) }
		}
	}

	doctor.Run(ctx, doctor.Options{
		LoadConfig:   o.connection.loadKubeconfig,
		Endpoints:    o.connection.endpoints,
		Workspace:    o.connection.workspace,
		Exports:      exports,
		AlsoChecks:   alsoChecks,
		KnownExports: knownExports,
		Requirements: func(exports []string) (permissions.Rules, []provider.Check) {
			running := o.providers.chosen
			if !providersGiven {
				running = providersOfExports(running, exports)
			}
			rules, checks := requirementsOf(deployment, running, exports)
			if !providersGiven && len(o.exports) == 0 {
				checks = append(checks, checksOf(providersWithoutExports(o.providers.all))...)
			}
			return rules, checks
		},
		Publishes:       deployment.Publish,
		LeaderElection:  deployment.LeaderElection,
		LeaseMode:       deployment.LeaseMode,
		LeaseNamespace:  deployment.LeaseNamespace,
		LoadLeaseConfig: o.deployment.loadLeaseConfig,
		Namespace:       o.deployment.namespace,
		StuckAfter:      o.stuckAfter,
		CommandLine:     a.doctorCommandLine(flags),
		Report:          report,
	})
}

// servesAnyExport reports whether a provider has provider.ExportRules, because it publishes exports at run time.
func servesAnyExport(p provider.Provider) bool {
	return slices.ContainsFunc(p.RBAC, func(rule rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, rbac.ExportContent()) })
}

// providersOfExports returns the providers that have at least one of the exports.
func providersOfExports(providers []provider.Provider, exports []string) []provider.Provider {
	isAmongExports := func(export publish.Export) bool { return slices.Contains(exports, export.Name) }
	var found []provider.Provider
	for _, p := range providers {
		if slices.ContainsFunc(p.Exports, isAmongExports) {
			found = append(found, p)
		}
	}
	return found
}

// requirementsOf returns the RBAC for running the providers and for serving the exports, and the providers' own checks.
func requirementsOf(
	deployment permissions.Deployment, providers []provider.Provider, exports []string,
) (permissions.Rules, []provider.Check) {
	rules := permissions.For(deployment, providers)
	if otherExports := sets.New(exports...).Delete(exportNames(providers)...); otherExports.Len() > 0 {
		rules.ClusterWide = append(rules.ClusterWide, rbac.Exports(sets.List(otherExports)...)...)
	}
	return rules, checksOf(providers)
}

// providersWithoutExports returns those that publish only at run time, so that no export shows whether they run.
func providersWithoutExports(providers []provider.Provider) []provider.Provider {
	return slices.DeleteFunc(slices.Clone(providers), func(p provider.Provider) bool { return len(p.Exports) > 0 })
}

func checksOf(providers []provider.Provider) []provider.Check {
	var checks []provider.Check
	for _, p := range providers {
		for _, check := range p.Checks {
			check.Name = p.Name + ": " + check.Name
			checks = append(checks, check)
		}
	}
	return checks
}

func (a *app) doctorCommandLine(flags *pflag.FlagSet) doctor.CommandLine {
	return doctor.CommandLine{
		Program:         a.name,
		Kubectl:         "kubectl" + formatSetFlags(flags, "kubeconfig"),
		ConnectionFlags: formatSetFlags(flags, "kubeconfig", "workspace", "endpoint-kubeconfig", "endpoint-host"),
		DeploymentFlags: formatSetFlags(flags, "providers", "publish", "namespace", "shard", "partition",
			"leader-elect", "leader-elect-name", "leader-elect-namespace", "leader-elect-kubeconfig", "replica-count"),
	}
}

// formatSetFlags formats those of the named flags that the user has set, each after a space and quoted for a shell.
func formatSetFlags(flags *pflag.FlagSet, names ...string) string {
	var words strings.Builder
	for _, name := range names {
		f := flags.Lookup(name)
		if !f.Changed {
			continue
		}
		value := f.Value.String()
		if list, ok := f.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		words.WriteString(" " + terminal.ShellWord("--"+name+"="+value))
	}
	return words.String()
}

func (a *app) printFinding(finding doctor.Finding) {
	a.printf("%-4s  %s", finding.Verdict, finding.Check)
	if finding.Cause != "" {
		a.printf("      Cause: %s", finding.Cause)
	}
	if finding.Fix == "" {
		return
	}
	if finding.Verdict == doctor.Skipped {
		a.printf("      To check: %s", finding.Fix)
	} else {
		a.printf("      Fix: %s", finding.Fix)
	}
}
