package blueprint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/command"
	"github.com/bindery-kcp/bindery/providers/internal/printable"
)

const (
	pollInterval = time.Second
	barWidth     = 20
)

// An unfinishedError makes the program exit with 3, so that a script can tell a rollout under way from one that has failed.
type unfinishedError struct{ error }

func (unfinishedError) ExitCode() int { return 3 }

type rolloutStatusOptions struct {
	connection command.Connection
	namespace  string
	watch      bool
	timeout    time.Duration
}

func newRolloutStatusCommand() *cobra.Command {
	o := &rolloutStatusOptions{}
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show how far a rollout has got",
		Long: `Show how far a rollout has got.

It exits with 0 if the rollout is complete, and with 3 if it is under way, paused or
waits for approval. It exits with 1 if the rollout has halted or was rolled back, or
if the Blueprint is not ready.`,
		Example: "  bindery rollout status webapps --watch --timeout 2h",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := o.connection.NewClient(v1alpha1.AddToScheme, corev1.AddToScheme)
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), cmd.OutOrStdout(), c, args[0])
		},
	}
	o.connection.AddFlags(cmd.Flags())
	cmd.Flags().StringVar(&o.namespace, "namespace", "default", "`namespace` of the Blueprint's ConfigMap, if spec.config names none")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "print again after each change, until the rollout is complete or has failed")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "how long to watch (default: no limit)")
	return cmd
}

func (o *rolloutStatusOptions) run(ctx context.Context, out io.Writer, c client.Client, name string) error {
	began := time.Now()
	printed := ""
	for {
		text, err := o.report(ctx, c, name)
		if text != printed && text != "" {
			if printed != "" {
				fmt.Fprintln(out)
			}
			fmt.Fprint(out, text)
			printed = text
		}
		_, isUnfinished := errors.AsType[unfinishedError](err)
		// A watch outlasts a restart of kcp.
		isOutage := text == "" && printed != "" && !apierrors.IsNotFound(err)
		hasTimedOut := o.timeout > 0 && time.Since(began) >= o.timeout
		if !o.watch || hasTimedOut || (!isUnfinished && !isOutage) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pollInterval):
		}
	}
}

// report returns the text to print, and an error unless the Blueprint's current spec and config have been rolled out.
func (o *rolloutStatusOptions) report(ctx context.Context, c client.Client, name string) (string, error) {
	b, err := getBlueprint(ctx, c, name)
	if err != nil {
		return "", err
	}
	ready := meta.FindStatusCondition(b.Status.Conditions, "Ready")
	if ready == nil || ready.ObservedGeneration < b.Generation {
		return name + ": version " + b.Spec.Version + " is being published\n", unfinishedError{errors.New("the rollout has not started yet")}
	}
	status := b.Status.Rollout
	if ready.Status != metav1.ConditionTrue {
		text := printable.Line(ready.Message) + "\n"
		if status != nil {
			text += "\n" + o.formatRollout(name, status)
		}
		return text, fmt.Errorf("the Blueprint %s is %s", name, ready.Reason)
	}
	if status == nil {
		return formatInstanceCounts(b.Status.Instances), errNoRollout(b)
	}

	desired, _, err := rollout.Store{Blueprint: name, Namespace: o.namespace}.CurrentRelease(ctx, c, b.Spec)
	if err != nil {
		return "", err
	}
	text := o.formatRollout(name, status)
	controls := rollout.ControlsOf(b)
	hasNewRequest := controls.Resumes > status.Resumes || (controls.Undo && status.Phase != v1alpha1.RolloutRolledBack)
	switch {
	case desired != status.To:
		return name + ": " + rollout.Describe(desired) + " is about to be rolled out\n", unfinishedError{errors.New("the rollout has not started yet")}
	case hasNewRequest || (status.Phase == v1alpha1.RolloutComplete && len(status.Waves) == 0):
		return text, unfinishedError{errors.New("the leader has yet to act on the last request")}
	case status.Phase == v1alpha1.RolloutComplete:
		return text, nil
	case status.Phase == v1alpha1.RolloutHalted || status.Phase == v1alpha1.RolloutRolledBack:
		return text, fmt.Errorf("the rollout is %s", status.Phase)
	default:
		return text, unfinishedError{fmt.Errorf("the rollout is %s", status.Phase)}
	}
}

func formatInstanceCounts(counts []v1alpha1.InstanceCount) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "VERSION\tHEALTH\tINSTANCES")
	for _, count := range counts {
		fmt.Fprintf(table, "%s\t%s\t%d\n", cmp.Or(count.Version, "-"), count.Health, count.Count)
	}
	_ = table.Flush() // It writes to memory.
	return out.String()
}

func (o *rolloutStatusOptions) formatRollout(name string, status *v1alpha1.RolloutStatus) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s, %s: %s\n", name, rollout.DescribeChange(status), status.Phase)
	if status.Message != "" {
		fmt.Fprintln(&out, printable.Line(status.Message))
	}

	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	if len(status.Waves) > 0 {
		fmt.Fprintln(table, "\nWAVE\tPROGRESS\tUPDATED\tUPGRADING\tFAILED\tEXCLUDED\tSTATE")
	}
	for _, w := range status.Waves {
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%d\t%d\t%d\t%s\n",
			w.Name, progressBar(w), w.Updated, w.Instances, w.Upgrading+w.Relapsed, w.Failed, w.Excluded, rollout.StateOfWave(status, w))
	}
	_ = table.Flush() // It writes to memory.

	if excluded := rollout.DescribeExcluded(status.Excluded); excluded != "" {
		fmt.Fprintf(&out, "\nExcluded: %s\n", excluded)
	}
	formatInstances(&out, "Failed", status.Failures)
	formatInstances(&out, "Waiting for", status.WaitingFor)
	commands := rollout.NextCommands(name, status)
	if len(commands) > 0 {
		fmt.Fprintln(&out, "\nYou can run:")
	}
	for _, arguments := range commands {
		fmt.Fprintf(&out, "  bindery %s%s\n", arguments, o.connection.Arguments())
	}
	return out.String()
}

// progressBar has a # for updated instances, a ! for failed ones, a > for those upgrading, and a - for excluded ones.
func progressBar(w v1alpha1.WaveStatus) string {
	var bar []byte
	counted := int32(0)
	for _, part := range []struct {
		symbol byte
		count  int32
	}{{'!', w.Failed}, {'#', w.Updated}, {'>', w.Upgrading + w.Relapsed}, {'-', w.Excluded}} {
		counted += part.count
		for int64(len(bar))*int64(w.Instances) < int64(counted)*barWidth {
			bar = append(bar, part.symbol)
		}
	}
	return fmt.Sprintf("[%-*s]", barWidth, bar)
}

func formatInstances(out io.Writer, heading string, instances []v1alpha1.RolloutInstance) {
	if len(instances) > 0 {
		fmt.Fprintf(out, "\n%s:\n", heading)
	}
	for _, i := range instances {
		fmt.Fprintln(out, printable.Line(strings.TrimRight(fmt.Sprintf("  %s  %s  %s", i.Workspace, path.Join(i.Namespace, i.Name), i.Message), " ")))
	}
}

// rolloutCheck is a check for "bindery doctor".
func rolloutCheck(ctx context.Context, cfg *rest.Config) error {
	c, err := command.NewClient(cfg, v1alpha1.AddToScheme)
	if err != nil {
		return err
	}
	var blueprints v1alpha1.BlueprintList
	if err := c.List(ctx, &blueprints); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	var errs []error
	for _, b := range blueprints.Items {
		if status := b.Status.Rollout; status != nil && (status.Phase == v1alpha1.RolloutHalted || status.Phase == v1alpha1.RolloutRolledBack) {
			errs = append(errs, fmt.Errorf(`the rollout of %s is %s; "bindery rollout status %[1]s" says why, and what to do`, b.Name, status.Phase))
		}
	}
	return errors.Join(errs...)
}
