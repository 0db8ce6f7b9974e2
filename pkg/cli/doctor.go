package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

type doctorOptions struct {
	connection
	selection  selection
	deployment deployment
	exports    []string
	stuckAfter time.Duration
}

func (a *app) doctorCommand() *cobra.Command {
	o := &doctorOptions{selection: selection{all: a.providers}}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why an export is not served, and how to cure that",
		Long: "Find out why an export is not served, and how to cure that.\n\n" +
			"Give it the credentials of \"serve\", and its provider and replica flags or the same --config. What those\n" +
			"credentials may not read is skipped, so run it as an administrator too. It exits with 1 if a check fails.",
		Example: a.examples("doctor --config bindery.yaml", "doctor --workspace root:provider --export widgets"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), o, cmd.Flags()) },
	}
	flags := cmd.Flags()
	o.addFlags(flags, "provider")
	o.selection.addFlags(flags)
	o.deployment.addFlags(flags)
	flags.StringSliceVar(&o.exports, "export", nil, "check the exports of these `names` (default: those of --providers if that is given, or else all)")
	flags.DurationVar(&o.stuckAfter, "stuck-after", 2*time.Minute, "how long an object may be deleting before it counts as stuck")
	a.checks[cmd] = func() error { return errors.Join(o.check(), o.selection.choose(), o.deployment.check()) }
	return cmd
}

// given writes those of some flags that have been set as they would be typed.
func given(flags *pflag.FlagSet, names ...string) string {
	var words strings.Builder
	for _, name := range names {
		f := flags.Lookup(name)
		value := f.Value.String()
		if list, ok := f.Value.(pflag.SliceValue); ok {
			value = strings.Join(list.GetSlice(), ",")
		}
		if f.Changed {
			words.WriteString(" " + terminal.ShellWord("--"+name+"="+value))
		}
	}
	return words.String()
}

func (a *app) doctor(ctx context.Context, o *doctorOptions, flags *pflag.FlagSet) error {
	chosen, explicit, failures := o.selection.chosen, flags.Changed("providers"), 0
	options := doctor.Options{
		Command: a.name, Connection: given(flags, "kubeconfig", "workspace"), Kubectl: "kubectl" + given(flags, "kubeconfig"),
		Deployment: given(flags, "providers", "publish", "namespace", "shard", "partition", "leader-elect", "leader-elect-name", "leader-elect-namespace", "replica-count"),
		Exports:    o.exports, Known: exportNames(chosen), Elects: o.deployment.election() != nil, StuckAfter: o.stuckAfter,
		Mode: o.deployment.mode(), Namespace: o.deployment.leaseNamespace(), Publishes: o.deployment.publish && flags.Changed("publish"),
		Report: func(f doctor.Finding) {
			if a.printf("%-4s  %s", f.Verdict, f.Check); f.Cause != "" {
				a.printf("      Cause: %s", f.Cause)
			}
			if f.Fix != "" {
				a.printf("      %s: %s", map[bool]string{true: "To check", false: "Cure"}[f.Verdict == doctor.Skipped], f.Fix)
			}
			if f.Verdict == doctor.Failed {
				failures++
			}
		},
	}
	if explicit && len(o.exports) == 0 {
		options.Exports = options.Known
	}
	// Without --providers, a provider counts as running if one of its exports is there.
	options.Running = func(exports []string) (needs permissions.Rules, checks []doctor.Check) {
		running := slices.DeleteFunc(slices.Clone(chosen), func(p provider.Provider) bool {
			return !explicit && !sets.New(exports...).HasAny(exportNames([]provider.Provider{p})...)
		})
		d := o.deployment
		d.publish = options.Publishes
		needs = d.needs(running)
		if others := sets.New(exports...).Delete(exportNames(running)...); others.Len() > 0 {
			needs.ClusterWide = append(needs.ClusterWide, rbac.Exports(sets.List(others)...)...)
		}
		for _, p := range running {
			for _, check := range p.Checks {
				checks = append(checks, doctor.Check{Name: p.Name + ": " + check.Name, Run: check.Run})
			}
		}
		return needs, checks
	}
	if doctor.Run(ctx, options, o.load, o.workspace); failures > 0 {
		return fmt.Errorf("%d of the checks failed", failures)
	}
	return nil
}
